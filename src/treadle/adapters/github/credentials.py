"""Credentials: a token, or a GitHub App whose key signs a request for one that lasts an hour."""

import base64
import re
import shutil
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

import msgspec
import trio

from treadle.adapters.github import GitHubError
from treadle.adapters.github.addresses import LOOPBACK, GitHubServer
from treadle.adapters.github.client import Client

ID, KEY, KEY_FILE = (f"TREADLE_APP_{name}" for name in ("ID", "PRIVATE_KEY", "PRIVATE_KEY_FILE"))
MARGIN_SECONDS = 600  # A token that is handed to git must outlast the longest push.
DRIFT_SECONDS = 60  # Allowed between our clock and GitHub's.
SIGNATURE_SECONDS = 600  # The longest that GitHub accepts.


@dataclass(frozen=True)
class App:
    id: str
    key: Path | str = field(repr=False)
    """A file, which is read at each use so that it can be replaced, or the key itself."""

    @property
    def source(self) -> str:
        return f"the GitHub App {self.id}"

    @property
    def holder(self) -> str:
        """Not its key, of which each machine may have its own."""
        return self.source

    async def token(self) -> str:
        """This speaks for the App itself, and is good only for asking about its installations."""
        return self.sign()

    def renew(self) -> bool:
        return False

    def sign(self) -> str:
        import jwt

        issued = int(time.time()) - DRIFT_SECONDS
        claims = {"iss": self.id, "iat": issued, "exp": issued + SIGNATURE_SECONDS}
        try:
            return jwt.encode(claims, self._pem(), "RS256")
        except OSError as error:
            raise GitHubError(
                f"cannot read the file that {KEY_FILE} names: {error.strerror}. Check that path."
            ) from None
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise GitHubError(
                f"the key of {self.source} is not an RSA private key without a passphrase. "
                "Use the .pem file from the App's settings."
            ) from None

    def _pem(self) -> str:
        if isinstance(self.key, Path):
            return self.key.read_text("utf-8-sig")
        with suppress(ValueError):
            return base64.b64decode("".join(self.key.split()), validate=True).decode()
        return self.key.replace("\\n", "\n")


def app_of(environment: Mapping[str, str]) -> App | None:
    number, key, file = (environment.get(name, "").strip() for name in (ID, KEY, KEY_FILE))
    if not (number or key or file):
        return None
    if not number or bool(key) == bool(file):
        raise GitHubError(f"a GitHub App needs {ID}, and one of {KEY_FILE} and {KEY}. Set those.")
    path = Path(file).expanduser()
    if file and not path.is_absolute():  # The daemon works in another folder.
        raise GitHubError(f"{KEY_FILE} is not a full path. Give one.")
    return App(number, key or path)


class _Numbered(msgspec.Struct):
    id: int


class _Named(msgspec.Struct):
    slug: str


class Grant(msgspec.Struct):
    token: str
    expires_at: datetime
    permissions: dict[str, str] = {}


class AppInstallation:
    """An App's access to one repository, and no other that it is installed on."""

    def __init__(self, server: GitHubServer, app: App, repository: str) -> None:
        self.source, self.holder = app.source, f"{app.holder} on {repository.lower()}"
        self._app, self._repository = Client(server, app), repository
        self._grant: Grant | None = None
        self._minting = trio.Lock()

    async def token(self) -> str:
        return (await self.grant()).token

    def renew(self) -> bool:
        self._grant = None
        return True

    async def grant(self) -> Grant:
        async with self._minting:
            if not self._grant or self._grant.expires_at.timestamp() < time.time() + MARGIN_SECONDS:
                found = await self._app.get(f"/repos/{self._repository}/installation", _Numbered)
                path = f"/app/installations/{found.id}/access_tokens"
                only = {"repositories": [self._repository.partition("/")[2]]}
                self._grant = await self._app.write("POST", path, Grant, only)
            return self._grant

    async def bot(self, client: Client) -> tuple[str, str]:
        """The name and address by which GitHub knows the App's commits."""
        name = f"{(await self._app.get('/app', _Named)).slug}[bot]"
        user = await client.get(f"/users/{quote(name)}", _Numbered)
        return name, f"{user.id}+{name}@users.noreply.{client.server.host}"


# Finding the credential that an environment gives.


GH_SECONDS = 15  # It may have to ask a keyring.
VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@dataclass(frozen=True)
class Token:
    source: str
    secret: str = field(repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]+", self.secret):
            raise GitHubError(f"{self.source} gives something that is not a token. Set it again.")

    @property
    def holder(self) -> str:
        return self.secret

    async def token(self) -> str:
        return self.secret

    def renew(self) -> bool:
        return False


def variables_for(server: GitHubServer) -> tuple[str, ...]:
    """As `gh` chooses, so that a token for github.com is never sent to another company's server."""
    if server.host in LOOPBACK:
        return *ENTERPRISE_VARIABLES, *VARIABLES
    return ENTERPRISE_VARIABLES if server.self_hosted else VARIABLES


def configured(server: GitHubServer, environment: Mapping[str, str]) -> App | Token | None:
    """An App that is named but cannot be used is an error: no token stands in for it."""
    if app := app_of(environment):
        return app
    for name in variables_for(server):
        if secret := environment.get(name, "").strip():
            return Token(name, secret)
    return None


async def find(server: GitHubServer, environment: Mapping[str, str]) -> App | Token:
    if found := configured(server, environment) or await _ask_gh(server, environment):
        return found
    raise GitHubError(
        f"there is no credential for {server.host}. Set {variables_for(server)[0]}, "
        f"or run: gh auth login --hostname {server.host}"
    )


async def _ask_gh(server: GitHubServer, environment: Mapping[str, str]) -> Token | None:
    if program := shutil.which("gh", path=environment.get("PATH", "")):
        with trio.move_on_after(GH_SECONDS), suppress(OSError, subprocess.CalledProcessError):
            answer = await trio.run_process(
                [program, "auth", "token", "--hostname", server.host],
                env=environment,
                capture_stdout=True,
                stderr=subprocess.DEVNULL,
            )
            return Token("`gh auth token`", answer.stdout.decode(errors="replace").strip())
    return None
