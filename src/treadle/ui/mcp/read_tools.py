"""The tools that only look. Their docstrings are what the model reads."""

from collections import deque
from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from treadle.adapters.replay.recording import Recording, records_of
from treadle.app.inbox import gather
from treadle.app.tracks import Tracks
from treadle.engine.actor import Value
from treadle.ui.ipc.protocol import Event
from treadle.ui.mcp.bounds import page
from treadle.ui.mcp.tools import Arguments, Tool
from treadle.views.causes import Explanation
from treadle.views.inbox import InboxItem
from treadle.views.status import State, Status

MAX_PAGE = 200  # No more than this would fit in a result.
MAX_POSITION = 2**53  # Any number up to this survives JSON.

Name = Annotated[str, Meta(description="The track's name, as treadle_tracks gives it.")]
Cursor = Annotated[int, Meta(ge=0, le=MAX_POSITION, description="The last page's `cursor`.")]
Limit = Annotated[int, Meta(ge=1, le=MAX_PAGE, description="A page of long entries has fewer.")]


class OneTrack(Arguments, frozen=True):
    name: Name


class Paged(Arguments, frozen=True, kw_only=True):
    cursor: Cursor = 0
    limit: Limit = 50


class WhichTracks(Paged, frozen=True):
    state: Annotated[State, Meta(description="Only the tracks in this state.")] | None = None


class WhichEvents(Paged, frozen=True):
    name: Name
    latest: Annotated[bool, Meta(description="Skip to the newest events.")] = False


class Page(Value, frozen=True, kw_only=True):
    more: bool
    cursor: int


class Listed(Page, frozen=True, kw_only=True):
    total: int
    warnings: list[str]


class TrackPage(Listed, frozen=True):
    tracks: list[Status]


class InboxPage(Listed, frozen=True):
    items: list[InboxItem]


class EventPage(Page, frozen=True):
    events: list[Event]


def tracks(tracks: Tracks, asked: WhichTracks) -> TrackPage:
    """List the tracks: for each its state, outcome, progress, checks, agent, limits, fleet and
    workspace. While `more` is true, ask again with `cursor`."""
    statuses, unreadable = tracks.all()
    matching = [status for status in statuses if asked.state in (None, status.state)]
    shown, more = page(matching[asked.cursor :], asked.limit)
    cursor, warnings = asked.cursor + len(shown), [*map(str, unreadable)]
    return TrackPage(shown, more=more, cursor=cursor, total=len(matching), warnings=warnings)


def track(tracks: Tracks, asked: OneTrack) -> Status:
    """Show where one track stands, with its latest checks, queued prompts and inbox items."""
    return tracks.status(tracks.get(asked.name))


def inbox(tracks: Tracks, asked: Paged) -> InboxPage:
    """List everything that waits for a person, with the evidence, and the commands that the
    person may type to settle it. While `more` is true, ask again with `cursor`."""
    items, unreadable = gather(tracks)
    shown, more = page(items[asked.cursor :], asked.limit)
    cursor, warnings = asked.cursor + len(shown), [*map(str, unreadable)]
    return InboxPage(shown, more=more, cursor=cursor, total=len(items), warnings=warnings)


def why(tracks: Tracks, asked: OneTrack) -> Explanation:
    """Explain a track's state as a short chain of causes, with the evidence."""
    recording = Recording.of(tracks.log, tracks.get(asked.name).name)
    return replace(recording, observe=tracks.status).explanation(None)


def log(tracks: Tracks, asked: WhichEvents) -> EventPage:
    """Read a track's events, oldest first. Ask again with `cursor` for those that follow, now or
    later."""
    records = records_of(tracks.log, tracks.get(asked.name).name, asked.cursor)
    if asked.latest:
        newest, _ = page(map(Event.of, reversed(deque(records, asked.limit))), asked.limit)
        shown, more = newest[::-1], False
    else:
        shown, more = page(map(Event.of, records), asked.limit)
    return EventPage(shown, more=more, cursor=shown[-1].position if shown else asked.cursor)


TOOLS = (Tool(tracks), Tool(track), Tool(inbox), Tool(why), Tool(log))
