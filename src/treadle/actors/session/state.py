"""A session's state, and how each event changes it."""

from typing import assert_never

from msgspec.structs import replace

from treadle.actors.agent import UNUSED, Meter
from treadle.actors.base import Value
from treadle.actors.session import events as e
from treadle.actors.turns import Bounds, Permission, TurnRequest, TurnResult


class Turn(Value, frozen=True):
    request: TurnRequest
    bounds: Bounds
    delivered: bool = False
    activities: int = 0
    tokens: int = 0
    cost: float = 0
    reminded: int = 0
    """The latest reminder that was sent before this turn."""
    asking: Permission | None = None
    result: TurnResult | None = None
    listening: bool = False
    stirred: e.BackgroundFinished | None = None

    @property
    def job(self) -> str:
        """The job that this turn launches, unless it finds the agent still up."""
        return f"turn-{self.request.serial}"


class Session(Value, frozen=True):
    turn: Turn | None = None
    conversation: str | None = None
    process: e.Process | None = None
    jobs: tuple[str, ...] = ()
    doomed: tuple[str, ...] = ()
    """Jobs that must be gone before anything else happens."""
    reminded: int = 0
    meter: Meter = UNUSED


def evolve(session: Session, event: e.Event) -> Session:
    if isinstance(event, e.PromptIssued):
        return replace(session, turn=Turn(event.request, event.bounds, reminded=session.reminded))
    turn = session.turn
    assert turn is not None
    match event:
        case e.BoundsChanged(bounds):
            return replace(session, turn=replace(turn, bounds=bounds))
        case e.PromptDelivered():
            return replace(session, turn=replace(turn, delivered=True))
        case e.AgentActed(activity, tokens, cost):
            count = turn.activities + len(activity)
            return replace(session, turn=replace(turn, activities=count, tokens=tokens, cost=cost))
        case e.PermissionRequested(request):
            return replace(session, turn=replace(turn, asking=request))
        case e.ReminderSent(percent):
            return replace(session, reminded=percent)
        case e.ListeningStarted():
            return replace(session, turn=replace(turn, listening=True))
        case e.BackgroundFinished():
            return replace(session, turn=replace(turn, listening=False, stirred=event))
        case e.TurnFinished(result, conversation, process, jobs, meter):
            conversation = conversation or session.conversation
            turn, meter = replace(turn, result=result), meter or session.meter
            return Session(turn, conversation, process, jobs, (), session.reminded, meter)
        case e.CloseRequested():
            return replace(session, process=None, jobs=(), doomed=session.jobs)
        case e.SessionClosed():
            return replace(session, doomed=())
        case _:
            assert_never(event)
