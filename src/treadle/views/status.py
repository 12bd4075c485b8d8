"""A track's status, as `treadle status --json` prints it, and what to do next about the track.

In the JSON of any view, a moment is RFC 3339 and is named `time` or `..._at`. A duration is named
`seconds` or `..._seconds`.
"""

from datetime import UTC, datetime
from typing import Literal

from msgspec.structs import replace

from treadle.actors import repair_protocol
from treadle.actors.checks import CheckResult
from treadle.actors.inbox import ItemKind
from treadle.actors.promotion import Promoted, Promotion, PromotionRefused
from treadle.actors.track.limits import MAX_RETRIES
from treadle.actors.track.rounds import next_check
from treadle.actors.track.state import (
    Checking,
    Landing,
    Merging,
    Paused,
    Preparing,
    Queued,
    ReadingPlan,
    Repairs,
    RunningItems,
    Track,
    Waiting,
    Working,
)
from treadle.actors.track.values import (
    Halt,
    Outcome,
    Prompt,
    PublishedPull,
    Purpose,
    WaitReason,
)
from treadle.actors.track.wording import passing_remarks
from treadle.engine.actor import Instant, Value
from treadle.engine.owner import Machine
from treadle.text.shorten import counted, headline
from treadle.views.evidence import EvidenceView, ReviewView, evidence_view, review_view
from treadle.views.inbox import InboxItem, inbox_of
from treadle.views.next_command import next_command, promotable
from treadle.views.plan import Items, items_of

State = Literal["running", "waiting", "needs_you", "paused", "ended"]

EXIT_CODES = {
    Outcome.COMPLETE: 0,
    Outcome.MAX_ITERATIONS: 10,
    Outcome.MAX_TURNS: 10,
    Outcome.MAX_TOKENS: 11,
    Outcome.MAX_COST: 11,
    Outcome.MAX_TIME: 12,
    Outcome.STUCK: 13,
    Outcome.TAMPERED: 14,
    Outcome.AGENT_ERROR: 20,
    Outcome.STOPPED: 30,
}
NEEDS_A_PERSON = 40


class CheckMark(Value, frozen=True):
    name: str
    passed: bool
    flaky: bool
    summary: str
    seconds: float
    counted: bool
    """Whether its tests were."""
    remarks: str
    """What a judge said with its PASS."""


class QueuedPrompt(Value, frozen=True):
    id: str
    kind: str
    text: str
    """Its first line."""


class Limits(Value, frozen=True):
    iterations: int
    turns: int
    tokens: int | None
    cost: float | None
    seconds: float


class RepairStatus(Value, frozen=True):
    """`treadle repair status --json` prints this."""

    active: bool
    doing: str
    github: str
    branch: str
    attempts: int
    max_attempts: int
    ends_at: datetime
    push: bool
    rerun_flaky: bool
    history: tuple[str, ...]
    """A line for each attempt that is over."""
    ignored_checks: tuple[str, ...]


class Status(Value, frozen=True, omit_defaults=False):
    name: str
    state: State
    phase: str
    outcome: Outcome | None
    reason: str | None
    verified: bool
    demonstrated: bool
    """It is verified, and a test or check fails without the work and passes with it."""
    evidence: EvidenceView
    review: ReviewView | None
    task: str
    iteration: int
    turns: int
    tokens: int
    cost: float | None
    """In US dollars, where the agent reports it."""
    seconds: float
    counting_at: datetime | None
    """While an agent works: when `seconds` was true. The time since then is to be added."""
    errors: int
    limits: Limits
    items: Items | None
    checks: tuple[CheckMark, ...]
    queue: tuple[QueuedPrompt, ...]
    inbox: tuple[InboxItem, ...]
    agent: str
    model: str | None
    effort: str | None
    workspace: str
    branch: str | None
    fleet: str | None
    diff_lines: int | None
    """Added and removed in a worktree, as of the last accepted claim."""
    promoted_into: str | None
    """The branch that `promote` merged it into, unless it has taken a turn since."""
    repair: RepairStatus | None
    detached: bool
    wake_at: datetime | None
    host_pid: int | None
    """A process of its machine, which may not be this one."""
    host_suspended: bool
    machine: str | None
    """The one that has its workspace. None with SQLite, where there is no other."""
    elsewhere: bool
    """Whether that is another machine than this."""
    next_command: str | None
    promotable: bool = False
    """Whether its work is complete, and waits on this machine for `promote`."""
    changed: bool = False
    """Whether its latest checks ran on other files than it began with."""
    standing: tuple[QueuedPrompt, ...] = ()
    """What was said with `--always`."""
    notes: tuple[str, ...] = ()
    """What the agent wants a person to know of its accepted work."""
    session_id: str | None = None
    """The agent's own id for the latest session, once a turn of that has ended."""
    not_promoted: str | None = None
    """Why the latest `promote` failed, unless it has taken a turn since."""
    pull: PublishedPull | None = None
    """As Treadle last left it."""

    @property
    def hosted(self) -> bool:
        return self.host_pid is not None and not self.host_suspended

    @property
    def stranded(self) -> bool:
        """Whether it has work to do, but no host is running it."""
        return self.state in ("running", "waiting") and not self.hosted

    @property
    def needs_new_host(self) -> bool:
        """Whether it is stranded, and no daemon or other machine is going to take it."""
        return self.stranded and not (self.detached or self.elsewhere or self.host_pid)

    @property
    def waits_for_host(self) -> bool:
        """Whether only a host on another machine can continue it."""
        return self.stranded and self.elsewhere

    @property
    def result(self) -> str:
        """Its outcome or, while it has none, its state."""
        return self.outcome or self.state

    @property
    def remarks(self) -> list[str]:
        """Of the latest review, and of the judges in the latest round."""
        said = [self.review.remarks if self.review else "", *(one.remarks for one in self.checks)]
        return [text for text in said if text]

    @property
    def held_by_review(self) -> bool:
        """Then an inbox item has the review's remarks."""
        return any(item.kind == ItemKind.FAILED_REVIEW for item in self.inbox)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome] if self.outcome else NEEDS_A_PERSON

    def seconds_by(self, now: Instant) -> float:
        """With no host, nothing says whether the turn has ended, so its time is not guessed."""
        if self.counting_at is None or not self.hosted:
            return self.seconds
        more = int(now - self.counting_at.timestamp())
        return self.seconds + max(0, min(more, self.limits.seconds - self.seconds))


def moment(instant: Instant) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def status_of(
    track: Track,
    host_pid: int | None = None,
    *,
    suspended: bool = False,
    promotion: Promotion | None = None,
) -> Status:
    settings, conclusion = track.settings, track.conclusion
    end = promotion_end(track, promotion)
    promoted = end.into if isinstance(end, Promoted) else None
    seconds, counting_at = time_of(track)
    return Status(
        name=track.name,
        state=state_of(track),
        phase=phase_of(track),
        outcome=conclusion.outcome if conclusion else None,
        reason=conclusion.reason if conclusion else None,
        verified=conclusion.verified if conclusion else False,
        demonstrated=conclusion.demonstrated if conclusion else False,
        evidence=evidence_view(track),
        review=review_view(track),
        task=headline(track.assignment.task),
        iteration=max(track.iteration.number, 1),
        turns=track.run.spent.turns,
        tokens=track.tokens,
        cost=round(track.cost, 6) or None,
        seconds=round(seconds, 3),
        counting_at=counting_at,
        errors=track.run.spent.errors,
        limits=Limits(
            settings.max_iterations,
            settings.max_turns,
            settings.max_tokens,
            settings.max_cost,
            settings.max_time,
        ),
        items=items_of(track),
        checks=tuple(map(mark_of, track.run.latest_results)),
        queue=tuple(map(queued, track.queue)),
        inbox=() if track.item else tuple(inbox_of(track)),
        agent=track.agent.name,
        model=track.agent.model,
        effort=track.agent.effort,
        workspace=track.assignment.workspace,
        branch=track.assignment.branch,
        fleet=track.assignment.fleet,
        diff_lines=track.run.diff_lines,
        promoted_into=promoted,
        repair=repair_status(track.repairs),
        detached=settings.detach,
        wake_at=moment(until) if (until := wake_time(track)) else None,
        host_pid=host_pid,
        host_suspended=suspended,
        machine=None,
        elsewhere=False,
        next_command=next_command(track, end, hosted=host_pid is not None and not suspended),
        promotable=promotable(track, promoted=bool(promoted)),
        changed=track.work.changed,
        standing=tuple(map(queued, track.standing_prompts)),
        notes=track.memory.notes,
        session_id=track.session.conversation,
        not_promoted=end.reason if isinstance(end, PromotionRefused) else None,
        pull=track.remote.pull,
    )


def queued(prompt: Prompt) -> QueuedPrompt:
    return QueuedPrompt(prompt.id, prompt.kind, headline(prompt.text))


def mark_of(check: CheckResult) -> CheckMark:
    counted, remarks = check.tests is not None, passing_remarks(check)
    return CheckMark(
        check.name, check.passed, check.flaky, check.summary, check.seconds, counted, remarks
    )


def placed(status: Status, machine: Machine, *, here: bool) -> Status:
    """The status of a track in a log that several machines share."""
    status = replace(
        status, machine=machine.label, elsewhere=not here, promotable=status.promotable and here
    )
    if status.waits_for_host:
        return replace(status, phase="waiting for its host", next_command="treadle hosts")
    return status


def time_of(track: Track) -> tuple[float, datetime | None]:
    """A status must not change with the clock alone, or its subscribers would never be idle."""
    turn, spent = track.phase, track.run.spent.seconds
    if not isinstance(turn, Working) or turn.since is None:
        return spent, None
    if turn.pending_permission:
        return spent + turn.worked_by(turn.pending_permission[1]), None
    return spent, moment(turn.since + turn.waited)


def promotion_end(track: Track, promotion: Promotion | None) -> Promoted | PromotionRefused | None:
    """Unless the track has taken a turn since."""
    if promotion is None or promotion.request.turns != track.run.spent.turns:
        return None
    if promotion.request.run not in (0, track.run.number):
        return None
    return promotion.end


def items_wait(track: Track) -> bool:
    """Whether its items run in parallel, and each that could go on is waiting."""
    stages = {one.report.stage for one in track.parallel.items if not one.is_stalled}
    return isinstance(track.phase, RunningItems) and stages == {"waiting"}


def wake_time(track: Track) -> Instant | None:
    if isinstance(track.phase, Waiting):
        return track.phase.until
    times = [one.report.wake_at or 0 for one in track.parallel.items if not one.is_stalled]
    return (min(times) or None) if items_wait(track) else None


def state_of(track: Track) -> State:
    if track.needs_person:
        return "needs_you"
    match track.phase:
        case Waiting() | Queued():
            return "waiting"
        case RunningItems() if items_wait(track):
            return "waiting"
        case Paused():
            return "paused"
        case _ if track.inactive and track.repairs.enabled_or_closing:
            return "needs_you" if repair_needs_person(track) else "waiting"
        case _ if track.inactive:
            return "ended"
    return "running"


def repair_needs_person(track: Track) -> bool:
    """Whether repair can do nothing until a person acts."""
    return any(item.kind is not ItemKind.REPAIR for item in track.inbox.requests)


def phase_of(track: Track) -> str:
    """What the track is doing, in a few words."""
    if track.needs_person:
        return "needs you"
    if track.inactive and track.repairs.enabled_or_closing:
        return "needs you" if repair_needs_person(track) else repair_phase(track.repairs)
    if track.conclusion:
        return "removed" if track.removed else track.conclusion.outcome
    return "opening its pull request" if track.remote.task == "pull_request" else step_of(track)


def step_of(track: Track) -> str:
    match track.phase:
        case Paused():
            return "paused"
        case _ if track.run.halt:
            return "pausing" if track.run.halt is Halt.PAUSE else "stopping"
        case Queued():
            return "queued"
        case ReadingPlan():
            return "reading its plan"
        case Preparing() | Merging():
            return "preparing its worktree"
        case Waiting(reason):
            return waiting_phase(reason, track.iteration.tries.failures)
        case Checking(purpose=Purpose.REVIEW):
            return "reviewing the work"
        case Checking(purpose=Purpose.OLD_CODE):
            return "running the new tests on the old code"
        case Checking() as checking if upcoming := next_check(track, checking):
            return f"checking {headline(upcoming[0].name, 40)}"
        case RunningItems():
            return items_phase(track)
        case Landing():
            return "landing"
        case Working():
            return "working, escalated" if track.escalated else "working"
    return "recording the work"


def items_phase(track: Track) -> str:
    if items_wait(track):
        return waiting_phase("usage_limit", 0) if wake_time(track) else "its items are waiting"
    count = sum(not one.is_stalled for one in track.parallel.items)
    return f"running {counted(count, 'item') if count else 'its items'}"


def waiting_phase(reason: WaitReason, failures: int) -> str:
    match reason:
        case "retry" if failures:
            return f"waiting to retry {failures}/{MAX_RETRIES}"
        case "retry":
            return "waiting to try a fresh session"
        case "usage_limit":
            return "waiting for the usage limit to reset"
    return "waiting for background work"


def repair_status(repairs: Repairs) -> RepairStatus | None:
    policy, attempt = repairs.policy, repairs.attempt
    if policy is None:
        return None
    return RepairStatus(
        repairs.enabled_or_closing,
        repair_phase(repairs),
        policy.github,
        policy.branch,
        repairs.used + bool(attempt and attempt.dispatched),
        policy.attempts,
        moment(policy.until),
        policy.push,
        policy.rerun_flaky,
        repairs.history,
        policy.ignored_checks,
    )


def repair_phase(repairs: Repairs) -> str:
    if attempt := repairs.attempt:
        if repairs.disabled:
            return "ending its repair"
        held = isinstance(attempt.request, repair_protocol.Person)
        return "needs you" if held else f"repairing {attempt.sha[:8]}"
    return repairs.disabled[1] if repairs.disabled else "watching CI"


def awaiting_host(status: Status) -> str:
    remedy = "daemon start" if status.detached else f"resume {status.name}"
    return (
        f"{status.name} waits for its host. To continue, run on {status.machine}: treadle {remedy}"
    )
