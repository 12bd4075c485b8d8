"""The newest steps of a track, read without the rest, so that its length does not matter.

A point in a track's life is a version of its own stream. Unlike positions, those have no gaps.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from treadle.actors.settings import ITEM_MARK
from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.adapters.replay.records import checked_by_hash, decoded, records_of, until
from treadle.engine.actor import stored_name
from treadle.engine.log.store import Log, Record
from treadle.engine.replica import decode, isolated
from treadle.views.history import TrackHistory, history_before, state_after
from treadle.views.item_history import item_number
from treadle.views.timeline import TimelineStep, steps_of

MIN_EVENTS = 150  # Events that fill a screen or two: several iterations, or one busy turn.
FIRST_VERSIONS = 16  # Versions: about one turn's.
MAX_VERSIONS = 2_000  # Versions in one window. Earlier ones are reached by replaying to them.


class TrackAtVersion(NamedTuple):
    track: Track
    version: int
    position: int
    """The last that is known at this point."""


class StepWindow(NamedTuple):
    since: int
    """The version that it begins with: the first, or the start of a turn or an item."""
    steps: list[TimelineStep]


def track_at(log: Log, name: str, version: int) -> TrackAtVersion:
    with isolated(stream := TRACK.stream(name)):
        past = state_after(decoded(checked_by_hash(islice(log.read(stream), version))))
    assert past
    return TrackAtVersion(past.track, version, past.position)


def window_of(log: Log, point: TrackAtVersion, since: int | None = None) -> StepWindow:
    """The steps up to a point: all since a version, or else enough of the latest."""
    versions = FIRST_VERSIONS if since is None else min(max(point.version - since, 0), MAX_VERSIONS)
    while True:
        first = next(turn_starts(log, point.track, max(point.version - versions, 1)))
        records = list(until(point.position, records_of(log, point.track.name, first.position - 1)))
        if since is not None or first.version == 1 or len(records) >= MIN_EVENTS:
            break
        versions *= 2
    events = list(decoded(checked_by_hash(records, log.at)))
    return StepWindow(
        first.version, list(steps_of(events, history_ready_for(events, log, point.track)))
    )


def history_at(log: Log, track: Track, version: int, position: int) -> TrackHistory:
    """The history up to a recent position, given the track as it is at a version since then."""
    first = next(
        (one for one in turn_starts(log, track, version) if one.position <= position), None
    )
    if first is None:
        return TrackHistory()
    records: Iterator[Record]
    if track.settings.parallel:
        records = records_of(log, track.name, first.position - 1)
        last = log.at(first.stream, version) or first
        records = until(max(position, last.position), records)
    else:
        records = islice(log.read(first.stream, first.version - 1), version - first.version + 1)
    history = history_ready_for(events := list(decoded(records)), log, track)
    for record, event in events:
        if record.position <= position:
            history.add(record, event)
    return history


def history_ready_for(events: Sequence[tuple[Record, Any]], log: Log, track: Track) -> TrackHistory:
    earlier = (decode(TRACK, one) for one in backwards(log, track, events[0][0].version - 1))
    own = [event for record, event in events if record.stream == events[0][0].stream]
    history = history_before(own, track, earlier)
    if track.settings.parallel:
        for record, event in decoded(sorted(of_items_under_way(events, log, track))):
            history.add(record, event)
    return history


def of_items_under_way(
    events: Sequence[tuple[Record, Any]], log: Log, track: Track
) -> Iterator[Record]:
    """What came before the events, of the items that had started and not yet finished."""
    first = events[0][0]
    wanted = {item_number(record.stream, event) for record, event in events}
    wanted |= {one.number for one in track.parallel.items}
    wanted -= {None, 0, *(event.number for _, event in events if isinstance(event, e.ItemStarted))}
    for record in backwards(log, track, first.version - 1):
        if not wanted:
            return
        if (number := item_number(record.stream, event := decode(TRACK, record))) in wanted:
            yield record
            if isinstance(event, e.ItemStarted):
                wanted.remove(number)
                yield from until(first.position, log.read(f"{first.stream}{ITEM_MARK}{number}"))


def turn_starts(log: Log, track: Track, version: int) -> Iterator[Record]:
    """Where a history can begin, from this version back: at a turn, an item or the start."""
    kinds = stored_name(e.TurnStarted), stored_name(e.ItemStarted)
    return (one for one in backwards(log, track, version) if one.type in kinds or one.version == 1)


def backwards(log: Log, track: Track, version: int) -> Iterator[Record]:
    stream = TRACK.stream(track.name)
    return filter(None, (log.at(stream, earlier) for earlier in range(version, 0, -1)))
