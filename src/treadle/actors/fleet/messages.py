"""What a fleet hears from a person and from its effects."""

from treadle.actors.base import Elapsed, Faulted, Value
from treadle.actors.inbox import Settle
from treadle.actors.track.messages import Result, Start


class StartFleet(Value, frozen=True):
    name: str
    rivals: tuple[Start, ...]
    first_wins: bool = False


class Started(Result, frozen=True):
    name: str


class Decided(Result, frozen=True):
    winner: str | None


class Stopped(Result, frozen=True):
    pass


Message = StartFleet | Started | Decided | Stopped | Elapsed | Faulted | Settle
