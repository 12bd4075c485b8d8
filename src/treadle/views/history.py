"""The model of a track's history: its runs, iterations, turns, checks, verdicts and repairs.

`Track` is what the actor needs in order to decide. `TrackHistory` is what a reader needs in order
to say what happened, and where in the log. The live display, `log`, the timeline, `why`, the
repair attempts, an export's diffs and `fork` all read it.

It takes one event at a time and holds only the latest record of each kind, so it can follow a live
track, or a log of any length, in constant memory. A reader that wants every record of a kind names
that kind to `TrackHistory`. The records are in `own_history`, and those of a parallel plan's items
in `item_history`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from treadle.actors.promotion import PROMOTION, Promotion
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.engine.actor import Instant, Value
from treadle.engine.owner import OWNER, HostId
from treadle.views.item_history import ItemRecord, ItemsHistory, item_number
from treadle.views.own_history import (
    EventMetadata,
    IterationRecord,
    OwnHistory,
)
from treadle.views.status import Status, status_of

PLAN_STEPS = (e.ItemsOpened, e.ItemStarted, e.PlanClaimed)

Events = Iterable[tuple[EventMetadata, Any]]
"""Those of a track and its sessions, repairs, owners, promotions and items, in the log's order."""


class TrackHistory(OwnHistory):
    def __init__(self, *keep: type) -> None:
        super().__init__(*keep)
        self.name = ""
        self.items = ItemsHistory()
        self.item: ItemRecord | None = None
        """The one that the latest event is about, if any."""

    def add(self, at: EventMetadata, event: object) -> None:
        if not self.name and isinstance(event, e.TrackStarted):
            self.name = event.assignment.name
        number = None if ITEM_MARK in self.name else item_number(at.stream, event)
        if number is None:
            self.item = None
            self.items.add_of_whole(at, event)
            super().add(at, event)
        elif isinstance(event, e.ItemStarted):
            self.item = self.new(self.items.start(at, event, self.run.number))
            self.iterations = event.iteration
        else:
            self.item = self.items.add(number, at, event)
            if self.item is self.items.last_landed:
                self.accepted_tree = self.item.new_tree

    def follow(self, events: Events) -> Iterator[tuple[EventMetadata, Any]]:
        """Add each event, and then pass it on."""
        for at, event in events:
            self.add(at, event)
            yield at, event


def history_of(events: Events, *keep: type) -> TrackHistory:
    history = TrackHistory(*keep)
    for at, event in events:
        history.add(at, event)
    return history


def history_before(
    events: Sequence[object], track: Track, earlier: Iterable[object]
) -> TrackHistory:
    """A history that is ready for a track's last `events`, without a replay of all before them.

    They begin where the track, a turn or an item does. `track` is the state after them. `earlier`
    goes back from there, newest first, and is read at most to the start of that iteration.
    """
    starts = (e.TrackStarted, e.IterationStarted, *PLAN_STEPS, *e.RUN_BEGINNINGS)
    later_runs = sum(isinstance(event, e.RUN_BEGINNINGS) for event in events)
    iteration, title = track.iteration.number, track.iteration.title
    start = None
    if track.settings.parallel or any(isinstance(event, starts) for event in events):
        start = next((event for event in earlier if isinstance(event, starts)), None)
        began = start if isinstance(start, e.IterationStarted) else e.IterationStarted(0)
        iteration, title = began.iteration, began.title
    history = TrackHistory()
    history.settings, history.in_worktree = track.settings, bool(track.assignment.worktree)
    history.name, history.run.number = track.name, track.run.number - later_runs
    history.iteration = IterationRecord(history.run.number, iteration, title=title)
    history.iteration.of_plan = isinstance(start, PLAN_STEPS)
    history.iterations = track.iteration.number
    history.items.adopt(track.plan)
    if track.repairs.attempt and track.run.repairing and not later_runs:
        history.repair = track.repairs.attempt.number
    return history


# The state at a point in the history


class PastState(Value, frozen=True):
    """A track as its events leave it, with no look at the machine that it ran on."""

    position: int
    time: Instant
    track: Track
    owner: HostId | None
    """Whether it was alive is not in the log."""
    promotion: Promotion | None

    @property
    def status(self) -> Status:
        host = None if self.track.ended_for_good else self.owner
        promotion = self.promotion if self.track.conclusion else None
        return status_of(self.track, host.pid if host else None, promotion=promotion)


def state_after(events: Events) -> PastState | None:
    """None if the track has not started."""
    track, owner, queue, last = TRACK.initial, OWNER.initial, PROMOTION.initial, None
    for at, event in events:
        last = at
        if at.stream == TRACK.stream(track.name) or (
            not track.name and at.stream.startswith("track/")
        ):
            track = TRACK.evolve(track, event)
        elif at.stream.startswith("owner/"):
            owner = OWNER.evolve(owner, event)
        elif at.stream == PROMOTION.stream(track.name):
            queue = PROMOTION.evolve(queue, event)
    if not (last and track.name):
        return None
    return PastState(last.position, last.time, track, owner, queue.entry())
