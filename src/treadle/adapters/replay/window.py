"""The newest steps of a track, read without the rest, so that its length does not matter.

A point in a track's life is a version of its own stream. Unlike positions, those have no gaps.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.adapters.replay.records import chained, decoded, records_of, until
from treadle.engine.actor import stored_name
from treadle.engine.log.store import Log, Record
from treadle.engine.replica import decode, isolated
from treadle.views.history import STORED_RUN_BEGINNINGS, TrackHistory, past_of
from treadle.views.timeline import TimelineStep, steps_of

MIN_EVENTS = 150  # Events that fill a screen or two: several iterations, or one busy turn.
FIRST_REACH = 16  # Versions: about one turn's.
MAX_REACH = 2_000  # Versions in one window. Earlier ones are reached by replaying to them.

TURN, ITERATION = stored_name(e.TurnStarted), stored_name(e.IterationStarted)


class Point(NamedTuple):
    track: Track
    version: int
    position: int
    """The last that is known at this point."""


class StepWindow(NamedTuple):
    since: int
    """The version that it begins with: the first, or the start of a turn."""
    steps: list[TimelineStep]


def point_at(log: Log, name: str, version: int) -> Point:
    with isolated(stream := TRACK.stream(name)):
        past = past_of(decoded(chained(islice(log.read(stream), version))))
    assert past
    return Point(past.track, version, past.position)


def window_of(log: Log, point: Point, since: int | None = None) -> StepWindow:
    """The steps up to a point: all since a version, or else enough of the latest."""
    reach = FIRST_REACH if since is None else min(max(point.version - since, 0), MAX_REACH)
    while True:
        first = turn_before(log, point, max(point.version - reach, 1))
        records = list(until(point.position, records_of(log, point.track.name, first.position - 1)))
        if since is not None or first.version == 1 or len(records) >= MIN_EVENTS:
            break
        reach *= 2
    run, iteration, repair = place_of(log, point.track, records)
    history = TrackHistory(run=run, iteration=iteration, repair=repair)
    return StepWindow(first.version, list(steps_of(decoded(chained(records, log.at)), history)))


def backwards(log: Log, stream: str, version: int) -> Iterator[Record]:
    return filter(None, (log.at(stream, earlier) for earlier in range(version, 0, -1)))


def turn_before(log: Log, point: Point, version: int) -> Record:
    records = backwards(log, TRACK.stream(point.track.name), version)
    return next(one for one in records if one.type == TURN or one.version == 1)


def place_of(log: Log, track: Track, records: list[Record]) -> tuple[int, int, int]:
    """The run, iteration and repair in which these records begin, given the state at their end."""
    first, kinds = records[0], [record.type for record in records]
    later_runs, attempt = (
        sum(kind in STORED_RUN_BEGINNINGS for kind in kinds),
        track.repairs.attempt,
    )
    repair = attempt.number if attempt and track.run.repairing and not later_runs else 0
    if not later_runs and ITERATION not in kinds:
        return track.run.number, track.iteration.number, repair
    for record in backwards(log, first.stream, first.version):
        if record.type == ITERATION:
            return track.run.number - later_runs, decode(TRACK, record).iteration, repair
        if record.type in STORED_RUN_BEGINNINGS:
            break
    return track.run.number - later_runs, 0, repair
