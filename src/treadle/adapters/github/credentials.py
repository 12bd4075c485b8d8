"""Finding the credential that an environment gives."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from treadle.adapters.github.addresses import GitHubServer
from treadle.adapters.github.apps import App, app_of
from treadle.adapters.github.errors import GitHubError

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


def configured(server: GitHubServer, environment: Mapping[str, str]) -> App | Token | None:
    """An App that is named but cannot be used is an error: no token stands in for it."""
    if app := app_of(environment):
        return app
    for name in (*ENTERPRISE_VARIABLES * server.self_hosted, *VARIABLES):
        if secret := environment.get(name, "").strip():
            return Token(name, secret)
    return None


async def find(server: GitHubServer, environment: Mapping[str, str]) -> App | Token:
    if found := configured(server, environment) or await _ask_gh(server, environment):
        return found
    raise GitHubError(
        f"there is no credential for {server.host}. Set GH_TOKEN, or run `gh auth login`."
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
