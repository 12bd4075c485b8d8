"""A repository on GitHub, as one identity sees it."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote

import msgspec
import trio

from treadle.adapters.github import RequestRefused, credentials
from treadle.adapters.github.addresses import GitHubServer, server_of
from treadle.adapters.github.client import Client
from treadle.adapters.github.credentials import App, AppInstallation, Token
from treadle.text.git import with_git_settings

MAX_CLIENTS = 64  # Remembered, with their caches. A daemon outlives many tokens.
ACTIONS_PREFIX = "ghs_"  # Of every installation's token, and an Actions job is given one.

_clients = trio.lowlevel.RunVar[OrderedDict[tuple[GitHubServer, App | Token, str], Client]](
    "clients"
)


class RepositoryFacts(NamedTuple):
    default_branch: str
    push: bool
    """False only if GitHub says so. For a token, it speaks of its owner, who may have more."""
    upstreams: tuple[str, ...] = ()
    """Of a fork: its parent and its network's root, in lower case."""


class Named(msgspec.Struct, kw_only=True):
    full_name: str = ""


class RepositoryReply(Named):
    default_branch: str
    archived: bool = False
    permissions: dict[str, bool] = {}
    parent: Named | None = None
    source: Named | None = None

    @property
    def upstreams(self) -> list[str]:
        return [*dict.fromkeys(one.full_name for one in (self.parent, self.source) if one)]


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
        found = await self.client.get(self.path, RepositoryReply)
        credential = self.client.credential
        if isinstance(credential, AppInstallation):
            push = (await credential.grant()).permissions.get("contents") == "write"
        else:
            unsaid = (await credential.token()).startswith(ACTIONS_PREFIX)
            push = unsaid or found.permissions.get("push", True)
        upstreams = tuple(map(str.lower, found.upstreams))
        return RepositoryFacts(found.default_branch, push and not found.archived, upstreams)

    async def push_refusal(self) -> str:
        """Empty if the credential may push."""
        if (await self.facts()).push:
            return ""
        source = self.client.credential.source
        return f"the credential from {source} may not push to {self.name}. Give it write access."

    async def tip(self, branch: str) -> str | None:
        try:
            ref = await self.client.get(f"{self.path}/git/ref/heads/{quote(branch)}", _Ref)
        except RequestRefused as refusal:
            if refusal.status != 404:
                raise
            await self.facts()  # Lost access looks the same as a deleted branch.
            return None
        return ref.object.sha


async def connect(environment: Mapping[str, str], name: str) -> GitHubRepository:
    """Those who give the same credential share a client, and nobody else does."""
    server = server_of(environment)
    identity = await credentials.find(server, environment)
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


# The variables that let Treadle's own git act as a GitHub identity. No agent is given them.


# The shell's own printf, so the token is no program's argument.
_HELPER = """!f() { printf 'username=x-access-token\\npassword=%s\\n' "$TREADLE_GIT_TOKEN"; }; f"""


async def for_transfer(
    repository: GitHubRepository, environment: Mapping[str, str]
) -> dict[str, str]:
    """The environment for a fetch or a push. Git offers the token to GitHub's host alone."""
    server = repository.client.server
    settings = [
        (f"credential.{server.web}.helper", ""),  # No other helper answers, or stores the token.
        (f"credential.{server.web}.helper", _HELPER),
        (f"http.{server.web}/.extraHeader", ""),  # actions/checkout leaves its own token there.
        (f"url.{server.web}/.insteadOf", f"git@{server.host}:"),
        (f"url.{server.web}/.insteadOf", f"ssh://git@{server.host}/"),
    ]
    if server.certificates:  # Not every build of git reads SSL_CERT_FILE.
        settings.append((f"http.{server.web}/.sslCAInfo", server.certificates))
    token = await repository.client.credential.token()
    return with_git_settings({**environment, "TREADLE_GIT_TOKEN": token}, settings)


async def authorship(repository: GitHubRepository, *, signed: bool = False) -> dict[str, str]:
    """What to add to the environment of a commit. Without an App, git's own settings hold.

    GitHub verifies a signature by the committer's keys, and an App has none.
    """
    credential = repository.client.credential
    if not isinstance(credential, AppInstallation):
        return {}
    name, email = await credential.bot(repository.client)
    return {
        f"GIT_{role}_{part}": value
        for role in (("AUTHOR",) if signed else ("AUTHOR", "COMMITTER"))
        for part, value in (("NAME", name), ("EMAIL", email))
    }
