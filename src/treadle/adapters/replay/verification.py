"""Whether stored events are the ones that were written, and saved states what they fold into."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from treadle.adapters.replay.recording import actor_of, chained, decoded
from treadle.engine.actor import stored_name
from treadle.engine.log.saved import Saved
from treadle.engine.log.store import Log, Record
from treadle.engine.replica import UnreadableStream, decoder, fold
from treadle.errors import TreadleError


class Soundness(NamedTuple):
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
) -> Soundness:
    """Replay every stream afresh. Raises at the first bad event.

    Given the log that the records are from, it holds a stream's state only until its last event.
    """
    states: dict[str, Any] = {}
    ends: dict[str, Record | None] = {}
    unmatched, events, streams = dict(saved), 0, 0
    for record, event in decoded(chained(records, log.at if log else None)):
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
    return Soundness(events, streams, len(saved))


def compare(saved: Saved, record: Record, state: object) -> None:
    with suppress(ValueError, TypeError):
        same_state = decoder(actor_of(record).saved_as).decode(saved.state) == state
        if same_state and saved.hash == record.hash:
            return
    raise StaleCache(record.stream, f"differs from a replay up to event {record.position}")


def without_gaps(records: Iterable[Record], first: int = 1) -> Iterator[Record]:
    """A whole log has every position, which shows the loss even of a stream's last events."""
    for position, record in enumerate(records, start=first):
        if record.position != position:
            raise TreadleError(f"event {position} is missing from the log. Restore it from a copy.")
        yield record
