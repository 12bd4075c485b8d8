"""A session's decisions. A message about any turn but the latest changes nothing."""

from treadle.actors.base import Faulted, Instant
from treadle.actors.session import events as e
from treadle.actors.session.messages import Conducted, JobsEnded, Message, Progress
from treadle.actors.session.pending import pending
from treadle.actors.session.state import Session, Turn
from treadle.actors.turns import Close, Delivery, Ending, Listen, Stirred, TakeTurn, TurnResult
from treadle.errors import Refusal


def decide(session: Session, message: Message, now: Instant) -> list[e.Event]:
    turn = session.turn
    serial = turn.request.serial if turn else 0
    in_flight = turn if turn and not turn.result else None
    match message:
        case TakeTurn(request, bounds) if request.serial > serial:
            return [e.PromptIssued(request, bounds)]
        case TakeTurn(request, bounds) if in_flight and request.serial == serial:
            return [e.BoundsChanged(bounds)] if bounds.revision > in_flight.bounds.revision else []
        case Progress() if in_flight and message.serial == serial:
            return news(session, in_flight, message)
        case Conducted(progress, finish) if in_flight and progress.serial == serial:
            return [*news(session, in_flight, progress), finish]
        case Close() if message.serial == serial and session.jobs and not in_flight:
            return [e.CloseRequested()]
        case Listen() if turn and turn.result and message.serial == serial and not turn.stirred:
            return [] if turn.listening else [e.ListeningStarted()]
        case Stirred() if turn and turn.listening and message.serial == serial:
            return [e.BackgroundFinished(message.speaking)]
        case JobsEnded(jobs) if jobs == session.doomed:
            return [e.SessionClosed()]
        case Faulted(key) if all(effect.key != key for effect in pending(session)):
            return []
        case Faulted(_, error, of_disk=True) if in_flight and not in_flight.bounds.interrupt:
            raise Refusal(error)  # The agent is not to blame, so its turn is adopted afterwards.
        case Faulted(_, error) if in_flight and not session.doomed:
            result = TurnResult(Ending.FATAL, Delivery.UNKNOWN, error, tokens=in_flight.tokens)
            return [e.TurnFinished(result, jobs=(*session.jobs, in_flight.job))]
        case Faulted(_, error):
            raise Refusal(error)  # It becomes the track's fault, which can ask a person.
    return []


def news(session: Session, turn: Turn, progress: Progress) -> list[e.Event]:
    """What is not yet on the record."""
    events: list[e.Event] = []
    if progress.delivered and not turn.delivered:
        events.append(e.PromptDelivered())
    activity = progress.activity[turn.activities :]
    tokens, cost = max(progress.tokens, turn.tokens), max(progress.cost, turn.cost)
    if activity or (tokens, cost) != (turn.tokens, turn.cost):
        events.append(e.AgentActed(activity, tokens, cost))
    if progress.asking and progress.asking != turn.asking:
        events.append(e.PermissionRequested(progress.asking))
    if progress.reminded > session.reminded:
        events.append(e.ReminderSent(progress.reminded))
    return events
