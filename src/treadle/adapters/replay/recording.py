"""A track's history, wherever it comes from: the log, an export or another tool's trajectory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from treadle.actors.kinds import ACTORS
from treadle.actors.promotion import PROMOTION
from treadle.actors.repair import REPAIR
from treadle.actors.session import SESSION
from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.adapters.replay.trajectory import Trajectory
from treadle.engine.actor import Actor
from treadle.engine.log.store import Log, Record, link
from treadle.engine.owner import OWNER
from treadle.engine.replica import UnreadableStream, decode, isolated
from treadle.errors import TreadleError
from treadle.views.causes import Explanation, explain
from treadle.views.past import Past, past_of
from treadle.views.status import Status
from treadle.views.timeline import Step, Timeline, steps_of, timeline_of

MAX_TIPS = 1_000  # Streams whose last hash is held. A long track has very many sessions.

Lookup = Callable[[str, int], Record | None]


@dataclass(frozen=True)
class Recording:
    name: str
    records: Callable[[], Iterable[Record]]
    """Reads the events afresh, in order of position, so that they are never all in memory."""
    diffs: Mapping[tuple[int, int], str] = field(default_factory=dict)
    """By run and iteration, where they are known."""
    notes: tuple[str, ...] = ()
    """What is amiss with the file, such as a torn last line. Any note fails `--verify`."""
    foreign: Trajectory | None = None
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

    def history(self, at: int | None = None) -> Iterator[tuple[Record, Any]]:
        records = self.records() if at is None else until(at, self.records())
        return decoded(chained(records, self.lookup))

    def steps(self, at: int | None = None) -> Iterator[Step]:
        if self.foreign:
            return self.foreign.steps(at)
        return steps_of(self.history(at))

    def timeline(self, at: int | None = None) -> Timeline:
        return timeline_of(self.name, self.steps(at))

    def past(self, at: int | None = None) -> Past:
        """The track as it stood at a position, or at the last."""
        if self.foreign:
            raise TreadleError(
                f"{self.name} is another tool's trajectory, which has a timeline but no state."
            )
        with isolated(TRACK.stream(self.name)):
            if past := past_of(self.history(at)):
                return past
        first = next(iter(self.records()), None)
        begins = f"begins at position {first.position}" if first else "has no events"
        raise TreadleError(f"there is no state to show: {self.name} {begins}.")

    def status(self, at: int | None = None) -> Status:
        return self.status_of(self.past(at), at)

    def explanation(self, at: int | None = None) -> Explanation:
        past = self.past(at)
        return explain(past.track, self.status_of(past, at), self.history(at))

    def status_of(self, past: Past, at: int | None) -> Status:
        with isolated(TRACK.stream(self.name)):
            return self.observe(past.track) if self.observe and at is None else past.status


def records_of(log: Log, name: str, after: int = 0) -> Iterator[Record]:
    belongs = belongs_to(name)
    return (record for record in log.scan(after, streams_of(name)) if belongs(record.stream))


def streams_of(name: str) -> tuple[str, ...]:
    """Those of a track and of all that belongs to it. A final slash stands for many."""
    track = TRACK.stream(name)
    families = SESSION.stream(f"{name}/"), REPAIR.stream(f"{name}/")
    return track, OWNER.stream(track), PROMOTION.stream(name), *families


def belongs_to(name: str) -> Callable[[str], bool]:
    own = streams_of(name)
    families = tuple(stream for stream in own if stream.endswith("/"))
    return lambda stream: stream in own or stream.startswith(families)


def until(position: int, records: Iterable[Record]) -> Iterator[Record]:
    return takewhile(lambda record: record.position <= position, records)


def chained(records: Iterable[Record], lookup: Lookup | None = None) -> Iterator[Record]:
    """Pass on each record that follows from the one before it in its stream."""
    tips: dict[str, tuple[int, str]] = {}
    for record in records:
        _, stream, version, time, cause, _, data, stored = record
        if lookup and stream not in tips:
            if len(tips) == MAX_TIPS:
                tips.clear()
            if version > 1 and (earlier := lookup(stream, version - 1)):
                tips[stream] = earlier.version, earlier.hash
        before, previous = tips.get(stream, (0, ""))
        if version != before + 1:
            raise UnreadableStream(record, f"it has version {version}, and {before + 1} is missing")
        if link(previous, stream, version, time, cause, data) != stored:
            raise UnreadableStream(record, "it does not match its hash")
        tips[stream] = version, stored
        yield record


def decoded(records: Iterable[Record]) -> Iterator[tuple[Record, Any]]:
    return ((record, decode(actor_of(record), record)) for record in records)


def actor_of(record: Record) -> Actor[Any]:
    if actor := ACTORS.get(record.stream.partition("/")[0]):
        return actor
    raise UnreadableStream(record, "no actor has such a stream")
