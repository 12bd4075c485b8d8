"""What ought to be happening for a session."""

from treadle.actors.base import Effect, Tell, Value
from treadle.actors.session.events import Process
from treadle.actors.session.state import Session
from treadle.actors.turns import Bounds, Closed, TokensUsed, TurnOver, TurnRequest


class Conduct(Effect, frozen=True):
    """Have the agent take a turn, or adopt it. The key names the job, if one must be launched."""

    request: TurnRequest
    bounds: Bounds
    delivered: bool
    conversation: str | None
    process: Process | None
    jobs: tuple[str, ...]


class EndJobs(Effect, frozen=True):
    jobs: tuple[str, ...]


def pending(session: Session) -> list[Effect]:
    turn = session.turn
    if turn is None:
        return []
    track, serial = turn.request.track, turn.request.serial

    def tell(key: str, message: Value) -> Tell:
        return Tell(f"{turn.job}/{key}", f"track/{track}", message)

    if session.doomed:
        return [EndJobs(f"end/{session.doomed[-1]}", session.doomed)]
    if turn.result:
        over = tell("over", TurnOver(serial, turn.result, running=bool(session.jobs)))
        return [over] if session.jobs else [over, tell("closed", Closed(serial))]
    conduct = Conduct(
        turn.job,
        turn.request,
        turn.bounds,
        turn.delivered,
        session.conversation,
        session.process,
        session.jobs,
    )
    if not turn.tokens:
        return [conduct]
    return [conduct, tell(f"tokens/{turn.tokens}", TokensUsed(serial, turn.tokens))]
