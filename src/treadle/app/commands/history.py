"""The commands that show what a track has done: its events, their causes and its export."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Annotated, Any

import msgspec

from treadle.adapters.replay.records import records_of
from treadle.app.commands.command import (
    Caller,
    CommandReply,
    CommandRequest,
    Environment,
    Folder,
    McpTool,
    Offset,
    Ordinal,
    PageSize,
    TrackName,
    command,
)
from treadle.app.history.recordings import track_recording
from treadle.app.history.summaries import read_summary
from treadle.app.recent import RECENT_SECONDS, recent_tracks
from treadle.app.tracks import Tracks
from treadle.engine.actor import Value
from treadle.engine.log.store import Record
from treadle.views.causes import Explanation
from treadle.views.status import Status, moment
from treadle.views.summary import Summary
from treadle.views.timeline import TimelineStep

MAX_PAGE_BYTES = 1 << 20  # Of events in one reply, though the first always goes.
MAX_WAIT_SECONDS = 30


class WhyRequest(CommandRequest, frozen=True):
    """Explain a track's state as a short chain of causes, with the evidence."""

    track: TrackName
    at: Ordinal | None = None
    """As things stood at this position of the log."""


class Explained(CommandReply, frozen=True):
    explanation: Explanation


@command(person_only=None, mcp=McpTool("why"), read_only=True)
def why(caller: Caller, request: WhyRequest) -> Explained:
    return Explained(track_recording(caller.tracks, request.track).explanation(request.at))


class SummaryRequest(CommandRequest, frozen=True):
    """Tell what needs a person, what was flagged, and each item's result and cost."""

    track: TrackName | None = None
    folder: Folder | None = None
    """With no track: only the tracks of this folder's repository."""
    since_seconds: Annotated[float, msgspec.Meta(ge=0, le=2**53)] = RECENT_SECONDS
    """With no track: besides the unfinished ones, those that were active this recently."""
    limit: PageSize = 10
    """With no track: how many to give. Those that need a person go first, and then the latest."""


class Summaries(CommandReply, frozen=True):
    summaries: list[Summary]
    warnings: tuple[str, ...] = ()
    """One for each track that cannot be read."""
    left_out: int = 0


@command(person_only=None, mcp=McpTool("summary"), read_only=True)
def summary(caller: Caller, request: SummaryRequest) -> Summaries:
    tracks = caller.tracks
    if request.track is not None:
        return Summaries([read_summary(tracks, request.track)])
    found = recent_tracks(tracks, request.folder, request.since_seconds)
    by_interest = sorted(found.statuses, key=lambda one: (not one.inbox, -found.updated[one.name]))
    chosen = {status.name for status in by_interest[: request.limit]}
    summaries = [read_summary(tracks, one.name) for one in found.statuses if one.name in chosen]
    summaries.sort(key=lambda one: not one.status.inbox)
    return Summaries(summaries, (*map(str, found.unreadable),), len(by_interest) - len(chosen))


class ReadEventsRequest(CommandRequest, frozen=True):
    """The events past a cursor, of one track or of all. With none yet, it waits `wait` seconds."""

    after: Offset = 0
    track: str | None = None
    limit: PageSize = 100
    wait: Annotated[float, msgspec.Meta(ge=0, le=MAX_WAIT_SECONDS)] = 0


class LoggedEvent(Value, frozen=True):
    position: int
    stream: str
    version: int
    time: datetime
    type: str
    data: dict[str, Any]

    @classmethod
    def of(cls, record: Record) -> "LoggedEvent":
        position, stream, version, time, _, kind, data, _ = record
        return cls(position, stream, version, moment(time), kind, msgspec.json.decode(data))


class Events(CommandReply, frozen=True):
    events: list[LoggedEvent]
    cursor: int
    """What to give as `after` next."""


@command(person_only=None, mcp=McpTool("log"), read_only=True)
def read_events(caller: Caller, request: ReadEventsRequest) -> Events:
    """This never waits. The daemon does, and asks again, so that a follower holds no thread."""
    page: list[LoggedEvent] = []
    room = MAX_PAGE_BYTES
    for record in islice(records_after(caller.tracks, request.track, request.after), request.limit):
        page.append(LoggedEvent.of(record))
        if (room := room - len(record.data)) < 0:
            break
    return Events(page, page[-1].position if page else request.after)


def records_after(tracks: Tracks, name: str | None, position: int) -> Iterator[Record]:
    if name is None:
        return iter(tracks.log.scan(position))
    return iter(records_of(tracks.log, tracks.get(name).name, position))


class ReplayRequest(CommandRequest, frozen=True):
    """Show a track's timeline, and where it stood at the end of it."""

    track: TrackName
    at: Ordinal | None = None
    """Up to this position of the log."""
    offset: Offset = 0
    limit: PageSize = 100


class Timeline(CommandReply, frozen=True):
    steps: list[TimelineStep]
    more: bool
    track: Status


@command(person_only=None, read_only=True)
def replay(caller: Caller, request: ReplayRequest) -> Timeline:
    recording, limit = track_recording(caller.tracks, request.track), request.limit
    steps = [*islice(recording.steps(request.at), request.offset, request.offset + limit + 1)]
    return Timeline(steps[:limit], len(steps) > limit, recording.status(request.at))


class VerifyLogRequest(CommandRequest, frozen=True):
    """Check the events of one track or of all, and the saved states against them."""

    track: TrackName | None = None


class LogVerified(CommandReply, frozen=True):
    events: int
    streams: int
    saved_states: int


@command(person_only=None, read_only=True, slow=True)
def verify_log(caller: Caller, request: VerifyLogRequest) -> LogVerified:
    from treadle.app.history import log_audit

    name = request.track
    if name is not None and name not in caller.tracks:  # It would be taken for a file.
        raise caller.tracks.unknown(name)
    return LogVerified(*log_audit.check(caller.tracks.home, name))


class RebuildRequest(CommandRequest, frozen=True):
    """Remake all the saved states from the log."""


class Rebuilt(CommandReply, frozen=True):
    saved_states: int


@command(person_only=None, needs_host=False, slow=True)
def rebuild(caller: Caller, request: RebuildRequest) -> Rebuilt:
    from treadle.app.history import log_audit

    return Rebuilt(log_audit.rebuild(caller.tracks.home, None))


class ExportRequest(CommandRequest, frozen=True):
    """Give a track's events and diffs as one text, which `treadle replay` opens as a file."""

    track: TrackName
    environment: Environment | None = None
    """Its secrets are masked."""


class Exported(CommandReply, frozen=True):
    text: str
    warnings: tuple[str, ...]


@command(person_only=None, read_only=True, slow=True)
def export(caller: Caller, request: ExportRequest) -> Exported:
    from treadle.adapters.replay.export import encode  # `why` must not wait for these.
    from treadle.app.history.exports import export_of, warnings

    environment = caller.environment_for(request.track, request.environment)
    exported = export_of(caller.tracks, request.track, environment)
    text = b"".join(encode(exported)).decode()
    return Exported(text, (*warnings(caller.tracks, exported, environment),))
