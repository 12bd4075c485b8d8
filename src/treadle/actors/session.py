"""A session is one conversation with an agent. It conducts the turns that its track asks for."""

from collections.abc import Iterator
from typing import assert_never

from msgspec import field
from msgspec.structs import replace

from treadle.actors.agent import UNUSED, Activity, Meter
from treadle.actors.quota import QUOTA, LimitMet
from treadle.actors.turns import (
    BackgroundResult,
    Close,
    Closed,
    Ending,
    Listen,
    Permission,
    PermissionWanted,
    PromptDelivery,
    TakeTurn,
    TurnControls,
    TurnOver,
    TurnRequest,
    TurnResult,
    Used,
)
from treadle.engine.actor import Actor, Effect, Faulted, Instant, Tagged, Tell, Value
from treadle.errors import Refusal

# A session's events. Their names and fields are a storage format.


class Process(Value, frozen=True):
    """An agent that stays up between turns, and how much of its output has been read."""

    job: str
    offset: int


class PromptIssued(Tagged, frozen=True):
    request: TurnRequest
    controls: TurnControls = field(name="bounds")


class ControlsChanged(Tagged, frozen=True, tag="BoundsChanged"):
    controls: TurnControls = field(name="bounds")


class PromptDelivered(Tagged, frozen=True):
    pass


class AgentActed(Tagged, frozen=True):
    activity: tuple[Activity, ...]
    tokens: int = 0
    cost: float = 0


class PermissionRequested(Tagged, frozen=True):
    request: Permission


class ReminderSent(Tagged, frozen=True):
    percent: int


class ListeningStarted(Tagged, frozen=True):
    pass


class BackgroundFinished(Tagged, frozen=True):
    agent_began_turn: bool = field(name="speaking")


class TurnFinished(Tagged, frozen=True):
    result: TurnResult
    conversation: str | None = None
    process: Process | None = None
    jobs: tuple[str, ...] = ()
    """The session's jobs that still have processes."""
    meter: Meter | None = None


class CloseRequested(Tagged, frozen=True):
    pass


class SessionClosed(Tagged, frozen=True):
    pass


Event = (
    PromptIssued
    | ControlsChanged
    | PromptDelivered
    | AgentActed
    | PermissionRequested
    | ReminderSent
    | TurnFinished
    | ListeningStarted
    | BackgroundFinished
    | CloseRequested
    | SessionClosed
)


# A session's state.


class Turn(Value, frozen=True):
    request: TurnRequest
    controls: TurnControls
    delivered: bool = False
    activities: int = 0
    tokens: int = 0
    cost: float = 0
    reminded: int = 0
    """The latest reminder that was sent before this turn."""
    asking: Permission | None = None
    result: TurnResult | None = None
    listening: bool = False
    background_result: BackgroundFinished | None = None

    @property
    def job(self) -> str:
        """The job that this turn launches, unless it finds the agent still up."""
        return f"turn-{self.request.step_id}"


class Session(Value, frozen=True):
    turn: Turn | None = None
    conversation: str | None = None
    process: Process | None = None
    jobs: tuple[str, ...] = ()
    jobs_to_kill: tuple[str, ...] = ()
    """Jobs that must be gone before anything else happens."""
    reminded: int = 0
    meter: Meter = UNUSED


# How each event changes a session.


def evolve(session: Session, event: Event) -> Session:
    if isinstance(event, PromptIssued):
        return replace(session, turn=Turn(event.request, event.controls, reminded=session.reminded))
    turn = session.turn
    assert turn is not None
    match event:
        case ControlsChanged(controls):
            return replace(session, turn=replace(turn, controls=controls))
        case PromptDelivered():
            return replace(session, turn=replace(turn, delivered=True))
        case AgentActed(activity, tokens, cost):
            count = turn.activities + len(activity)
            return replace(session, turn=replace(turn, activities=count, tokens=tokens, cost=cost))
        case PermissionRequested(request):
            return replace(session, turn=replace(turn, asking=request))
        case ReminderSent(percent):
            return replace(session, reminded=percent)
        case ListeningStarted():
            return replace(session, turn=replace(turn, listening=True))
        case BackgroundFinished():
            return replace(session, turn=replace(turn, listening=False, background_result=event))
        case TurnFinished(result, conversation, process, jobs, meter):
            conversation = conversation or session.conversation
            turn, meter = replace(turn, result=result), meter or session.meter
            return Session(turn, conversation, process, jobs, (), session.reminded, meter)
        case CloseRequested():
            return replace(session, process=None, jobs=(), jobs_to_kill=session.jobs)
        case SessionClosed():
            return replace(session, jobs_to_kill=())
        case _:
            assert_never(event)


# What a session hears from its effects. Its track's messages are in `actors.turns`.


class Progress(Value, frozen=True):
    """The whole of a turn so far, so that a host that adopts it can simply say it all again."""

    step_id: int
    delivered: bool = False
    activity: tuple[Activity, ...] = ()
    tokens: int = 0
    cost: float = 0
    asking: Permission | None = None
    """The oldest request that waits for a person."""
    reminded: int = 0
    """The percentage of the latest reminder sent."""


class TurnRan(Value, frozen=True):
    progress: Progress
    finish: TurnFinished


class JobsEnded(Value, frozen=True):
    jobs: tuple[str, ...]


Message = TakeTurn | Close | Listen | BackgroundResult | Progress | TurnRan | JobsEnded | Faulted


# A session's decisions. A message about any turn but the latest changes nothing.


def decide(session: Session, message: Message, now: Instant) -> list[Event]:
    turn = session.turn
    step_id = turn.request.step_id if turn else 0
    in_flight = turn if turn and not turn.result else None
    match message:
        case TakeTurn(request, controls) if request.step_id > step_id:
            return [PromptIssued(request, controls)]
        case TakeTurn(request, controls) if in_flight and request.step_id == step_id:
            return (
                [ControlsChanged(controls)] if controls.version > in_flight.controls.version else []
            )
        case Progress() if in_flight and message.step_id == step_id:
            return progress_events(session, in_flight, message)
        case TurnRan(progress, finish) if in_flight and progress.step_id == step_id:
            return [*progress_events(session, in_flight, progress), finish]
        case Close() if message.step_id == step_id and session.jobs and not in_flight:
            return [CloseRequested()]
        case Listen() if (
            turn and turn.result and message.step_id == step_id and not turn.background_result
        ):
            return [] if turn.listening else [ListeningStarted()]
        case BackgroundResult() if turn and turn.listening and message.step_id == step_id:
            return [BackgroundFinished(message.agent_began_turn)]
        case JobsEnded(jobs) if jobs == session.jobs_to_kill:
            return [SessionClosed()]
        case Faulted(key) if all(effect.key != key for effect in pending(session)):
            return []
        case Faulted(_, error, is_disk_error=True) if (
            in_flight and not in_flight.controls.interrupt
        ):
            raise Refusal(error)  # The agent is not to blame, so its turn is adopted afterwards.
        case Faulted(_, error) if in_flight and not session.jobs_to_kill:
            result = TurnResult(
                Ending.FATAL, PromptDelivery.UNKNOWN, error, tokens=in_flight.tokens
            )
            return [TurnFinished(result, jobs=(*session.jobs, in_flight.job))]
        case Faulted(_, error):
            raise Refusal(error)  # It becomes the track's fault, which can ask a person.
    return []


def progress_events(session: Session, turn: Turn, progress: Progress) -> list[Event]:
    """What is not yet on the record."""
    events: list[Event] = []
    if progress.delivered and not turn.delivered:
        events.append(PromptDelivered())
    activity = progress.activity[turn.activities :]
    tokens, cost = max(progress.tokens, turn.tokens), max(progress.cost, turn.cost)
    if activity or (tokens, cost) != (turn.tokens, turn.cost):
        events.append(AgentActed(activity, tokens, cost))
    if progress.asking and progress.asking != turn.asking:
        events.append(PermissionRequested(progress.asking))
    if progress.reminded > session.reminded:
        events.append(ReminderSent(progress.reminded))
    return events


# What ought to be happening for a session.


class RunTurn(Effect, frozen=True):
    """Have the agent take a turn, or adopt it. The key names the job, if one must be launched."""

    request: TurnRequest
    controls: TurnControls
    delivered: bool
    conversation: str | None
    process: Process | None
    jobs: tuple[str, ...]
    reminded: int = 0
    meter: Meter = UNUSED


class AwaitBackground(Effect, frozen=True):
    """Answer with `BackgroundResult` once what a finished turn left running has given a result."""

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
    if session.jobs_to_kill:
        return [EndJobs(f"end/{session.jobs_to_kill[-1]}", session.jobs_to_kill)]
    return list(after(session, turn) if turn.result else during(session, turn))


def during(session: Session, turn: Turn) -> Iterator[Effect]:
    step_id, kept = turn.request.step_id, (session.conversation, session.process, session.jobs)
    yield RunTurn(
        turn.job, turn.request, turn.controls, turn.delivered, *kept, turn.reminded, session.meter
    )
    if turn.tokens or turn.cost:
        yield tell(turn, f"used/{turn.tokens}/{turn.cost}", Used(step_id, turn.tokens, turn.cost))
    if turn.asking:
        yield tell(turn, f"asks/{turn.asking.id}", PermissionWanted(step_id, turn.asking))


def after(session: Session, turn: Turn) -> Iterator[Effect]:
    request, result = turn.request, turn.result
    assert result is not None
    if result.quota_reset:
        limit = LimitMet(result.quota_reset, result.text)
        yield Tell(f"{request.track_id}/{turn.job}", QUOTA.stream(request.account), limit)
    over = TurnOver(request.step_id, result, bool(session.jobs), session.conversation)
    yield tell(turn, "over", over)
    if not session.jobs:
        yield tell(turn, "closed", Closed(request.step_id))
    elif turn.background_result:
        yield tell(
            turn,
            "stirred",
            BackgroundResult(request.step_id, turn.background_result.agent_began_turn),
        )
    elif turn.listening:
        kept = session.conversation, session.process, session.jobs
        yield AwaitBackground(f"{turn.job}/background", request, *kept)


def tell(turn: Turn, key: str, message: Value) -> Tell:
    return Tell(f"{turn.job}/{key}", f"track/{turn.request.track}", message)


SESSION = Actor("session", Event, Session(), decide, evolve, pending, saved_state_type=Session)
