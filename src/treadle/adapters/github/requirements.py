"""Where a branch is headed, what it must pass, whether it conflicts, and what may be pushed."""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar
from urllib.parse import quote
from weakref import WeakKeyDictionary

import trio
from msgspec import Struct, field

from treadle.actors.ci import Mergeability, Requirement
from treadle.adapters.github import RequestRefused
from treadle.adapters.github.client import Client
from treadle.adapters.github.repositories import GitHubRepository, RepositoryReply

REFUSED_SECONDS = 600  # Until a refused request is made again: unlike a 304, it costs quota.

_BARRING_RULES = ("update", "pull_request", "merge_queue", "required_status_checks")
"""No commit that is new to GitHub can be pushed past one of these."""

# What branch protection asks of the viewer. The REST API tells only an administrator.
_PROTECTION_QUERY = """query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    ref(qualifiedName: $ref) { refUpdateRule { requiresSignatures viewerCanPush } }
  }
}"""

MERGEABLE_SECONDS = (0.3, 1.5)  # Between requests, while GitHub works out whether a merge is clean.

T = TypeVar("T")

_refused = WeakKeyDictionary[Client, dict[str, float]]()


class Destination(NamedTuple):
    repository: GitHubRepository
    """Where CI runs: upstream, for a fork's pull request."""
    base: str | None
    """Of its open pull request."""
    head: str
    """The branch's own OWNER/REPO, as GitHub spells it now."""
    pull: int | None = None


class PushRules(NamedTuple):
    signatures: bool
    barred_by: str
    """What refuses every push by this credential, in words. Empty if nothing is known to."""


class _Branch(Struct):
    ref: str
    sha: str = ""


class PullEnds(Struct):
    head: _Branch
    base: _Branch
    number: int | None = None


class _TestMerge(Struct):
    head: _Branch
    mergeable: bool | None = True
    """Null while GitHub is finding out. A server that leaves it out never says."""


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
    protected: bool = False
    protection: _Protection = field(default_factory=_Protection)


class _Workflow(Struct):
    path: str


class _Parameters(Struct):
    required_status_checks: list[_Check] = []
    workflows: list[_Workflow] = []


class _Rule(Struct):
    type: str = ""
    ruleset_id: int = 0
    parameters: _Parameters | None = None


class _Ruleset(Struct):
    current_user_can_bypass: str = ""


async def destination_of(repository: GitHubRepository, branch: str) -> Destination:
    """Of the branch's oldest open pull request, here or else upstream."""
    client = repository.client
    found = await client.get(repository.path, RepositoryReply)
    name = found.full_name or repository.name
    head = f"{name.partition('/')[0]}:{branch}"
    for place in (repository, *(GitHubRepository(client, one) for one in found.upstreams)):
        pulls = await _if_allowed(
            client, f"{place.path}/pulls", lambda path: client.every(path, PullEnds, head=head)
        )
        if ours := [pull for pull in pulls or () if pull.head.ref == branch]:
            return Destination(place, ours[-1].base.ref, name, ours[-1].number)
    return Destination(repository, None, name)


async def mergeability_of(repository: GitHubRepository, pull: int | None, tip: str) -> Mergeability:
    """Asking is what makes GitHub find out, and a pull request learns of a push a little late."""
    if pull is None:
        return "clean"
    client, path = repository.client, f"{repository.path}/pulls/{pull}"
    for pause in (0, *MERGEABLE_SECONDS):
        await trio.sleep(pause)
        found = await _if_allowed(client, path, lambda at: client.get(at, _TestMerge))
        if not found:
            return "clean"
        if found.mergeable is not None and found.head.sha == tip:
            return "clean" if found.mergeable else "conflicted"
    return "unknown"


async def requirements_of(repository: GitHubRepository, branch: str) -> tuple[Requirement, ...]:
    """Of branch protection and rulesets together, as far as the token may see them."""
    found: list[Requirement] = []
    protected, rules = await _rules_of(repository, branch)
    asked = protected.protection.required_status_checks if protected else None
    if asked and asked.enforcement_level != "off":
        found += [check.plain() for check in asked.checks] or map(Requirement, asked.contexts)
    for given in (rule.parameters for rule in rules if rule.parameters):
        found += [check.plain() for check in given.required_status_checks]
        files = (workflow.path.rpartition("/")[2] for workflow in given.workflows)
        found += [Requirement(file, workflow=True) for file in files]
    return tuple(dict.fromkeys(found))


async def push_rules_of(
    repository: GitHubRepository, branch: str, *, new: bool = False
) -> PushRules:
    """Those that the credential cannot bypass. With `new`, the push would create the branch."""
    client = repository.client
    protected, rules = await _rules_of(repository, branch)
    enforced = await _enforced(repository, branch) if protected and protected.protected else {}
    signatures = bool(enforced.get("requiresSignatures"))
    barred_by = "" if enforced.get("viewerCanPush", True) else "its branch protection"
    for rule in rules:
        if rule.type in ("required_signatures", *_BARRING_RULES, *["creation"] * new):
            address = f"{repository.path}/rulesets/{rule.ruleset_id}"
            ruleset = await _if_allowed(client, address, lambda path: client.get(path, _Ruleset))
            bypass = ruleset.current_user_can_bypass if ruleset else ""
            if rule.type == "required_signatures":
                signatures |= bypass not in ("always", "exempt")
            elif bypass in ("never", "pull_requests_only"):
                barred_by = f'the rule "{rule.type}" of ruleset {rule.ruleset_id}'
    return PushRules(signatures, barred_by)


async def _enforced(repository: GitHubRepository, branch: str) -> dict[str, object]:
    owner, _, name = repository.name.partition("/")
    about = {"owner": owner, "name": name, "ref": f"refs/heads/{branch}"}
    try:
        found = await repository.client.query(_PROTECTION_QUERY, object, **about)
    except RequestRefused:
        return {}
    for key in ("data", "repository", "ref", "refUpdateRule"):
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


async def _rules_of(
    repository: GitHubRepository, branch: str
) -> tuple[_ProtectedBranch | None, list[_Rule]]:
    """Protection is read from the branch, since its own address is for administrators alone."""
    client, path = repository.client, f"branches/{quote(branch)}"
    protected = await _if_allowed(
        client, f"{repository.path}/{path}", lambda path: client.get(path, _ProtectedBranch)
    )
    rules = await _if_allowed(
        client, f"{repository.path}/rules/{path}", lambda path: client.every(path, _Rule)
    )
    return protected, rules or []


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
