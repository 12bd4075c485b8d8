"""What ought to be happening for a track. Its turns and checks come one after another."""

from treadle.actors.base import Effect, Supervise, Tell, Timer
from treadle.actors.track import prompts, rounds
from treadle.actors.track.settings import Check
from treadle.actors.track.state import Checking, Ended, Keeping, Track, Waiting, Working
from treadle.actors.track.values import Halt
from treadle.actors.turns import Bounds, Close, TakeTurn, TurnRequest
from treadle.text.excerpts import headline


class InWorkspace(Effect, frozen=True):
    litter: tuple[str, ...]


class TakeSnapshot(InWorkspace, frozen=True):
    pass


class Sweep(InWorkspace, frozen=True):
    """Find what the checks left behind."""


class Keep(InWorkspace, frozen=True):
    ref: str
    tree: str
    commit_message: str | None


class RunCheck(Effect, frozen=True):
    """Run a check as the job named by the key, or adopt that job."""

    folder: str
    check: Check
    attempt: int
    timeout: float
    seconds_left: float
    interrupt: bool


def pending(track: Track) -> list[Effect]:
    """A fault holds everything but the closing of the agent, unless that is what failed."""
    if isinstance(track.phase, Ended):
        return []
    if track.fault and reaches_agent(track, track.fault.effect):
        return []
    session = track.session_stream
    supervise = [Supervise(session, session)] if track.session.running else []
    if track.session.running and not needs_agent(track):
        serial = track.session.serial
        return [*supervise, Tell(f"turn-{serial}/close", session, Close(serial))]
    if track.fault:
        return []
    match track.phase:
        case Working() as working:
            key = f"turn-{track.serial}/take/{track.revision}"
            return [*supervise, Tell(key, session, take_turn(track, working))]
        case Checking() as checking:
            return [*supervise, check(track, checking)]
        case Keeping() as keeping:
            return [keep(track, keeping)]
        case Waiting(until=until):
            return [*supervise, Timer(f"wait-{track.serial}", until)]
    return []


def needs_agent(track: Track) -> bool:
    """An agent stays up only while the next thing that it hears is likely to come soon."""
    return isinstance(track.phase, Working) or not (track.session.retired or track.session.closing)


def reaches_agent(track: Track, key: str) -> bool:
    """Whether the effect with this key supervises the session, or tells it something."""
    return key == track.session_stream or key.startswith("turn-")


def take_turn(track: Track, working: Working) -> TakeTurn:
    request = TurnRequest(
        track.name,
        track.assignment.id,
        track.serial,
        track.iteration,
        track.spent.turns,
        working.agent,
        track.assignment.folder,
        prompts.compose(track, working.prompt),
    )
    interrupt = track.halt is Halt.STOP_NOW or track.out_of_tokens
    return TakeTurn(request, Bounds(track.revision, track.seconds_left, interrupt))


def check(track: Track, checking: Checking) -> Effect:
    if checking.tree is None:
        return TakeSnapshot(f"snapshot-{track.serial}", track.litter)
    upcoming = rounds.next_check(track, checking)
    if upcoming is None:
        return Sweep(f"sweep-{track.serial}", track.litter)
    check, attempt = upcoming
    return RunCheck(
        f"check-{track.serial}-{checking.checks.index(check) + 1}-{attempt}",
        track.assignment.folder,
        check,
        attempt,
        track.settings.check_timeout,
        track.seconds_left,
        interrupt=track.halt is Halt.STOP_NOW,
    )


def keep(track: Track, keeping: Keeping) -> Keep:
    run = f"run-{track.run}/" if track.run > 1 else ""
    leaf = f"iteration-{track.iteration}" if keeping.claim else "start"
    commit = keeping.claim and track.settings.auto_commit
    return Keep(
        f"keep-{track.serial}",
        track.litter,
        f"refs/treadle/{track.name}/{run}{leaf}",
        keeping.tree,
        f"{headline(track.assignment.task, 56)} (iteration {track.iteration})" if commit else None,
    )
