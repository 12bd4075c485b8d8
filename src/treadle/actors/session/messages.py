"""What a session hears from its effects. Its track's messages are in `actors.turns`."""

from treadle.actors.agent import Activity
from treadle.actors.base import Faulted, Value
from treadle.actors.session.events import TurnFinished
from treadle.actors.turns import Close, Listen, Permission, Stirred, TakeTurn


class Progress(Value, frozen=True):
    """The whole of a turn so far, so that a host that adopts it can simply say it all again."""

    serial: int
    delivered: bool = False
    activity: tuple[Activity, ...] = ()
    tokens: int = 0
    cost: float = 0
    asking: Permission | None = None
    """The oldest request that waits for a person."""
    reminded: int = 0
    """The percentage of the latest reminder sent."""


class Conducted(Value, frozen=True):
    progress: Progress
    finish: TurnFinished


class JobsEnded(Value, frozen=True):
    jobs: tuple[str, ...]


Message = TakeTurn | Close | Listen | Stirred | Progress | Conducted | JobsEnded | Faulted
