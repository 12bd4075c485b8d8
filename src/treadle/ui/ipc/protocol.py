"""The messages on the daemon's socket. They are a public interface."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from treadle.actors.inbox import Action
from treadle.actors.track.values import Halt
from treadle.engine.actor import Tagged, Value
from treadle.engine.log.store import Record
from treadle.views.inbox import InboxItem
from treadle.views.moments import moment
from treadle.views.status import Status

VERSION = 1
MAX_REQUEST_BYTES = 4 << 20  # The longest task, in any script, with an environment.
MAX_WAIT_SECONDS = 30

PageSize = Annotated[int, msgspec.Meta(ge=1, le=1000)]
Cursor = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Environment = dict[
    Annotated[str, msgspec.Meta(pattern=r"^[^=\x00]+$")],
    Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")],
]


class Body(Tagged, frozen=True, forbid_unknown_fields=True):
    pass


class Ping(Body, frozen=True):
    """Answered with `Running`."""


class Shutdown(Body, frozen=True):
    """Answered with `Running`, after which the daemon exits. Its agents work on."""


class Poll(Body, frozen=True):
    """Look at GitHub soon, for OWNER/REPO or for every repository. Answered with `Running`."""

    github: str | None = None


class Run(Body, frozen=True):
    """As `treadle run --detach`, with settings named as in `treadle.toml`. Answered with `Done`."""

    folder: Annotated[str, msgspec.Meta(pattern=r"^/[^\x00]*$")]
    environment: Environment
    task: str | None = None
    name: str | None = None
    settings: Mapping[str, Any] = {}


class Say(Body, frozen=True):
    track: str
    text: str


class Withdraw(Body, frozen=True):
    track: str
    prompt: str


class RequestHalt(Body, frozen=True):
    track: str
    halt: Halt


class Resume(Body, frozen=True):
    """As `treadle resume --detach`. A track that has no environment on file needs one."""

    track: str
    settings: Mapping[str, Any] = {}
    force: bool = False
    environment: Environment | None = None


class Settle(Body, frozen=True):
    item: str
    action: Action
    text: str = ""


class GetTrack(Body, frozen=True):
    """Answered with `Tracks`, holding one."""

    track: str


class ListTracks(Body, frozen=True):
    """Answered with `Tracks`, oldest first."""

    offset: Cursor = 0
    limit: PageSize = 100


class ListInbox(Body, frozen=True):
    """Answered with `Inbox`."""

    offset: Cursor = 0
    limit: PageSize = 100


class ReadEvents(Body, frozen=True):
    """The events past a cursor, of one track or of all. With none yet, it waits `wait` seconds."""

    after: Cursor = 0
    track: str | None = None
    limit: PageSize = 100
    wait: Annotated[float, msgspec.Meta(ge=0, le=MAX_WAIT_SECONDS)] = 0


Command = Run | Say | Withdraw | RequestHalt | Resume | Settle
Query = GetTrack | ListTracks | ListInbox | ReadEvents


class Request(Value, frozen=True):
    version: int
    id: Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
    """Chosen by the client. A command that is sent again with the same id acts once."""
    body: Ping | Shutdown | Poll | Command | Query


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


class Done(Tagged, frozen=True):
    """The command is in the log. It has not `changed` anything if it was a repeat."""

    track: Status | None
    """None for an inbox item that a watch raised."""
    changed: bool
    warnings: tuple[str, ...]


class Tracks(Tagged, frozen=True):
    tracks: list[Status]
    more: bool


class Inbox(Tagged, frozen=True):
    items: list[InboxItem]
    more: bool


class Event(Value, frozen=True):
    position: int
    stream: str
    version: int
    time: datetime
    type: str
    data: dict[str, Any]

    @classmethod
    def of(cls, record: Record) -> "Event":
        position, stream, version, time, _, kind, data, _ = record
        return cls(position, stream, version, moment(time), kind, msgspec.json.decode(data))


class Events(Tagged, frozen=True):
    events: list[Event]
    cursor: int
    """What to give as `after` next."""


class Refused(Tagged, frozen=True):
    code: Literal["too_large", "malformed", "wrong_version", "refused", "failed"]
    message: str


Answer = Running | Done | Tracks | Inbox | Events | Refused


class Reply(Value, frozen=True):
    version: int
    id: str | None
    """None if the request's could not be read."""
    body: Answer
