"""How a fleet answers each message."""

from treadle.actors.base import Faulted, Instant
from treadle.actors.fleet import events as e
from treadle.actors.fleet import messages as m
from treadle.actors.fleet.pending import pending
from treadle.actors.fleet.state import Fleet
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome
from treadle.errors import Refusal

MIN_SIZE = 2
MAX_SIZE = 16  # Each rival has a whole checkout, and a person has to choose among them.


def decide(fleet: Fleet, message: m.Message, _: Instant) -> list[e.Event]:
    if isinstance(message, m.StartFleet):
        return start(fleet, message)
    if all(effect.key != message.key for effect in pending(fleet)):
        return []
    match message:
        case m.Started(_, name):
            return [e.RivalStarted(name)]
        case m.Decided(_, winner):
            return [e.RaceDecided(winner)]
        case m.Stopped():
            return [e.RivalsStopped()]
        case Faulted(key, error):
            return [e.StepFailed(key, error)]


def start(fleet: Fleet, command: m.StartFleet) -> list[e.Event]:
    if fleet.rivals:
        raise Refusal(f'a fleet named "{fleet.name}" exists already.')
    check_size(len(command.rivals))
    return [e.FleetStarted(command.name, command.rivals, command.first_wins)]


def check_size(size: int) -> None:
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise Refusal(f"a fleet has {MIN_SIZE} to {MAX_SIZE} rivals, and not {size}.")


def wins(rival: Track) -> bool:
    """Where there are checks, only a verified pass is reason enough to stop the others."""
    end = rival.conclusion
    if end is None or end.outcome is not Outcome.COMPLETE:
        return False
    return end.verified or not rival.settings.checks
