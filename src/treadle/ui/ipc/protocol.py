"""The daemon's own messages. Every other is a request or a reply of the table of commands.

They are all a public interface.
"""

from typing import Annotated, Generic, Literal, TypeVar

import msgspec

from treadle.engine.actor import Tagged, Value

VERSION = 1
MAX_REQUEST_BYTES = 4 << 20  # The longest task, in any script, with an environment.

Body = TypeVar("Body")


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
