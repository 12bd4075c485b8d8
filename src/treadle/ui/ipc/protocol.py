"""The daemon's socket: where it is, and the messages that are not commands of the table.

Every message is a public interface.
"""

import os
import stat
from pathlib import Path
from typing import Annotated, Generic, Literal, TypeVar

import msgspec

from treadle.adapters.home import Home
from treadle.engine.actor import Tagged, Value
from treadle.errors import TreadleError

VERSION = 1
MAX_REQUEST_BYTES = 4 << 20  # The longest task, in any script, with an environment.

Body = TypeVar("Body")


MAX_PATH_BYTES = 100  # A socket's path may have 107 on Linux, and 103 on macOS.


class Ping(Tagged, frozen=True, forbid_unknown_fields=True):
    """Answered with `Running`."""


class Shutdown(Tagged, frozen=True, forbid_unknown_fields=True):
    """Answered with `Running`, after which the daemon exits. Its agents work on."""


class Poll(Tagged, frozen=True, forbid_unknown_fields=True):
    """Look at GitHub soon, for OWNER/REPO or for every repository. Answered with `Running`."""

    github: str | None = None


class RequestMessage(Value, Generic[Body], frozen=True):
    version: int
    id: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    """Chosen by the client. A command that is sent again with the same id acts once."""
    body: Body


class Running(Tagged, frozen=True, omit_defaults=False):
    pid: int
    release: str
    socket: str
    max_running: int
    tracks: int
    running: int
    queued: int
    disk_full: bool = False
    """It hosts nothing until there is room."""


class RefusedReply(Tagged, frozen=True, tag="Refused"):
    code: Literal["too_large", "malformed", "wrong_version", "refused", "failed"]
    message: str


class ReplyMessage(Value, Generic[Body], frozen=True):
    version: int
    id: str | None
    """None if the request's could not be read."""
    body: Body


def socket_path(home: Home) -> Path:
    """In the state folder if its path is short enough, and else in a private folder of /tmp."""
    path = home.path / "daemon.sock"
    if len(bytes(path)) <= MAX_PATH_BYTES:
        return path
    folder = Path(f"/tmp/treadle-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise TreadleError(
            f"{folder} is not a private folder of yours, so it cannot hold the daemon's socket. "
            "Remove it, or use a shorter TREADLE_HOME."
        )
    return folder / f"{home.fingerprint}.sock"
