"""A track's history, wherever it comes from: the log, an export or another tool's trajectory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from treadle.actors.base import Actor
from treadle.actors.kinds import ACTORS
from treadle.actors.owner import OWNER
from treadle.actors.promotion.actor import PROMOTION
from treadle.actors.repair.actor import REPAIR
from treadle.actors.session.actor import SESSION
from treadle.actors.track.actor import TRACK
from treadle.errors import TreadleError
from treadle.log.store import Log, Record
from treadle.runtime.replica import UnreadableStream, decode
from treadle.views.past import Past, past_of
from treadle.views.timeline import Step, Timeline, steps_of, timeline_of


@dataclass(frozen=True)
class Recording:
    name: str
    records: Callable[[], Iterable[Record]]
    """Reads the events afresh, in order of position, so that they are never all in memory."""
    diffs: Mapping[int, str] = field(default_factory=dict)
    """By iteration of the latest run, where they are known."""
    notes: tuple[str, ...] = ()
    """What is amiss with the file, such as a torn last line. Any note fails `--verify`."""
    foreign: Callable[[], Iterable[Step]] | None = None
    """Another tool's trajectory has steps to show, but no records and so no state."""

    @classmethod
    def of(cls, log: Log, name: str) -> "Recording":
        """As the log stands now: every reading ends at the same event, though the track goes on."""
        head = log.head()
        return cls(name, lambda: until(head, records_of(log, name)))

    def history(self, at: int | None = None) -> Iterator[tuple[Record, Any]]:
        return decoded(self.records() if at is None else until(at, self.records()))

    def steps(self, at: int | None = None) -> Iterator[Step]:
        if self.foreign:
            return (step for step in self.foreign() if at is None or step.position <= at)
        return steps_of(self.history(at))

    def timeline(self, at: int | None = None) -> Timeline:
        return timeline_of(self.name, self.steps(at))

    def past(self, at: int | None = None) -> Past:
        """The track as it stood at a position, or at the last."""
        if self.foreign:
            raise TreadleError(
                f"{self.name} is another tool's trajectory, which has a timeline but no state."
            )
        if past := past_of(self.history(at)):
            return past
        first = next(iter(self.records()), None)
        begins = f"begins at position {first.position}" if first else "has no events"
        raise TreadleError(f"there is no state to show: {self.name} {begins}.")


def records_of(log: Log, name: str, after: int = 0) -> Iterator[Record]:
    """The events of a track, its sessions, repairs, owners and promotions, past a position."""
    track, children = TRACK.stream(name), (SESSION.stream(f"{name}/"), REPAIR.stream(f"{name}/"))
    own = track, OWNER.stream(track), PROMOTION.stream(name)
    for record in log.scan(after, (*own, *children)):
        if record.stream in own or record.stream.startswith(children):
            yield record


def until(position: int, records: Iterable[Record]) -> Iterator[Record]:
    return takewhile(lambda record: record.position <= position, records)


def decoded(records: Iterable[Record]) -> Iterator[tuple[Record, Any]]:
    return ((record, decode(actor_of(record), record)) for record in records)


def actor_of(record: Record) -> Actor[Any]:
    if actor := ACTORS.get(record.stream.partition("/")[0]):
        return actor
    raise UnreadableStream(record, "no actor has such a stream")
