"""The records of a track's own runs, iterations, turns, checks, verdicts and repairs.

To add to the model, give a record a field and write a handler below. `history` has the whole of it.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from treadle.actors import repair, session
from treadle.actors.agent import Agent
from treadle.actors.checks import CheckResult
from treadle.actors.ci import CiCheck
from treadle.actors.claims import Claim
from treadle.actors.inbox import Action
from treadle.actors.plans import Plan
from treadle.actors.repair_protocol import Result
from treadle.actors.settings import Settings
from treadle.actors.track import events as e
from treadle.actors.track.plan_rules import ticks_of
from treadle.actors.track.values import Halt, Prompt, Purpose
from treadle.actors.track.verdicts import AFTER_CLAIM
from treadle.actors.track.wording import passing_remarks
from treadle.actors.turns import Ending
from treadle.engine.actor import Instant
from treadle.text.shorten import headline

T = TypeVar("T")

MAX_REMARKS = 50  # The latest of a run. The timeline has them all.


class EventMetadata(Protocol):
    """Where and when an event was stored. The log's records have this."""

    @property
    def position(self) -> int: ...
    @property
    def stream(self) -> str: ...
    @property
    def time(self) -> Instant: ...


# The records


class DatedTree(NamedTuple):
    tree: str
    time: Instant


class TurnRecord(Struct):
    number: int
    prompt: Prompt | None = None
    """None for turn 0, which stands for the time before a run's first."""
    reply: str = ""
    ended: EventMetadata | None = None
    """None until the turn is counted, which also sets the fields below."""
    ending: Ending = Ending.REPLIED
    claim: Claim | None = None
    error: str = ""
    failures_in_a_row: int = 0


class CheckRecord(Struct, frozen=True):
    at: EventMetadata
    result: CheckResult
    purpose: Purpose


class RemarkRecord(Struct, frozen=True):
    """What a judge or reviewer said with its PASS, of work that was then accepted."""

    check: CheckRecord
    iteration: int
    text: str

    @property
    def title(self) -> str:
        judge = headline(self.check.result.name, 60)
        by = "the review" if self.check.purpose is Purpose.REVIEW else f"`{judge}`"
        return f"Remarks of {by} on iteration {self.iteration}"


class Verdict(Struct, frozen=True):
    decision: Literal["accepted", "rejected", "held"]
    claim: Claim | None
    """None if it is about an approach."""
    reason: str = ""


class RoundRecord(Struct, frozen=True):
    """A round of checks that counted."""

    at: EventMetadata
    checks: tuple[CheckRecord, ...]
    later: tuple[CheckRecord, ...] = ()
    """Of the claim's later rounds: with the old tests, on the old code, and the review."""
    verdict: Verdict | None = None
    """None for the baseline, which judges no claim."""
    turn: int = 0
    rejections_in_a_row: int = 0


class VoidedRound(Struct, frozen=True):
    at: EventMetadata
    reason: str


class EscalationRecord(Struct, frozen=True):
    at: EventMetadata
    agent: Agent
    reason: str


class HaltRecord(Struct, frozen=True):
    at: EventMetadata
    halt: Halt


class SettledItem(Struct, frozen=True):
    """An inbox item that has been settled. `Track.inbox` has the open ones."""

    at: EventMetadata
    id: str
    action: Action
    by: str


class IterationRecord(Struct):
    run: int
    number: int
    """0 stands for all that comes before a run's first iteration."""
    position: int = 0
    title: str = ""
    """Of the plan's item that it is for."""
    turn: int = 0
    """The number of its latest turn, or 0 before its first."""
    old_tree: str = ""
    """The tree last accepted before it. Empty until it has recorded one of its own."""
    new_tree: str = ""
    """The last that it recorded, accepted or not."""
    accepted: DatedTree | None = None
    of_plan: bool = False
    """It is for all of a parallel plan: while the items run, or for the claim that follows them."""
    key: str = ""
    """Of the plan's item."""
    repair: int = 0
    seconds: float = 0
    tokens: int = 0
    cost: float = 0
    lines: int | None = None
    """Added and removed, as of its latest claim."""
    summary: str = ""
    explanation: str = ""
    notes: tuple[str, ...] = ()
    """With `summary`, what the agent said."""
    rejections: tuple[str, ...] = ()
    round: RoundRecord | None = None
    """The latest to have judged its claim."""
    set_aside: e.PlanItemBlocked | None = None
    commit: str | None = None

    def charge(self, spent: e.TurnEnded | CheckResult | e.CheckInterrupted) -> None:
        self.seconds += spent.seconds
        self.tokens += spent.tokens
        self.cost += spent.cost


class RunRecord(Struct):
    """A restart or a repair begins a new run, whose iterations and turns count from 1 again."""

    number: int
    turn: TurnRecord
    """The latest to have started."""
    counted_turn: TurnRecord | None = None
    checks: dict[str, CheckRecord] = {}
    """By name, of the latest round but for a claim's later ones."""
    later: dict[tuple[Purpose, str], CheckRecord] = {}
    edited_tests: tuple[str, ...] = ()
    """The files of tests and their settings that the latest claim had changed since the start."""
    remarks: tuple[RemarkRecord, ...] = ()
    remarks_left_out: int = 0
    round: RoundRecord | None = None
    voided: VoidedRound | None = None
    """Until a later round counts."""
    rejections_in_a_row: int = 0
    escalation: EscalationRecord | None = None
    """Until the next iteration."""
    halt: HaltRecord | None = None
    """Until the track is resumed."""
    settled: SettledItem | None = None
    """Until the next turn is counted."""
    teardown: CheckResult | None = None


class AttemptRecord(Struct):
    """One attempt of CI repair. `views.attempts` describes the fields."""

    number: int
    position: int
    time: Instant
    sha: str
    failures: tuple[CiCheck, ...]
    prompt: str | None = None
    turns: int = 0
    local_checks: tuple[CheckResult, ...] = ()
    commit: str | None = None
    approved_by: str | None = None
    pushed: bool = False
    kept_at: str | None = None
    checks: tuple[CiCheck, ...] = ()
    result: Result | None = None
    summary: str = ""


class OwnHistory:
    def __init__(self, *keep: type) -> None:
        self._kept: dict[type, list[Any]] = {kind: [] for kind in keep}
        self.settings = Settings()
        self.in_worktree = False
        self.run = RunRecord(1, TurnRecord(0))
        self.iteration = IterationRecord(1, 0)
        self.attempt: AttemptRecord | None = None
        self.repair = 0
        """The number of the attempt that this run is for, until that closes. Otherwise 0."""
        self.repairing = False
        """Whether the agent is working on `attempt`."""
        self.did_own_task = False
        """Whether the latest turn was for the track's own task, and not for a repair."""
        self.purpose = Purpose.CLAIM
        self.claim: Claim | None = Claim.COMPLETE
        """With `purpose`, what the latest round of checks is about."""
        self.in_baseline = False
        """Whether the checks that come before a run's first iteration are under way."""
        self.accepted_tree = ""
        self.origin_time: Instant = 0
        """When the tree that the guard compares with was recorded."""
        self.iterations = 0
        """How many this run has begun. Each item counts as one."""
        self.bundle: Plan | None = None
        self.ticks = self.accepted_ticks = ""
        """How far a bundle had got at the latest round, and in the last accepted work."""

    @property
    def in_turn(self) -> bool:
        return self.run.turn.number > 0 and self.run.turn.ended is None

    def add(self, at: EventMetadata, event: object) -> None:
        if handler := HANDLERS.get(type(event)):
            handler(self, at, event)

    def all(self, kind: type[T]) -> list[T]:
        """Oldest first. The kind must be one that this history was asked to keep."""
        return self._kept[kind]

    def new(self, record: T) -> T:
        if (kept := self._kept.get(type(record))) is not None:
            kept.append(record)
        return record


# What each event adds. One that has no handler adds nothing.

Handler = Callable[[OwnHistory, EventMetadata, Any], None]
HANDLERS: dict[type, Handler] = {}


def on(*kinds: type) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


@on(e.TrackStarted, e.SettingsChanged)
def settings_set(
    history: OwnHistory, at: EventMetadata, event: e.TrackStarted | e.SettingsChanged
) -> None:
    history.settings = event.settings
    if isinstance(event, e.TrackStarted):
        history.in_worktree = bool(event.assignment.worktree)
        history.bundle = event.plan if event.plan and event.plan.bundle else None


@on(e.PlanAdopted)
def plan_adopted(history: OwnHistory, at: EventMetadata, event: e.PlanAdopted) -> None:
    history.bundle = event.plan if event.plan.bundle else None
    history.accepted_ticks = ticks_of(event.plan.items)


@on(e.ItemsOpened)
def items_opened(history: OwnHistory, at: EventMetadata, event: e.ItemsOpened) -> None:
    history.iteration = IterationRecord(history.run.number, history.iterations, of_plan=True)


@on(e.PlanClaimed)
def plan_claimed(history: OwnHistory, at: EventMetadata, event: e.PlanClaimed) -> None:
    """It shares its number with the last item to have started."""
    claim = IterationRecord(history.run.number, history.iterations or 1, at.position, of_plan=True)
    history.iteration, history.run.rejections_in_a_row = history.new(claim), 0


@on(*e.RUN_BEGINNINGS)
def run_started(history: OwnHistory, at: EventMetadata, event: object) -> None:
    history.run = RunRecord(history.run.number + 1, TurnRecord(0))
    history.iteration = IterationRecord(history.run.number, 0)
    history.in_baseline, history.iterations = False, 0
    if isinstance(event, e.RepairRunStarted):
        history.repair = history.attempt.number if history.attempt else 0
        history.repairing, history.did_own_task = True, False
        history.origin_time = 0  # A repair has a baseline of its own.


@on(e.TrackEnded)
def run_ended(history: OwnHistory, at: EventMetadata, event: e.TrackEnded) -> None:
    history.repairing = False


@on(e.IterationStarted)
def iteration_started(history: OwnHistory, at: EventMetadata, event: e.IterationStarted) -> None:
    iteration = IterationRecord(history.run.number, event.iteration, at.position, event.title)
    iteration.key, iteration.repair = event.item, history.repair
    history.iteration, history.run.escalation = history.new(iteration), None
    history.run.rejections_in_a_row, history.iterations = 0, event.iteration


@on(e.Escalated)
def escalated(history: OwnHistory, at: EventMetadata, event: e.Escalated) -> None:
    history.run.escalation = EscalationRecord(at, event.agent, event.reason)


@on(e.TurnStarted)
def turn_started(history: OwnHistory, at: EventMetadata, event: e.TurnStarted) -> None:
    history.run.turn = history.new(TurnRecord(event.number, event.prompt))
    history.iteration.turn = event.number
    if not history.repairing:
        history.did_own_task = True
    elif history.attempt:
        history.attempt.turns = event.number


@on(session.PromptIssued)
def prompt_issued(history: OwnHistory, at: EventMetadata, event: session.PromptIssued) -> None:
    if history.repairing and history.attempt and history.attempt.prompt is None:
        history.attempt.prompt = event.request.prompt


@on(session.TurnFinished)
def turn_finished(history: OwnHistory, at: EventMetadata, event: session.TurnFinished) -> None:
    if history.run.turn.ended is None:
        history.run.turn.reply = event.result.text


@on(e.TurnEnded)
def turn_ended(history: OwnHistory, at: EventMetadata, event: e.TurnEnded) -> None:
    run, turn = history.run, history.run.turn
    earlier = run.counted_turn.failures_in_a_row if run.counted_turn else 0
    turn.ended, turn.ending, turn.claim, turn.error = at, event.ending, event.claim, event.error
    turn.failures_in_a_row = earlier + 1 if event.ending is Ending.FAILED else 0
    run.counted_turn, run.settled = turn, None
    iteration = history.iteration
    iteration.charge(event)
    subject = event.commit_text.subject if event.commit_text else ""
    iteration.explanation = (
        event.commit_text.body if event.commit_text and subject else iteration.explanation
    )
    iteration.summary = subject or event.summary or iteration.summary
    iteration.notes += tuple(note for note in event.notes if note not in iteration.notes)


@on(e.RoundStarted)
def round_started(history: OwnHistory, at: EventMetadata, event: e.RoundStarted) -> None:
    history.purpose = event.purpose
    history.in_baseline = event.purpose is Purpose.BASELINE and not history.iteration.number
    if event.purpose not in AFTER_CLAIM:  # Those add to the claim's own results.
        history.run.checks, history.run.later, history.run.edited_tests = {}, {}, ()
        if history.repairing and history.attempt:
            history.attempt.local_checks = ()


@on(e.TreeRecorded)
def tree_recorded(history: OwnHistory, at: EventMetadata, event: e.TreeRecorded) -> None:
    history.claim, history.ticks = event.claim, event.progress.ticks if event.progress else ""
    if event.claim:
        history.iteration.lines = event.lines
    reach_tree(history, event.tree)


@on(e.OldTestsSwappedIn)
def old_tests_swapped_in(
    history: OwnHistory, at: EventMetadata, event: e.OldTestsSwappedIn
) -> None:
    if event.changed_files and history.purpose is Purpose.GUARD:
        history.run.edited_tests = event.changed_files.paths


@on(e.RoundFinished)
def round_finished(history: OwnHistory, at: EventMetadata, event: e.RoundFinished) -> None:
    if event.lines is not None:
        history.iteration.lines = event.lines


@on(e.LastTreeRecorded)
def last_tree_recorded(history: OwnHistory, at: EventMetadata, event: e.LastTreeRecorded) -> None:
    if event.tree:
        reach_tree(history, event.tree)


def reach_tree(history: OwnHistory, tree: str) -> None:
    if history.accepted_tree:
        history.iteration.old_tree = history.iteration.old_tree or history.accepted_tree
        history.iteration.new_tree = tree


@on(e.CheckFinished)
def check_finished(history: OwnHistory, at: EventMetadata, event: e.CheckFinished) -> None:
    result, attempt = event.result, history.attempt
    record = CheckRecord(at, result, history.purpose)
    if not result.reused:
        history.iteration.charge(result)
    if history.purpose in AFTER_CLAIM:
        history.run.later[history.purpose, result.name] = record
        return
    history.run.checks[result.name] = record
    if history.repairing and attempt and attempt.turns:
        others = (check for check in attempt.local_checks if check.name != result.name)
        attempt.local_checks = (*others, result)


@on(e.CheckInterrupted)
def check_interrupted(history: OwnHistory, at: EventMetadata, event: e.CheckInterrupted) -> None:
    history.iteration.charge(event)


@on(e.SaveRecorded)
def work_saved(history: OwnHistory, at: EventMetadata, event: e.SaveRecorded) -> None:
    history.iteration.commit = event.commit or history.iteration.commit


@on(e.PlanItemBlocked)
def item_set_aside(history: OwnHistory, at: EventMetadata, event: e.PlanItemBlocked) -> None:
    history.iteration.set_aside = event


@on(e.TeardownFinished)
def torn_down(history: OwnHistory, at: EventMetadata, event: e.TeardownFinished) -> None:
    history.run.teardown = event.result


@on(e.RoundVoided)
def round_voided(history: OwnHistory, at: EventMetadata, event: e.RoundVoided) -> None:
    history.run.voided = VoidedRound(at, event.reason)
    history.in_baseline = False


@on(e.BaselineRecorded)
def baseline_recorded(history: OwnHistory, at: EventMetadata, event: e.BaselineRecorded) -> None:
    history.accepted_tree, history.origin_time = event.tree, history.origin_time or at.time
    history.in_baseline, history.accepted_ticks = False, history.ticks
    close_round(history, at, None)


VerdictEvent = e.ClaimAccepted | e.ClaimRejected | e.ClaimHeld


def verdict_of(event: VerdictEvent, held: Claim | None) -> Verdict:
    """The event of a hold does not say which claim it holds."""
    match event:
        case e.ClaimAccepted():
            return Verdict("accepted", event.claim)
        case e.ClaimRejected():
            return Verdict("rejected", event.claim, event.violation.reason)
        case e.ClaimHeld():
            return Verdict("held", held, event.reason)


@on(e.ClaimAccepted, e.ClaimRejected, e.ClaimHeld)
def claim_judged(history: OwnHistory, at: EventMetadata, event: VerdictEvent) -> None:
    if isinstance(event, e.ClaimAccepted):
        reach_tree(history, event.tree)
        history.accepted_tree = event.tree
        history.iteration.accepted = DatedTree(event.tree, at.time)
        history.run.rejections_in_a_row = 0
        keep_remarks(history)
        note_picked_item(history)
    elif isinstance(event, e.ClaimRejected):
        history.run.rejections_in_a_row += 1
        history.iteration.rejections += (event.violation.reason,)
    close_round(history, at, verdict_of(event, history.claim))
    history.iteration.round = history.run.round


def note_picked_item(history: OwnHistory) -> None:
    """A bundle's agent is given no item, so only its tick shows which it took."""
    before, history.accepted_ticks = history.accepted_ticks, history.ticks
    items = zip(history.bundle.items if history.bundle else (), before, history.ticks, strict=False)
    if len(ticked := [item.key for item, was, now in items if was < now]) == 1:
        history.iteration.key = ticked[0]


def keep_remarks(history: OwnHistory) -> None:
    run = history.run
    for check in (*run.checks.values(), *run.later.values()):
        if text := passing_remarks(check.result):
            remark = RemarkRecord(check, history.iteration.number, text)
            run.remarks_left_out += len(run.remarks) == MAX_REMARKS
            run.remarks = (*run.remarks, remark)[-MAX_REMARKS:]


def close_round(history: OwnHistory, at: EventMetadata, verdict: Verdict | None) -> None:
    run = history.run
    checks, later = tuple(run.checks.values()), tuple(run.later.values())
    closed = RoundRecord(at, checks, later, verdict, run.turn.number, run.rejections_in_a_row)
    run.round, run.voided = history.new(closed), None


@on(e.HaltRequested)
def halt_requested(history: OwnHistory, at: EventMetadata, event: e.HaltRequested) -> None:
    history.run.halt = HaltRecord(at, event.halt)


@on(e.TrackResumed)
def track_resumed(history: OwnHistory, at: EventMetadata, event: e.TrackResumed) -> None:
    history.run.halt = None


@on(e.ItemSettled)
def item_settled(history: OwnHistory, at: EventMetadata, event: e.ItemSettled) -> None:
    history.run.settled = SettledItem(at, event.id, event.action, event.by)


@on(e.AttemptOpened)
def attempt_opened(history: OwnHistory, at: EventMetadata, event: e.AttemptOpened) -> None:
    attempt = AttemptRecord(event.number, at.position, at.time, event.sha, event.failures)
    history.attempt = history.new(attempt)


@on(repair.FailureConfirmed, repair.FixReady, repair.PushApproved)
@on(repair.FixPushed, repair.FixSetAside, repair.RepairDecided)
def attempt_advanced(history: OwnHistory, at: EventMetadata, event: object) -> None:
    if (attempt := history.attempt) is None:
        return
    match event:
        case repair.FailureConfirmed(failures):
            attempt.failures = failures
        case repair.FixReady(commit):
            attempt.commit = commit
        case repair.PushApproved(by):
            attempt.approved_by = by
        case repair.FixPushed():
            attempt.pushed = True
        case repair.FixSetAside(ref):
            attempt.kept_at = ref
        case repair.RepairDecided(checks=checks):
            attempt.checks = checks


@on(e.AttemptClosed)
def attempt_closed(history: OwnHistory, at: EventMetadata, event: e.AttemptClosed) -> None:
    history.repair = 0
    if history.attempt:
        history.attempt.result, history.attempt.summary = event.result, event.summary
