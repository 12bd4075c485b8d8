"""A fleet: rivals on one task. It starts each once, and may stop the rest when one has won."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from treadle.actors.inbox import Action, Item, ItemKind, Settle, check_choice
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import RequestHalt, Start
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt, Outcome
from treadle.engine.actor import (
    Actor,
    Effect,
    EffectResult,
    Elapsed,
    Faulted,
    Instant,
    Tagged,
    Tell,
    TellAll,
    Timer,
    Told,
    Value,
)
from treadle.errors import Refusal
from treadle.text.shorten import headline

# What has happened in a fleet. Names and fields are a storage format.


class FleetStarted(Tagged, frozen=True):
    """Holds all that each rival starts with, so that any host can start those that remain."""

    name: str
    rivals: tuple[Start, ...]
    first_wins: bool


class RivalStarted(Tagged, frozen=True):
    name: str


class RaceDecided(Tagged, frozen=True):
    winner: str | None
    """None if every rival ended without winning."""


class RivalsStopped(Tagged, frozen=True):
    pass


class StepPostponed(Tagged, frozen=True):
    """The effect that had this key failed, and is tried again after a wait."""

    key: str
    error: str
    until: Instant


class StepResumed(Tagged, frozen=True):
    pass


class StepFailed(Tagged, frozen=True):
    """The fleet goes on without the effect that had this key."""

    key: str
    error: str
    item: Item | None = None
    """What is put in the inbox."""


class FailureSettled(Tagged, frozen=True):
    item: str
    retry: bool
    by: str


Event = (
    FleetStarted
    | RivalStarted
    | RaceDecided
    | RivalsStopped
    | StepPostponed
    | StepResumed
    | StepFailed
    | FailureSettled
)


# A fleet's state. How each rival fares is in that track's own.


class Fleet(Value, frozen=True):
    name: str = ""
    rivals: tuple[Start, ...] = ()
    started: tuple[str, ...] = ()
    racing: bool = False
    winner: str | None = None
    stopped: bool = False
    failures: tuple[StepFailed, ...] = ()
    postponed: tuple[str, ...] = ()
    """A step's key for each of its retries, since it was last given up."""
    wait_until: Instant | None = None

    # These only rise, so that no key or id is used twice.
    waits: int = 0
    items: int = 0

    @property
    def inbox(self) -> tuple[Item, ...]:
        """Once a rival has won, only a failure to stop the others still matters."""
        starts = {start_key(rival) for rival in self.rivals} if self.winner else set()
        return tuple(one.item for one in self.failures if one.item and one.key not in starts)


def start_key(rival: Start) -> str:
    return f"start-{rival.assignment.id}"


# How each event changes a fleet.


def evolve(fleet: Fleet, event: Event) -> Fleet:
    match event:
        case FleetStarted(name, rivals, first_wins):
            return Fleet(name, rivals, racing=first_wins)
        case RivalStarted(name):
            return replace(fleet, started=(*fleet.started, name))
        case RaceDecided(winner):
            return replace(fleet, racing=False, winner=winner)
        case RivalsStopped():
            return replace(fleet, stopped=True)
        case StepPostponed(key, _, until):
            postponed = (*fleet.postponed, key)
            return replace(fleet, postponed=postponed, wait_until=until, waits=fleet.waits + 1)
        case StepResumed():
            return replace(fleet, wait_until=None)
        case StepFailed(_, _, item):
            failures = (*fleet.failures, event)
            return replace(fleet, failures=failures, postponed=(), items=fleet.items + bool(item))
        case FailureSettled(settled, retry):
            found = next(one for one in fleet.failures if one.item and one.item.id == settled)
            others = tuple(one for one in fleet.failures if one is not found)
            given_up = () if retry else (replace(found, item=None),)
            return replace(fleet, failures=(*others, *given_up))


# What a fleet hears from a person and from its effects.


class StartFleet(Value, frozen=True):
    name: str
    rivals: tuple[Start, ...]
    first_wins: bool = False


class WinnerFound(EffectResult, frozen=True):
    winner: str | None


Message = StartFleet | Told | WinnerFound | Elapsed | Faulted | Settle


# How a fleet answers each message.


MIN_SIZE = 2
MAX_SIZE = 16  # Each rival has a whole checkout, and a person has to choose among them.
RETRY_SECONDS = (1, 4)  # Before each retry of a step. The steps after it wait too.

CHOICES = {Action.APPROVE: "try again", Action.REJECT: "go on without it"}


def decide(fleet: Fleet, message: Message, now: Instant) -> list[Event]:
    if isinstance(message, StartFleet):
        return start(fleet, message)
    if isinstance(message, Settle):
        return settle(fleet, message)
    step = next((effect for effect in pending(fleet) if effect.key == message.key), None)
    if step is None:
        return []
    match message:
        case Told():
            return [RivalStarted(step.name) if isinstance(step, StartRival) else RivalsStopped()]
        case WinnerFound(_, winner):
            return [RaceDecided(winner)]
        case Elapsed():
            return [StepResumed()]
        case Faulted(_, error):
            return [retry_or_ask(fleet, step, error, now)]


def retry_or_ask(fleet: Fleet, step: Effect, error: str, now: Instant) -> Event:
    if (retries := fleet.postponed.count(step.key)) < len(RETRY_SECONDS):
        return StepPostponed(step.key, error, now + RETRY_SECONDS[retries])
    summary = f"The fleet {fleet.name} could not {purpose(step)}: {headline(error, 200)}"
    item = Item(f"{fleet.name}.f{fleet.items + 1}", ItemKind.FAULT, summary, error, step.key)
    return StepFailed(step.key, error, item)


def purpose(step: Effect) -> str:
    match step:
        case StartRival(name=name):
            return f"start {name}"
        case StopRivals():
            return "stop the rivals that lost"
    return "wait for a winner"


def settle(fleet: Fleet, command: Settle) -> list[Event]:
    if all(item.id != command.id for item in fleet.inbox):
        return []
    check_choice(command, CHOICES)
    return [FailureSettled(command.id, command.action is Action.APPROVE, command.by)]


def start(fleet: Fleet, command: StartFleet) -> list[Event]:
    if fleet.rivals:
        raise Refusal(f'a fleet named "{fleet.name}" exists already.')
    check_size(len(command.rivals))
    return [FleetStarted(command.name, command.rivals, command.first_wins)]


def check_size(size: int) -> None:
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise Refusal(f"a fleet has {MIN_SIZE} to {MAX_SIZE} rivals, and not {size}.")


def wins(rival: Track) -> bool:
    """Only a finished change is reason to stop the others, and with checks, a verified one."""
    end = rival.conclusion
    if end is None or end.outcome is not Outcome.COMPLETE:
        return False
    return rival.work.changed and (end.verified or not rival.settings.checks)


# What ought to be happening for a fleet: one step at a time, so rivals queue in their order.


class StartRival(TellAll, frozen=True):
    name: str


class AwaitWinner(Effect, frozen=True):
    """Wait until one of these wins, or all have ended."""

    rivals: tuple[str, ...]


class StopRivals(TellAll, frozen=True):
    pass


def pending(fleet: Fleet) -> list[Effect]:
    if fleet.wait_until is not None:
        return [Timer(f"wait-{fleet.waits}", fleet.wait_until)]
    return list(islice(steps_left(fleet), 1))


def is_starting(fleet: Fleet) -> bool:
    return any(isinstance(step, StartRival) for step in steps_left(fleet))


def steps_left(fleet: Fleet) -> Iterator[Effect]:
    failed = {failure.key for failure in fleet.failures}
    return (step for step in steps(fleet) if step.key not in failed)


def steps(fleet: Fleet) -> Iterator[Effect]:
    for start in fleet.rivals:
        key, name = start_key(start), start.assignment.name
        if name not in fleet.started:
            yield StartRival(key, (Tell(key, TRACK.stream(name), start),), name)
    if fleet.racing:
        yield AwaitWinner("race", fleet.started)
    if fleet.winner and not fleet.stopped:
        key, stop = f"won-by-{fleet.winner}", RequestHalt(Halt.STOP_NOW)
        losers = (name for name in fleet.started if name != fleet.winner)
        yield StopRivals(key, tuple(Tell(key, TRACK.stream(name), stop) for name in losers))


FLEET = Actor("fleet", Event, Fleet(), decide, evolve, pending)
