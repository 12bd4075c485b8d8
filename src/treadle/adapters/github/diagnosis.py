"""What `treadle doctor` says of the credential."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import trio

from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.github import GitHubError, RequestRefused, credentials, pushing
from treadle.adapters.github.addresses import server_of
from treadle.adapters.github.client import Credential
from treadle.adapters.github.credentials import App, AppInstallation, Token
from treadle.adapters.github.repositories import ACTIONS_PREFIX, GitHubRepository, connect

OLD_KEY_DAYS = 90  # An App's key never expires, so only a person retires it.
PATIENCE_SECONDS = 30  # A person is waiting, and a rate limit can last an hour.

Diagnosis = tuple[Literal["ok", "note", "fault"], str]

_READS = {
    "Actions": "/actions/runs",
    "Commit statuses": "/commits/{}/status",
    "Checks": "/commits/{}/check-runs",
}
_WATCH_READS = {"Issues": "/issues", "Pull requests": "/pulls"}
_WRITES = {
    "Actions": "--rerun-flaky",
    "Pull requests": "a watch with --push",
    "Workflows": "pushing a fix that edits a workflow",
}


def offline(environment: Mapping[str, str]) -> Iterator[Diagnosis]:
    if found := credentials.configured(server_of(environment), environment):
        yield from _credential(found, environment)
        yield "note", "to ask GitHub what it may do: treadle doctor --github"
    elif unused := [name for name in credentials.VARIABLES if environment.get(name, "").strip()]:
        host = server_of(environment).host
        yield "note", f"{unused[0]} is not sent to {host}. For that, set GH_ENTERPRISE_TOKEN."


def online(git: Repository, name: str, remote: Remote | None) -> Iterator[Diagnosis]:
    environment = git.environment

    async def ask() -> list[Diagnosis]:
        with trio.move_on_after(PATIENCE_SECONDS):
            github = await connect(environment, name)
            return await _permissions(github) + await _pushing(github, git, remote)
        raise GitHubError(
            f"GitHub gave no answer in {PATIENCE_SECONDS} s. Check the network and the rate limit."
        )

    yield from _credential(
        trio.run(credentials.find, server_of(environment), environment), environment
    )
    yield from trio.run(ask)


def _credential(found: App | Token, environment: Mapping[str, str]) -> Iterator[Diagnosis]:
    variables = credentials.variables_for(server_of(environment))
    losers = [n for n in variables if environment.get(n) and n != found.source]
    ahead = f", ahead of {' and '.join(losers)}" if losers else ""
    yield "ok", f"the credential for {server_of(environment).host} is from {found.source}{ahead}"
    if isinstance(found, App):
        found.sign()
        if isinstance(found.key, Path):
            yield from _key_file(found.key)
    elif found.secret.startswith(ACTIONS_PREFIX):
        yield (
            "note",
            "if this is an Actions job's own token, a push made with it starts no workflows, "
            "so no fix would turn green. Use a GitHub App or a personal token.",
        )


def _key_file(path: Path) -> Iterator[Diagnosis]:
    status = path.stat()
    if status.st_mode & 0o044:
        yield "fault", f"others can read the App's key. To stop that: chmod 600 {path}"
    if (days := int(time.time() - status.st_mtime) // 86_400) >= OLD_KEY_DAYS:
        yield "note", f"{path} is {days} days old. Generate a new key, and revoke this one."


async def _permissions(repository: GitHubRepository) -> list[Diagnosis]:
    client, facts = repository.client, await repository.facts()
    tip = await repository.tip(facts.default_branch) or facts.default_branch
    diagnoses: list[Diagnosis] = [("ok", f"it can see {repository.name}")]
    for permission, path in (_READS | _WATCH_READS).items():
        try:
            await client.get(repository.path + path.format(tip), object, per_page="1")
        except RequestRefused as refusal:
            diagnoses.append(_unreadable(permission, refusal))
    return diagnoses + await _writes(client.credential)


async def _pushing(
    github: GitHubRepository, git: Repository, remote: Remote | None
) -> list[Diagnosis]:
    """A rule of the default branch is only a note, since work reaches that by a pull request."""
    facts = await github.facts()
    if remote is None:
        refusal: Diagnosis = "fault", "it may not push. Give it write permission for Contents."
        return [] if facts.push else [refusal]
    branch, pushed = git.head().branch or facts.default_branch, github
    if fork := await pushing.fork_at(remote, github.name, git.environment):
        pushed = await connect(git.environment, fork)
    problem = await pushing.access_problem(pushed, git, remote.name, branch)
    if not problem and branch != facts.default_branch:
        problem = await pushing.rule_problem(pushed, git, branch)
    found: list[Diagnosis] = [
        ("fault", problem) if problem else ("ok", f"it can push to {pushed.name}")
    ]
    if problem := await pushing.merge_problem(github, git, facts.default_branch):
        found.append(("note", problem))
    return found


def _unreadable(permission: str, refusal: RequestRefused) -> Diagnosis:
    """What only a watch needs is no fault, since repair works without it."""
    if permission in _WATCH_READS:
        return "note", f"a watch needs read permission for {permission}: {refusal}"
    if permission == "Checks" and refusal.fine_grained:
        return "note", "a fine-grained token cannot see other apps' checks."
    return "fault", f"it needs read permission for {permission}: {refusal}"


async def _writes(credential: Credential) -> list[Diagnosis]:
    """GitHub lists an App's permissions. A token's could be learnt only by writing."""
    if isinstance(credential, AppInstallation):
        granted = (await credential.grant()).permissions
        return [
            ("note", f"it lacks write permission for {name}, which {use} needs.")
            for name, use in _WRITES.items()
            if granted.get(name.lower().replace(" ", "_")) != "write"
        ]
    needs = ", ".join(f"{name} (for {use})" for name, use in _WRITES.items())
    return [("note", f"GitHub does not say whether a token may write to {needs}.")]
