"""What ought to be happening for a session."""

from collections.abc import Iterator

from treadle.actors.agent import UNUSED, Meter
from treadle.actors.base import Effect, Tell, Value
from treadle.actors.quota import QUOTA, LimitMet
from treadle.actors.session.events import Process
from treadle.actors.session.state import Session, Turn
from treadle.actors.turns import (
    Bounds,
    Closed,
    PermissionWanted,
    Stirred,
    TurnOver,
    TurnRequest,
    Used,
)


class Conduct(Effect, frozen=True):
    """Have the agent take a turn, or adopt it. The key names the job, if one must be launched."""

    request: TurnRequest
    bounds: Bounds
    delivered: bool
    conversation: str | None
    process: Process | None
    jobs: tuple[str, ...]
    reminded: int = 0
    meter: Meter = UNUSED


class AwaitBackground(Effect, frozen=True):
    """Answer with `Stirred` once what a finished turn left running has given a result."""

    request: TurnRequest
    conversation: str | None
    process: Process | None
    jobs: tuple[str, ...]


class EndJobs(Effect, frozen=True):
    jobs: tuple[str, ...]


def pending(session: Session) -> list[Effect]:
    turn = session.turn
    if turn is None:
        return []
    if session.doomed:
        return [EndJobs(f"end/{session.doomed[-1]}", session.doomed)]
    return list(after(session, turn) if turn.result else during(session, turn))


def during(session: Session, turn: Turn) -> Iterator[Effect]:
    serial, kept = turn.request.serial, (session.conversation, session.process, session.jobs)
    yield Conduct(
        turn.job, turn.request, turn.bounds, turn.delivered, *kept, turn.reminded, session.meter
    )
    if turn.tokens or turn.cost:
        yield tell(turn, f"used/{turn.tokens}/{turn.cost}", Used(serial, turn.tokens, turn.cost))
    if turn.asking:
        yield tell(turn, f"asks/{turn.asking.id}", PermissionWanted(serial, turn.asking))


def after(session: Session, turn: Turn) -> Iterator[Effect]:
    request, result = turn.request, turn.result
    assert result is not None
    if result.reset:
        limit = LimitMet(result.reset, result.text)
        yield Tell(f"{request.track_id}/{turn.job}", QUOTA.stream(request.account), limit)
    yield tell(turn, "over", TurnOver(request.serial, result, running=bool(session.jobs)))
    if not session.jobs:
        yield tell(turn, "closed", Closed(request.serial))
    elif turn.stirred:
        yield tell(turn, "stirred", Stirred(request.serial, turn.stirred.speaking))
    elif turn.listening:
        kept = session.conversation, session.process, session.jobs
        yield AwaitBackground(f"{turn.job}/background", request, *kept)


def tell(turn: Turn, key: str, message: Value) -> Tell:
    return Tell(f"{turn.job}/{key}", f"track/{turn.request.track}", message)
