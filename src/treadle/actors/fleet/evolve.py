"""How each event changes a fleet."""

from msgspec.structs import replace

from treadle.actors.fleet import events as e
from treadle.actors.fleet.state import Fleet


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
