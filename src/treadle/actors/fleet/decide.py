"""How a fleet answers each message."""

from treadle.actors.base import Effect, Elapsed, Faulted, Instant
from treadle.actors.fleet import events as e
from treadle.actors.fleet import messages as m
from treadle.actors.fleet.pending import StartRival, StopRivals, pending
from treadle.actors.fleet.state import Fleet
from treadle.actors.inbox import Action, Item, ItemKind, Settle
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome
from treadle.errors import Refusal
from treadle.text.excerpts import headline

MIN_SIZE = 2
MAX_SIZE = 16  # Each rival has a whole checkout, and a person has to choose among them.
RETRY_SECONDS = (1, 4)  # Before each retry of a step. The steps after it wait too.

CHOICES = {Action.APPROVE: "try again", Action.REJECT: "go on without it"}


def decide(fleet: Fleet, message: m.Message, now: Instant) -> list[e.Event]:
    if isinstance(message, m.StartFleet):
        return start(fleet, message)
    if isinstance(message, Settle):
        return settle(fleet, message)
    step = next((effect for effect in pending(fleet) if effect.key == message.key), None)
    if step is None:
        return []
    match message:
        case m.Started(_, name):
            return [e.RivalStarted(name)]
        case m.Decided(_, winner):
            return [e.RaceDecided(winner)]
        case m.Stopped():
            return [e.RivalsStopped()]
        case Elapsed():
            return [e.StepResumed()]
        case Faulted(_, error):
            return [retry_or_ask(fleet, step, error, now)]


def retry_or_ask(fleet: Fleet, step: Effect, error: str, now: Instant) -> e.Event:
    if (retries := fleet.postponed.count(step.key)) < len(RETRY_SECONDS):
        return e.StepPostponed(step.key, error, now + RETRY_SECONDS[retries])
    summary = f"The fleet {fleet.name} could not {purpose(step)}: {headline(error, 200)}"
    item = Item(f"{fleet.name}.f{fleet.items + 1}", ItemKind.FAULT, summary, error, step.key)
    return e.StepFailed(step.key, error, item)


def purpose(step: Effect) -> str:
    match step:
        case StartRival(_, start):
            return f"start {start.assignment.name}"
        case StopRivals():
            return "stop the rivals that lost"
    return "wait for a winner"


def settle(fleet: Fleet, command: Settle) -> list[e.Event]:
    if all(item.id != command.id for item in fleet.inbox):
        return []
    if command.action not in CHOICES:
        choices = "; ".join(f"{name} to {does}" for name, does in CHOICES.items())
        raise Refusal(f"{command.id} cannot be settled with {command.action}. Use {choices}.")
    return [e.FailureSettled(command.id, command.action is Action.APPROVE, command.by)]


def start(fleet: Fleet, command: m.StartFleet) -> list[e.Event]:
    if fleet.rivals:
        raise Refusal(f'a fleet named "{fleet.name}" exists already.')
    check_size(len(command.rivals))
    return [e.FleetStarted(command.name, command.rivals, command.first_wins)]


def check_size(size: int) -> None:
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise Refusal(f"a fleet has {MIN_SIZE} to {MAX_SIZE} rivals, and not {size}.")


def wins(rival: Track) -> bool:
    """Only a finished change is reason to stop the others, and with checks, a verified one."""
    end = rival.conclusion
    if end is None or end.outcome is not Outcome.COMPLETE:
        return False
    return rival.changed and (end.verified or not rival.settings.checks)
