"""A session's state."""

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
