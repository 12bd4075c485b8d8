"""A fleet's state. How each rival fares is in that track's own."""

from msgspec.structs import replace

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


def evolve(fleet: Fleet, event: e.Event) -> Fleet:
    match event:
        case e.FleetStarted(name, rivals, first_wins):
            return Fleet(name, rivals, racing=first_wins)
        case e.RivalStarted(name):
            return replace(fleet, started=(*fleet.started, name))
        case e.RaceDecided(winner):
            return replace(fleet, racing=False, winner=winner)
        case e.RivalsStopped():
            return replace(fleet, stopped=True)
        case e.StepFailed():
            return replace(fleet, failures=(*fleet.failures, event))
