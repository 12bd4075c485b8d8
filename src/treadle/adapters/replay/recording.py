"""A track's history, wherever it comes from: the log, an export or another tool's trajectory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.adapters.replay import export
from treadle.adapters.replay.records import Lookup, checked_by_hash, decoded, records_of, until
from treadle.adapters.replay.trajectory import Trajectory, notes_on
from treadle.engine.log.store import Log, Record
from treadle.engine.replica import isolated
from treadle.errors import TreadleError
from treadle.views.causes import Explanation, explain
from treadle.views.history import PastState, TrackHistory, state_after
from treadle.views.own_history import AttemptRecord
from treadle.views.status import Status
from treadle.views.timeline import TimelineStep, steps_of


@dataclass(frozen=True)
class Recording:
    name: str
    records: Callable[[], Iterable[Record]]
    """Reads the events afresh, in order of position, so that they are never all in memory."""
    diffs: Mapping[int, str] = field(default_factory=dict)
    """By the position at which their iteration began, where they are known."""
    notes: tuple[str, ...] = ()
    """What is wrong with the file, such as a torn last line. Any note fails `--verify`."""
    trajectory: Trajectory | None = None
    """Another tool's trajectory has steps to show, but no records and so no state."""
    observe: Callable[[Track], Status] | None = None
    """On the track's own machine, the present status can say whether the owner lives."""
    lookup: Lookup | None = None
    """Finds a stream's event by its version, where the source can."""

    @classmethod
    def of(cls, log: Log, name: str) -> "Recording":
        """As the log stands now: every reading ends at the same event, though the track goes on."""
        head = log.head()
        return cls(name, lambda: until(head, records_of(log, name)), lookup=log.at)

    def events(self, at: int | None = None) -> Iterator[tuple[Record, Any]]:
        records = self.records() if at is None else until(at, self.records())
        return decoded(checked_by_hash(records, self.lookup))

    def steps(self, at: int | None = None) -> Iterator[TimelineStep]:
        if self.trajectory:
            return self.trajectory.steps(at)
        return steps_of(self.events(at))

    def past(self, at: int | None = None, history: TrackHistory | None = None) -> PastState:
        """The track at a position, or at the last. The same pass fills a history, if given one."""
        if self.trajectory:
            raise TreadleError(
                f"{self.name} is another tool's trajectory, which has a timeline but no state."
            )
        with isolated(TRACK.stream(self.name)):
            events = self.events(at)
            if past := state_after(history.follow(events) if history else events):
                return past
        first = next(iter(self.records()), None)
        begins = f"begins at position {first.position}" if first else "has no events"
        raise TreadleError(f"there is no state to show: {self.name} {begins}.")

    def status(self, at: int | None = None) -> Status:
        return self.status_of(self.past(at), at)

    def explanation(self, at: int | None = None) -> Explanation:
        past = self.past(at, history := TrackHistory(AttemptRecord))
        return explain(past.track, self.status_of(past, at), history)

    def status_of(self, past: PastState, at: int | None) -> Status:
        with isolated(TRACK.stream(self.name)):
            return self.observe(past.track) if self.observe and at is None else past.status


def recording_in(path: Path) -> Recording:
    if path.exists() and not path.is_file():  # A pipe cannot be read twice.
        raise TreadleError(f"{path} is not an ordinary file. Name the .jsonl file itself.")
    if export.is_export(path):
        return recording_of(export.read(path))
    notes = tuple(notes_on(path))
    return Recording(path.name, tuple, notes=notes, trajectory=Trajectory(path))


def recording_of(exported: export.Export) -> Recording:
    diffs = {diff.position: diff.patch + diff.omitted for diff in exported.diffs}
    return Recording(exported.track, lambda: exported.records, diffs)
