"""Reading a track's records from a log, and verifying their hashes and the saved states."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from treadle.actors.kinds import ACTORS
from treadle.actors.promotion import PROMOTION
from treadle.actors.repair import REPAIR
from treadle.actors.session import SESSION
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track.actor import TRACK
from treadle.engine.actor import Actor, stored_name
from treadle.engine.log.saved import Saved
from treadle.engine.log.store import Log, Record, link
from treadle.engine.owner import OWNER
from treadle.engine.replica import UnreadableStream, decode, decoder, fold
from treadle.errors import TreadleError

MAX_TIPS = 1_000  # Streams whose last hash is held. A long track has very many sessions.

Lookup = Callable[[str, int], Record | None]


def records_of(log: Log, name: str, after: int = 0) -> Iterator[Record]:
    belongs = belongs_to(name)
    return (record for record in log.scan(after, streams_of(name)) if belongs(record.stream))


def streams_of(name: str) -> tuple[str, ...]:
    """Those of a track and of all that belongs to it. A final "/" or "--" stands for many."""
    track = TRACK.stream(name)
    families = SESSION.stream(f"{name}/"), REPAIR.stream(f"{name}/")
    of_items = (actor.stream(name + ITEM_MARK) for actor in (TRACK, SESSION, PROMOTION))
    return track, OWNER.stream(track), PROMOTION.stream(name), *families, *of_items


def belongs_to(name: str) -> Callable[[str], bool]:
    own = streams_of(name)
    families = tuple(stream for stream in own if stream.endswith(("/", ITEM_MARK)))
    return lambda stream: stream in own or stream.startswith(families)


def until(position: int, records: Iterable[Record]) -> Iterator[Record]:
    return takewhile(lambda record: record.position <= position, records)


def checked_by_hash(records: Iterable[Record], lookup: Lookup | None = None) -> Iterator[Record]:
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


# Verification


class VerifiedCounts(NamedTuple):
    events: int
    streams: int
    saved_states: int


class StaleCache(TreadleError):
    def __init__(self, stream: str, fault: str) -> None:
        super().__init__(
            f"the saved state of {stream} {fault}. `treadle replay --rebuild` remakes it."
        )


def verify(
    records: Iterable[Record], saved: Mapping[str, Saved], log: Log | None = None
) -> VerifiedCounts:
    """Replay every stream afresh. Raises at the first bad event.

    Given the log that the records are from, it holds a stream's state only until its last event.
    """
    states: dict[str, Any] = {}
    ends: dict[str, Record | None] = {}
    unmatched, events, streams = dict(saved), 0, 0
    for record, event in decoded(checked_by_hash(records, log.at if log else None)):
        actor, stream = actor_of(record), record.stream
        if record.type != stored_name(type(event)):  # The one field that the hash leaves out.
            raise UnreadableStream(record, "its type does not match its data")
        if stream not in states:
            states[stream], ends[stream] = actor.initial, log.last(stream) if log else None
            streams += 1
        states[stream] = fold(actor, states[stream], record, event)
        if stream in unmatched and unmatched[stream].version == record.version:
            compare(unmatched.pop(stream), record, states[stream])
        if record == ends[stream]:
            del states[stream], ends[stream]
        events += 1
    for stream, ahead in unmatched.items():
        lost = "Either events were lost, or the log was restored from a copy"
        raise StaleCache(stream, f"is of version {ahead.version}, which the log lacks. {lost}")
    return VerifiedCounts(events, streams, len(saved))


def compare(saved: Saved, record: Record, state: object) -> None:
    with suppress(ValueError, TypeError):
        same_state = decoder(actor_of(record).saved_state_type).decode(saved.state) == state
        if same_state and saved.hash == record.hash:
            return
    raise StaleCache(record.stream, f"differs from a replay up to event {record.position}")


def without_gaps(records: Iterable[Record], first: int = 1) -> Iterator[Record]:
    """A whole log has every position, which shows the loss even of a stream's last events."""
    for position, record in enumerate(records, start=first):
        if record.position != position:
            raise TreadleError(f"event {position} is missing from the log. Restore it from a copy.")
        yield record
