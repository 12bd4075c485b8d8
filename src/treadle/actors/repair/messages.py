"""What a repair hears from its effects. Its track's messages are in `actors.errands`."""

from treadle.actors.base import Faulted, Value
from treadle.actors.ci import Sighted, Sighting
from treadle.actors.errands import Answered, CallOff, Trigger


class Result(Value, frozen=True):
    key: str


class Reran(Result, frozen=True):
    begun: bool
    """False if these failures cannot be run again."""


class Gathered(Result, frozen=True):
    evidence: str


class Confirmed(Result, frozen=True):
    """How things stood just now. Unless the failure stood with no obstacle, nothing was done."""

    sighting: Sighting
    obstacle: str = ""


class Vetted(Result, frozen=True):
    commit: str
    diff: str
    workflows: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    """The files that judge the work and were changed, and likewise the workflow files."""
    unwatched: tuple[str, ...] = ()
    """Changed tests that no local check runs."""


class Pushed(Result, frozen=True):
    pass


class Shelved(Result, frozen=True):
    ref: str | None


Message = Trigger | Answered | CallOff | Sighted | Result | Faulted
