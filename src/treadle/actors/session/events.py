"""A session's events. Their names and fields are a storage format."""

from treadle.actors.agent import Activity, Meter
from treadle.actors.base import Tagged, Value
from treadle.actors.turns import Bounds, Permission, TurnRequest, TurnResult


class Process(Value, frozen=True):
    """An agent that stays up between turns, and how much of its output has been read."""

    job: str
    offset: int


class PromptIssued(Tagged, frozen=True):
    request: TurnRequest
    bounds: Bounds


class BoundsChanged(Tagged, frozen=True):
    bounds: Bounds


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
    speaking: bool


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
    | BoundsChanged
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
