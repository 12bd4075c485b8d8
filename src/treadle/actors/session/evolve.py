"""How each event changes a session."""

from typing import assert_never

from msgspec.structs import replace

from treadle.actors.session import events as e
from treadle.actors.session.state import Session, Turn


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
