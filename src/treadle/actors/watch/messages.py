"""What a watch hears from people and from its effects."""

from treadle.actors.inbox import Settle
from treadle.actors.outbox import Notified
from treadle.actors.watch.board import Board, Pull, Text
from treadle.actors.watch.events import Scope
from treadle.actors.watch.progress import Progress
from treadle.actors.watch.terms import Terms
from treadle.engine.actor import Elapsed, Faulted, Value

# From people


class Start(Value, frozen=True):
    terms: Terms
    every: float | None = None
    by: str = ""


class Go(Value, frozen=True):
    by: str = ""


class Idle(Value, frozen=True):
    by: str


class SetInterval(Value, frozen=True):
    seconds: float
    by: str = ""


class SetScope(Value, frozen=True):
    skipped: tuple[Scope, ...]
    by: str = ""


# From effects


class Result(Value, frozen=True):
    key: str


class Scanned(Result, frozen=True):
    board: Board | str
    """Or why there is none."""


class WasRead(Result, frozen=True):
    text: Text


class Launched(Result, frozen=True):
    pass


class Progressed(Result, frozen=True):
    progress: Progress


class Fetched(Result, frozen=True):
    pass


class Published(Result, frozen=True):
    pull: Pull | None
    """None if the branch has nothing that its base lacks."""


class CleanedUp(Result, frozen=True):
    kept: str = ""


Command = Start | Go | Idle | SetInterval | SetScope | Settle
Message = Command | Result | Notified | Elapsed | Faulted
