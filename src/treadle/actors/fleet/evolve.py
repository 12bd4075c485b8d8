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
        case e.StepPostponed(key, _, until):
            postponed = (*fleet.postponed, key)
            return replace(fleet, postponed=postponed, wait_until=until, waits=fleet.waits + 1)
        case e.StepResumed():
            return replace(fleet, wait_until=None)
        case e.StepFailed(_, _, item):
            failures = (*fleet.failures, event)
            return replace(fleet, failures=failures, postponed=(), items=fleet.items + bool(item))
        case e.FailureSettled(settled, retry):
            found = next(one for one in fleet.failures if one.item and one.item.id == settled)
            others = tuple(one for one in fleet.failures if one is not found)
            given_up = () if retry else (replace(found, item=None),)
            return replace(fleet, failures=(*others, *given_up))
