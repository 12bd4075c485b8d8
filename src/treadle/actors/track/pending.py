"""What ought to be happening for a track. Its turns and checks come one after another."""

from treadle.actors.agent import UNCONFINED, Agent, Containment
from treadle.actors.base import Effect, Idle, Instant, Supervise, Tell, Timer
from treadle.actors.checks import Check, Command, Reports
from treadle.actors.track import prompts, repairs, rounds
from treadle.actors.track.state import (
    Checking,
    Ended,
    Keeping,
    Preparing,
    Queued,
    Shelving,
    Track,
    Waiting,
    Working,
)
from treadle.actors.track.values import Checkpoint, Chore, Halt, Purpose
from treadle.actors.turns import Bounds, Close, Listen, TakeTurn, TurnRequest
from treadle.text.excerpts import headline


class InWorkspace(Effect, frozen=True):
    litter: tuple[str, ...]


class AwaitSlot(Idle, frozen=True):
    since: Instant


class Prepare(InWorkspace, frozen=True):
    """Make the track's worktree unless it stands ready: copy files in, and run its set-up."""

    copy: tuple[str, ...]
    setup: "RunCheck | None"
    checkpoint: Checkpoint | None = None
    """What a claimed track's worktree is made from."""


class TakeSnapshot(InWorkspace, frozen=True):
    """Record the tree. Also read the plan, and compare protected files with those of `origin`."""

    origin: str | None
    protect: tuple[str, ...]
    progress_size: int
    message: str | None = None
    """If there is one, the work is committed first, and a failure to is let pass."""


class Sweep(InWorkspace, frozen=True):
    """Find what the checks left behind."""


class Swap(InWorkspace, frozen=True):
    """If files that judge the work differ from `origin`'s, keep `tree` at `ref` and revert them."""

    origin: str
    tree: str
    ref: str
    commands: tuple[str, ...]
    guard: tuple[str, ...]
    allow: tuple[str, ...]


class Restore(InWorkspace, frozen=True):
    """Undo the swap that had this key, and find what the checks left behind."""

    swap: str


class Keep(InWorkspace, frozen=True):
    ref: str
    tree: str
    commit_message: str | None
    push: bool = False
    origin: str | None = None


class DoChore(Effect, frozen=True):
    chore: Chore
    checkpoint: Checkpoint | None
    origin: str | None


class SetAside(InWorkspace, frozen=True):
    """Keep the tree as it is at `ref`, then put the work tree back to `base`."""

    ref: str
    base: str


class RunCheck(Effect, frozen=True):
    """Run a check as the job named by the key, or adopt that job."""

    litter: tuple[str, ...]
    check: Check
    attempt: int
    timeout: float
    seconds_left: float
    interrupt: bool
    agent: Agent
    iteration: int
    turn: int
    origin: str | None
    """With the three before it, for a judge."""
    tree: str
    reports: tuple[str, ...]
    opener: str
    """The round's first check. With the two before it, for telling a report's age."""
    containment: Containment = UNCONFINED
    guarding: bool = False


def pending(track: Track) -> list[Effect]:
    repairing = () if track.fault else repairs.effects(track)
    return [*(of_chore(track) or of_loop(track)), *repairing, *track.outbox.effects()]


def of_chore(track: Track) -> list[Effect]:
    if track.chore is None:
        return []
    return [DoChore(chore_key(track), track.chore, track.checkpoint, track.origin)]


def chore_key(track: Track) -> str:
    return f"chore-{track.chores}"


def of_loop(track: Track) -> list[Effect]:
    """A fault holds everything but the closing of the agent, unless that is what failed."""
    if isinstance(track.phase, Ended):
        return []
    if track.fault and reaches_agent(track, track.fault.subject):
        return []
    session = track.session_stream
    supervise = [Supervise(session, session)] if track.session.running else []
    if track.session.running and not needs_agent(track):
        serial = track.session.serial
        return [*supervise, Tell(f"turn-{serial}/close", session, Close(serial))]
    if track.fault:
        return []
    match track.phase:
        case Queued(since):
            return [AwaitSlot(f"slot-{track.serial}", since)]
        case Preparing():
            return [prepare(track)]
        case Working() as working:
            key = f"turn-{track.serial}/take/{track.revision}"
            return [*supervise, Tell(key, session, take_turn(track, working))]
        case Checking() as checking:
            return [*supervise, check(track, checking)]
        case Keeping() as keeping:
            return [keep(track, keeping)]
        case Shelving() if track.baseline:
            leaf = f"blocked-{track.iteration}"
            return [
                SetAside(
                    f"aside-{track.serial}", track.litter, ref(track, leaf), track.baseline.tree
                )
            ]
        case Waiting(reason, _, until):
            timer = Timer(f"wait-{track.serial}", until, by_calendar=reason == "usage_limit")
            listen = Tell(f"turn-{track.serial}/listen", session, Listen(track.serial))
            return [*supervise, timer, *([listen] if supervise and reason == "background" else [])]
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
        track.turn_number,
        working.agent,
        track.assignment.folder,
        prompts.compose(track, working.prompt),
        track.settings.silence_timeout,
        track.settings.limit_patterns,
        track.granted,
        prompts.REMINDERS if track.settings.loop == "ralph" and not working.agent.command else (),
        underway=working.prompt.kind == "background",
        containment=repairs.containment(track),
        machine=track.assignment.machine,
    )
    interrupt = track.halt is Halt.STOP_NOW or track.out_of_tokens or track.out_of_money
    return TakeTurn(request, Bounds(track.revision, track.seconds_left, interrupt, working.answers))


def prepare(track: Track) -> Prepare:
    """The set-up command runs as a check does, but takes nothing from the track's time."""
    key, settings = f"setup-{track.serial}", track.settings
    if settings.setup is None:
        return Prepare(key, track.litter, settings.copy, None, track.checkpoint)
    setup = RunCheck(
        key,
        track.litter,
        Check(settings.setup, Command(settings.setup)),
        attempt=1,
        timeout=settings.check_timeout,
        seconds_left=settings.check_timeout,
        interrupt=track.halt is Halt.STOP_NOW,
        agent=settings.chosen_agent,
        iteration=track.iteration,
        turn=track.spent.turns,
        origin=track.origin,
        tree=track.tree,
        reports=(),
        opener=key,
        containment=settings.containment,
    )
    return Prepare(key, track.litter, settings.copy, setup, track.checkpoint)


def check(track: Track, checking: Checking) -> Effect:
    guarding = checking.purpose is Purpose.GUARD
    if not checking.opened:
        return swap(track, checking) if guarding else snapshot(track)
    upcoming = rounds.next_check(track, checking)
    if upcoming is None and guarding:
        return Restore(f"restore-{track.serial}", track.litter, f"swap-{track.serial}")
    if upcoming is None:
        return Sweep(f"sweep-{track.serial}", track.litter)
    check, attempt = upcoming
    first = next(iter(rounds.due(track, checking)))
    sources = [each.source for each in checking.checks if isinstance(each.source, Reports)]
    return RunCheck(
        check_key(track, checking, check, attempt),
        track.litter,
        check,
        attempt,
        track.settings.check_timeout,
        track.seconds_left,
        interrupt=track.halt is Halt.STOP_NOW,
        agent=checking.settings.chosen_agent,
        iteration=track.iteration,
        turn=track.spent.turns,
        origin=track.origin,
        tree=track.tree,
        reports=tuple(glob for source in sources for glob in source.files),
        opener=check_key(track, checking, first, 1),
        containment=track.settings.containment,
        guarding=guarding,
    )


def check_key(track: Track, checking: Checking, check: Check, attempt: int) -> str:
    return f"check-{track.serial}-{checking.checks.index(check) + 1}-{attempt}"


def snapshot(track: Track) -> TakeSnapshot:
    trail = track.agreed_standing.trail if track.agreed_standing else None
    return TakeSnapshot(
        f"snapshot-{track.serial}",
        track.litter,
        track.origin,
        track.settings.protect,
        trail.progress_size if trail else 0,
        f"agent: turn {track.act_turn}" if track.claim and track.settings.commit_turns else None,
    )


def swap(track: Track, checking: Checking) -> Swap:
    assert track.origin is not None
    return Swap(
        f"swap-{track.serial}",
        track.litter,
        track.origin,
        track.tree,
        ref(track, "claimed"),
        tuple(check.command for check in checking.checks if check.command),
        checking.settings.guard,
        checking.settings.allow_test_changes,
    )


def ref(track: Track, leaf: str) -> str:
    run = f"run-{track.run}/" if track.run > 1 else ""
    return f"refs/treadle/{track.name}/{run}{leaf}"


def keep(track: Track, keeping: Keeping) -> Keep:
    leaf = f"iteration-{track.iteration}" if keeping.claim else "start"
    commit = keeping.claim and (
        track.settings.auto_commit or track.assignment.worktree or track.errand
    )
    return Keep(
        f"keep-{track.serial}",
        track.litter,
        ref(track, leaf),
        keeping.tree,
        commit_message(track) if commit else None,
        push=not keeping.accepted,
        origin=track.origin,
    )


def commit_message(track: Track) -> str:
    if track.errand and (attempt := track.repairs.attempt):
        return f"Repair CI on {attempt.sha[:8]}"
    return f"{headline(track.assignment.task, 56)} (iteration {track.iteration})"
