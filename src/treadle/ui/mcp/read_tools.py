"""The tools that only look, in pages that suit a model. Their docstrings are what it reads."""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from treadle.app.commands import history
from treadle.app.commands.command import UNLIMITED, Caller
from treadle.app.commands.history import LoggedEvent, WhyRequest
from treadle.app.commands.inbox import ListInboxRequest, list_inbox
from treadle.app.commands.tracks import GetTrackRequest, ListTracksRequest, get_track, list_tracks
from treadle.engine.actor import Value
from treadle.ui.mcp.result_size import page
from treadle.views.causes import Explanation
from treadle.views.inbox import InboxItem
from treadle.views.status import State, Status
from treadle.views.summary_text import as_text, summary_lines

MAX_PAGE = 200  # No more than this would fit in a result.
MAX_POSITION = 2**53  # Any number up to this survives JSON.

Name = Annotated[str, Meta(description="The track's name, as treadle_tracks gives it.")]
Cursor = Annotated[int, Meta(ge=0, le=MAX_POSITION, description="The last page's `cursor`.")]
Limit = Annotated[int, Meta(ge=1, le=MAX_PAGE, description="A page of long entries has fewer.")]


class Arguments(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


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


class WhichSummaries(Arguments, frozen=True):
    name: Name | None = None


class SummaryText(Value, frozen=True):
    summaries: list[str]
    warnings: list[str]


class ResultPage(Value, frozen=True, kw_only=True):
    more: bool
    cursor: int


class Listed(ResultPage, frozen=True, kw_only=True):
    total: int
    warnings: list[str]


class TrackPage(Listed, frozen=True):
    tracks: list[Status]


class InboxPage(Listed, frozen=True):
    items: list[InboxItem]


class EventPage(ResultPage, frozen=True):
    events: list[LoggedEvent]


def tracks(caller: Caller, asked: WhichTracks) -> TrackPage:
    """List the tracks: for each its state, outcome, progress, checks, agent, limits, fleet and
    workspace. While `more` is true, ask again with `cursor`."""
    every = list_tracks(caller, ListTracksRequest(limit=UNLIMITED))
    matching = [status for status in every.tracks if asked.state in (None, status.state)]
    shown, more = page(matching[asked.cursor :], asked.limit)
    cursor, warnings = asked.cursor + len(shown), [*every.warnings]
    return TrackPage(shown, more=more, cursor=cursor, total=len(matching), warnings=warnings)


def track(caller: Caller, asked: OneTrack) -> Status:
    """Show where one track stands, with its latest checks, the evidence test by test, its
    review, queued prompts and inbox items."""
    return get_track(caller, GetTrackRequest(asked.name)).tracks[0]


def inbox(caller: Caller, asked: Paged) -> InboxPage:
    """List everything that waits for a person, with the evidence, and the commands that the
    person may type to settle it. While `more` is true, ask again with `cursor`."""
    every = list_inbox(caller, ListInboxRequest(limit=UNLIMITED))
    shown, more = page(every.items[asked.cursor :], asked.limit)
    cursor, warnings = asked.cursor + len(shown), [*every.warnings]
    return InboxPage(shown, more=more, cursor=cursor, total=len(every.items), warnings=warnings)


def why(caller: Caller, asked: OneTrack) -> Explanation:
    """Explain a track's state as a short chain of causes, with the evidence, and the remarks that
    judges and reviews have made on its work."""
    return history.why(caller, WhyRequest(asked.name)).explanation


def summary(caller: Caller, asked: WhichSummaries) -> SummaryText:
    """Tell a track's work in brief: what needs a person, what agents and reviewers flagged, and
    each item's result, evidence, size, time and cost. With no name, this repository's tracks of
    the last day."""
    found = history.summary(caller, history.SummaryRequest(asked.name, str(Path.cwd())))
    texts = [as_text(summary_lines(one, time.time())) for one in found.summaries]
    more = [f"{found.left_out} more are left out. Ask for them by name."] * bool(found.left_out)
    return SummaryText(texts, [*found.warnings, *more])


def log(caller: Caller, asked: WhichEvents) -> EventPage:
    """Read a track's events, oldest first. Ask again with `cursor` for those that follow, now or
    later."""
    records = history.records_after(caller.tracks, asked.name, asked.cursor)
    if asked.latest:
        newest, _ = page(map(LoggedEvent.of, reversed(deque(records, asked.limit))), asked.limit)
        shown, more = newest[::-1], False
    else:
        shown, more = page(map(LoggedEvent.of, records), asked.limit)
    return EventPage(shown, more=more, cursor=shown[-1].position if shown else asked.cursor)


READ_TOOLS: dict[str, Callable[[Caller, Any], object]] = {
    tool.__name__: tool for tool in (tracks, track, inbox, why, summary, log)
}
