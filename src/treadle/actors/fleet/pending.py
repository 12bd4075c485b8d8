"""What ought to be happening for a fleet: one step at a time, so rivals queue in their order."""

from collections.abc import Iterator
from itertools import islice

from treadle.actors.base import Effect, Timer
from treadle.actors.fleet.state import Fleet, start_key
from treadle.actors.track.messages import Start


class StartRival(Effect, frozen=True):
    start: Start


class AwaitWinner(Effect, frozen=True):
    """Wait until one of these wins, or all have ended."""

    rivals: tuple[str, ...]


class StopRivals(Effect, frozen=True):
    rivals: tuple[str, ...]


def pending(fleet: Fleet) -> list[Effect]:
    if fleet.wait_until is not None:
        return [Timer(f"wait-{fleet.waits}", fleet.wait_until)]
    return list(islice(steps_left(fleet), 1))


def is_starting(fleet: Fleet) -> bool:
    return any(isinstance(step, StartRival) for step in steps_left(fleet))


def steps_left(fleet: Fleet) -> Iterator[Effect]:
    failed = {failure.key for failure in fleet.failures}
    return (step for step in steps(fleet) if step.key not in failed)


def steps(fleet: Fleet) -> Iterator[Effect]:
    for start in fleet.rivals:
        if start.assignment.name not in fleet.started:
            yield StartRival(start_key(start), start)
    if fleet.racing:
        yield AwaitWinner("race", fleet.started)
    if fleet.winner and not fleet.stopped:
        losers = tuple(name for name in fleet.started if name != fleet.winner)
        yield StopRivals(f"won-by-{fleet.winner}", losers)
