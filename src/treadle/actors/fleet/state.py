"""A fleet's state. How each rival fares is in that track's own."""

from treadle.actors.base import Value
from treadle.actors.fleet import events as e
from treadle.actors.track.messages import Start


class Fleet(Value, frozen=True):
    name: str = ""
    rivals: tuple[Start, ...] = ()
    started: tuple[str, ...] = ()
    racing: bool = False
    winner: str | None = None
    stopped: bool = False
    failures: tuple[e.StepFailed, ...] = ()
