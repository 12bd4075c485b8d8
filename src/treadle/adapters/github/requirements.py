"""Where a branch is headed, and which checks it must pass to get there."""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar
from urllib.parse import quote
from weakref import WeakKeyDictionary

from msgspec import Struct, field

from treadle.actors.ci import Requirement
from treadle.adapters.github import RequestRefused
from treadle.adapters.github.client import Client
from treadle.adapters.github.repositories import GitHubRepository

REFUSED_SECONDS = 600  # Until a refused request is made again: unlike a 304, it costs quota.

T = TypeVar("T")

_refused = WeakKeyDictionary[Client, dict[str, float]]()


class Destination(NamedTuple):
    repository: GitHubRepository
    """Where CI runs: upstream, for a fork's pull request."""
    base: str | None
    """Of its open pull request."""
    head: str
    """The branch's own OWNER/REPO, as GitHub spells it now."""


class Named(Struct):
    full_name: str = ""


class _Repository(Named):
    parent: Named | None = None
    source: Named | None = None


class _Branch(Struct):
    ref: str


class PullEnds(Struct):
    head: _Branch
    base: _Branch


class _Check(Struct):
    context: str
    app_id: int | None = None
    integration_id: int | None = None

    def plain(self) -> Requirement:
        app = self.app_id or self.integration_id
        return Requirement(self.context, None if app == -1 else app)  # -1 allows any app.


class _RequiredChecks(Struct):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[_Check] = []


class _Protection(Struct):
    required_status_checks: _RequiredChecks | None = None


class _ProtectedBranch(Struct):
    protection: _Protection = field(default_factory=_Protection)


class _Workflow(Struct):
    path: str


class _Parameters(Struct):
    required_status_checks: list[_Check] = []
    workflows: list[_Workflow] = []


class _Rule(Struct):
    parameters: _Parameters | None = None


async def destination_of(repository: GitHubRepository, branch: str) -> Destination:
    """Of the branch's oldest open pull request, here or else upstream."""
    client = repository.client
    found = await client.get(repository.path, _Repository)
    name = found.full_name or repository.name
    head = f"{name.partition('/')[0]}:{branch}"
    upstreams = dict.fromkeys(one.full_name for one in (found.parent, found.source) if one)
    for place in (repository, *(GitHubRepository(client, one) for one in upstreams)):
        pulls = await _if_allowed(
            client, f"{place.path}/pulls", lambda path: client.every(path, PullEnds, head=head)
        )
        if ours := [pull for pull in pulls or () if pull.head.ref == branch]:
            return Destination(place, ours[-1].base.ref, name)
    return Destination(repository, None, name)


async def requirements_of(repository: GitHubRepository, branch: str) -> tuple[Requirement, ...]:
    """Of branch protection and rulesets together, as far as the token may see them.

    Protection is read from the branch, since its own address is for administrators alone.
    """
    client, path = repository.client, f"branches/{quote(branch)}"
    found: list[Requirement] = []
    protected = await _if_allowed(
        client, f"{repository.path}/{path}", lambda path: client.get(path, _ProtectedBranch)
    )
    asked = protected.protection.required_status_checks if protected else None
    if asked and asked.enforcement_level != "off":
        found += [check.plain() for check in asked.checks] or map(Requirement, asked.contexts)
    rules = await _if_allowed(
        client, f"{repository.path}/rules/{path}", lambda path: client.every(path, _Rule)
    )
    for given in (rule.parameters for rule in rules or () if rule.parameters):
        found += [check.plain() for check in given.required_status_checks]
        files = (workflow.path.rpartition("/")[2] for workflow in given.workflows)
        found += [Requirement(file, workflow=True) for file in files]
    return tuple(dict.fromkeys(found))


async def _if_allowed(client: Client, path: str, read: Callable[[str], Awaitable[T]]) -> T | None:
    """None if the token, the repository's plan or the server does not offer it."""
    refused = _refused.setdefault(client, {})
    if path in refused and time.monotonic() < refused[path] + REFUSED_SECONDS:
        return None
    try:
        return await read(path)
    except RequestRefused as refusal:
        if refusal.status not in (403, 404):
            raise
        refused[path] = time.monotonic()
        return None
