"""A repository on GitHub, as one identity sees it."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

import msgspec
import trio

from treadle.adapters.github import credentials
from treadle.adapters.github.addresses import GitHubServer, server_of
from treadle.adapters.github.apps import App, AppInstallation
from treadle.adapters.github.client import Client
from treadle.adapters.github.credentials import Token
from treadle.adapters.github.errors import RequestRefused

MAX_CLIENTS = 64  # Remembered, with their caches. A daemon outlives many tokens.
ACTIONS_PREFIX = "ghs_"  # Of every installation's token, and an Actions job is given one.

_clients = trio.lowlevel.RunVar[OrderedDict[tuple[GitHubServer, App | Token, str], Client]](
    "clients"
)


class RepositoryFacts(NamedTuple):
    default_branch: str
    push: bool
    """False only if GitHub says so. It does not for every kind of token."""


class _RepositoryReply(msgspec.Struct):
    default_branch: str
    archived: bool = False
    permissions: dict[str, bool] = {}


class _Commit(msgspec.Struct):
    sha: str


class _Ref(msgspec.Struct):
    object: _Commit


class GitHubRepository(NamedTuple):
    client: Client
    name: str
    """OWNER/REPO."""

    @property
    def path(self) -> str:
        return f"/repos/{self.name}"

    async def facts(self) -> RepositoryFacts:
        found, credential = (
            await self.client.get(self.path, _RepositoryReply),
            self.client.credential,
        )
        if isinstance(credential, AppInstallation):
            push = (await credential.grant()).permissions.get("contents") == "write"
        else:
            unsaid = (await credential.token()).startswith(ACTIONS_PREFIX)
            push = unsaid or found.permissions.get("push", True)
        return RepositoryFacts(found.default_branch, push and not found.archived)

    async def tip(self, branch: str) -> str | None:
        try:
            ref = await self.client.get(f"{self.path}/git/ref/heads/{quote(branch)}", _Ref)
        except RequestRefused as refusal:
            if refusal.status != 404:
                raise
            await self.facts()  # Lost access looks the same as a deleted branch.
            return None
        return ref.object.sha


async def connect(
    environment: Mapping[str, str], name: str, app: App | None = None
) -> GitHubRepository:
    """Those who give the same credential share a client, and nobody else does."""
    server = server_of(environment)
    identity = app or await credentials.find(server, environment)
    clients = _clients.get(OrderedDict())
    _clients.set(clients)
    key = server, identity, name.lower() if isinstance(identity, App) else ""
    if key not in clients:
        credential = (
            AppInstallation(server, identity, name) if isinstance(identity, App) else identity
        )
        clients[key] = Client(server, credential)
    clients.move_to_end(key)
    if len(clients) > MAX_CLIENTS:
        clients.popitem(last=False)
    return GitHubRepository(clients[key], name)
