"""The terms on which CI is repaired, and whether GitHub allows them."""

import time
from typing import NamedTuple

from treadle.actors.ci import RepairPolicy
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.github.addresses import chosen_repository
from treadle.errors import TreadleError


class RepairTerms(NamedTuple):
    """What a person asks for when they enable repair. No file can give any of it."""

    attempts: int = 3
    deadline: float = 4 * 3600.0
    push: bool = False
    push_default_branch: bool = False
    github: str | None = None
    poll_interval: float = 30.0
    rerun_flaky: bool = False
    ignored_checks: tuple[str, ...] = ()


class Allowed(NamedTuple):
    policy: RepairPolicy
    tip: str | None
    transfer: dict[str, str]
    """An environment in which to fetch the branch."""
    warnings: tuple[str, ...]


def make_policy(repository: Repository, branch: str, terms: RepairTerms) -> Allowed:
    """The policy, if GitHub allows it."""
    import trio  # `repair status` must not wait for trio or the GitHub client.

    return trio.run(ask_github, repository, branch, terms)


async def ask_github(repository: Repository, branch: str, terms: RepairTerms) -> Allowed:
    from treadle.adapters.github.pushing import fork_at, push_problem
    from treadle.adapters.github.repositories import connect, for_transfer

    environment, remote = repository.environment, Remote.of(repository, branch)
    name = chosen_repository(terms.github, remote.url, environment)
    name = await fork_at(remote, name, environment) or name
    github = await connect(environment, name)
    facts, push = await github.facts(), terms.push
    hands_off = branch == facts.default_branch and not terms.push_default_branch
    if push and hands_off:
        raise TreadleError(
            f"{branch} is the default branch of {name}. To push to it, add "
            "--push-default-branch. To push each fix yourself, leave out --push."
        )
    if push:  # Leaving out --push is no way round a signer that fails.
        repository.require_signer()
    problem = (
        "" if hands_off else await push_problem(github, repository, remote.name, branch, branch)
    )
    if problem and push:
        raise TreadleError(f"{problem}\nOr leave out --push, and push each fix yourself.")
    warnings = (f"approving a fix will not push it: {problem}",) if problem else ()
    policy = RepairPolicy(
        name,
        remote.name,
        branch,
        terms.attempts,
        time.time() + terms.deadline,
        push,
        terms.poll_interval,
        terms.rerun_flaky,
        hands_off,
        terms.ignored_checks,
    )
    transfer = await for_transfer(github, environment)
    return Allowed(policy, await github.tip(branch), transfer, warnings)
