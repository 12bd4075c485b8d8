"""Whether a push to GitHub could work, and where it goes, asked before an agent is paid for it."""

from collections.abc import Mapping

from trio.to_thread import run_sync

from treadle.adapters.git.git import BRANCHES, GitError
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.github import GitHubError, RequestRefused
from treadle.adapters.github.addresses import name_in, server_of
from treadle.adapters.github.repositories import GitHubRepository, connect, for_transfer
from treadle.adapters.github.requirements import push_rules_of
from treadle.text.redaction import Redactor

SIGNING = "Set commit.gpgSign and user.signingKey in git, with a key that GitHub knows as yours."


async def fork_at(remote: Remote, upstream: str, environment: Mapping[str, str]) -> str | None:
    """The remote's OWNER/REPO, if it is a fork of `upstream`."""
    server = server_of(environment)
    name, pushed = (name_in(url, server) for url in (remote.url(), remote.push_url()))
    if name and pushed and name.lower() != pushed.lower():
        raise GitHubError(
            f"the remote {remote.name} fetches from {name} and pushes to {pushed}. "
            f"Give {pushed} a remote of its own, and name that in git's remote.pushDefault."
        )
    if not name or name.lower() == upstream.lower():
        return None
    try:
        facts = await (await connect(environment, name)).facts()
    except RequestRefused:
        return None
    return name if upstream.lower() in facts.upstreams else None


async def push_problem(
    github: GitHubRepository,
    git: Repository,
    remote: str,
    base: str,
    branch: str,
    *,
    new: bool = False,
) -> str:
    """Why a push of `branch` would fail. Access is tried with `base`, which is there already."""
    problem = await access_problem(github, git, remote, base)
    return problem or await rule_problem(github, git, branch, new=new)


async def access_problem(
    github: GitHubRepository, git: Repository, remote: str, branch: str
) -> str:
    """Why this machine and credential could not commit and push at all. Empty if they could."""
    if refusal := await github.push_refusal():
        return refusal
    environment = await for_transfer(github, git.environment)
    commit = await run_sync(git.commit, BRANCHES + branch) or "HEAD"
    try:
        await run_sync(Remote(Repository(git.folder, environment), remote).require_push, commit)
    except GitError as error:
        return Redactor(environment)(str(error))
    return ""


async def rule_problem(
    github: GitHubRepository, git: Repository, branch: str, *, new: bool = False
) -> str:
    """Why the branch's rules would refuse a push. With `new`, the push would create it."""
    rules = await push_rules_of(github, branch, new=new)
    if rules.barred_by:
        return (
            f"{branch} in {github.name} takes no push from this credential, because of "
            f"{rules.barred_by}. Let it bypass that on GitHub."
        )
    if rules.signatures and not await run_sync(git.signs):
        return f"{branch} in {github.name} requires signed commits. {SIGNING}"
    return ""


async def merge_problem(github: GitHubRepository, git: Repository, base: str) -> str:
    """Why a pull request of Treadle's commits would be blocked, though they can be pushed."""
    if (await push_rules_of(github, base)).signatures and not await run_sync(git.signs):
        return f"{base} requires signed commits, which can block a pull request's merge. {SIGNING}"
    return ""
