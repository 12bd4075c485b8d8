"""A track's state, grouped by how long each part lives.

- A `Phase` lasts one step, such as a turn or a round of checks.
- An `Iteration` lasts from a fresh session until its claim is accepted.
- A `Run` lasts until a restart or a CI repair begins the next. Limits count within it.
- The rest of `Track` lasts for good.
"""

from collections.abc import Iterator
from typing import Literal

from treadle.actors import repair_protocol
from treadle.actors.agent import Agent, agent_named
from treadle.actors.checks import Check, CheckResult
from treadle.actors.ci import CiCheck, RepairPolicy
from treadle.actors.claims import Claim
from treadle.actors.commit_messages import CommitText
from treadle.actors.inbox import Item, ItemKind
from treadle.actors.landing_protocol import CheckedTree
from treadle.actors.outbox import Outbox
from treadle.actors.plans import Handover, Plan, PlanDifferences, PlanProgress
from treadle.actors.rounds import Round
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.item_protocol import (
    ItemBrief,
    ItemControls,
    ItemDone,
    ItemReport,
    ItemSetAside,
    Worker,
)
from treadle.actors.track.values import (
    FILE_NOTICES,
    Baseline,
    ChangedTestFiles,
    Checkpoint,
    Conclusion,
    Halt,
    NewTests,
    Outcome,
    Prompt,
    PublishedPull,
    PullTerms,
    Purpose,
    RemoteGitTask,
    SetAsideCause,
    Spent,
    Violation,
    WaitReason,
    Waiver,
)
from treadle.engine.actor import Instant, Tagged, Value

# Phases.


class Ready(Tagged, frozen=True):
    """Between steps."""

    after_turn: bool = False
    """A turn has just ended, so no person has had time to edit its files."""


class Queued(Tagged, frozen=True):
    """The daemon runs only so many tracks at once, and takes them in the order they asked."""

    since: Instant


class Preparing(Tagged, frozen=True):
    """Its worktree is being made."""


class ReadingPlan(Tagged, frozen=True):
    """After a rest, the plan's file is being read for what a person has changed."""


class Merging(Tagged, frozen=True):
    """A commit is being merged into its worktree."""


class Working(Tagged, frozen=True):
    """The agent has the turn."""

    prompt: Prompt
    agent: Agent
    since: Instant | None = None
    tokens: int = 0
    cost: float = 0
    pending_permission: tuple[str, Instant] | None = None
    """The request for permission that waits for a person, and since when."""
    answers: tuple[tuple[str, bool], ...] = ()
    waited: float = 0

    def waited_by(self, now: Instant) -> float:
        return self.waited + (
            max(0, now - self.pending_permission[1]) if self.pending_permission else 0
        )

    def worked_by(self, now: Instant) -> float:
        """By the calendar, so only to be shown. The turn's keeper measures what is charged."""
        return max(0, now - self.since - self.waited_by(now)) if self.since else 0


class Checking(Round, frozen=True):
    """A round of checks: a snapshot, a look for undelivered files, each check, a last look."""

    purpose: Purpose = Purpose.CLAIM
    tree_ready: bool = False
    """Its first step is done: the snapshot or, for the guard, putting the old tests back."""
    violation: Violation | None = None
    """What the snapshot showed to be wrong. No check is run then."""
    unverified: str = ""
    """Why a pass would not vouch for the work."""
    finding_undelivered: bool = False
    """Treadle is looking for files that the checks might need, and git would not deliver."""
    undelivered: tuple[str, ...] = ()
    """Those that it found."""
    fresh_checkout: bool = False
    """The checks run in a fresh checkout."""
    changed_files: ChangedTestFiles | None = None
    """The test files that the guard has put back."""
    new_tests: NewTests | None = None
    """Those that are being run on the old code."""
    changed_meanwhile: tuple[str, ...] = ()
    """The first files of the work that changed while the checks ran."""

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.settings.checks


class Saving(Tagged, frozen=True):
    """A tree is being saved under a private ref. Accepted work may be committed and pushed too."""

    tree: str
    claim: Claim | None = None
    """None for the baseline."""
    unverified: str = ""
    awaiting_push: bool = False
    """The claim is accepted only once the remote has the work."""


class SettingAside(Tagged, frozen=True):
    """An item's edits are being set aside."""

    key: str
    title: str
    summary: str
    question: str
    cause: SetAsideCause = "blocked"
    signature: str = ""


class RunningItems(Tagged, frozen=True):
    """The items of its plan have tracks of their own, which it supervises."""

    step: Literal["opening", "running", "closing"]


class Landing(Tagged, frozen=True):
    """An item's accepted work is in the merge queue."""


class Waiting(Tagged, frozen=True):
    reason: WaitReason
    since: Instant
    until: Instant


class Paused(Tagged, frozen=True):
    pass


class Finishing(Tagged, frozen=True):
    """The outcome is decided, and the agent's processes are being ended."""

    conclusion: Conclusion
    pull_requested: bool = False
    snapshot_due: bool = False
    """The last turn's edits are to be recorded, since no round of checks will."""


class Ended(Tagged, frozen=True):
    conclusion: Conclusion


class StandingBy(Tagged, frozen=True):
    """The track was made only to repair CI, and there has been nothing to repair yet."""


NOTHING_TO_REPAIR = Conclusion(Outcome.COMPLETE, "CI gave it nothing to mend")
"""What a status says of a track that stands by. Released logs must go on giving these words."""

Phase = (
    Ready
    | Queued
    | Preparing
    | ReadingPlan
    | Merging
    | Working
    | Checking
    | Saving
    | SettingAside
    | RunningItems
    | Landing
    | Waiting
    | Paused
    | Finishing
    | Ended
    | StandingBy
)


# An iteration.


class Tries(Value, frozen=True):
    """The second chances that have been used, each of which has a bound in `limits`."""

    nudges: int = 0
    corrections: int = 0
    waits: int = 0
    rounds: int = 0
    """Of checks on one claim. Each after the first follows one that was voided."""
    failures: int = 0
    usage_waits: int = 0
    fresh_session: bool = False
    """Whether a fresh session has been tried after repeated failures."""
    failed_reviews: int = 0
    violated_rules: tuple[str, ...] = ()
    """The rule of each rejection. Of some, the agent is told only once."""


class Rejection(Value, frozen=True):
    claim: Claim
    violation: Violation


class Findings(Value, frozen=True):
    """What is known of the latest claim, besides the results of its own checks."""

    edited_tests: tuple[str, ...] = ()
    changed_files: ChangedTestFiles | None = None
    with_old_tests: tuple[CheckResult, ...] = ()
    with_accepted_tests: tuple[CheckResult, ...] = ()
    on_old_code: tuple[CheckResult, ...] = ()
    review: CheckResult | None = None

    # An item's claim is never checked in a fresh checkout, so these say what that leaves open.
    undelivered: tuple[str, ...] = ()
    pristine: bool = False
    """Its worktree was as good as a fresh checkout, and the checks left it unchanged."""
    doubt: str = ""
    """Why not even a pass there would vouch for the work."""


NO_FINDINGS = Findings()


class Iteration(Value, frozen=True):
    tries: Tries = Tries()
    claim: Claim | None = None
    """A NEXT or COMPLETE that has no verdict yet."""
    explanation: str = ""
    """What the agent said with its latest claim."""
    findings: Findings = NO_FINDINGS
    rejected: Rejection | None = None
    """The latest verdict, until the agent is told of it."""
    user_messages: tuple[str, ...] = ()
    """What people have said, should the iteration have to begin again on another machine."""
    number: int = 0
    open: bool = False
    item: str = ""
    """The key of the plan's item that it was given."""
    title: str = ""
    summary: str = ""
    """Of the agent's latest claim."""
    commit_text: CommitText | None = None
    notes: tuple[str, ...] = ()
    """For a person, from all of its claims."""
    escalated_to: Agent | None = None
    dropped: bool = False
    """A person no longer wants its item."""
    plan_edits: str = ""
    """What a person has changed in the plan meanwhile."""


# A run.


class DoTask(Tagged, frozen=True):
    approach: str | None = None
    """The one that a person approved."""
    spent_on_approach: Spent = Spent()


class DraftApproach(Tagged, frozen=True):
    """With `--plan-first`, the agent changes nothing until a person has approved its approach."""

    draft: str = ""
    """One that has yet to be put to a person."""
    drafts: int = 0


class RepairCi(Tagged, frozen=True):
    evidence: str
    """What CI said of the failure."""


Goal = DoTask | DraftApproach | RepairCi


def first_goal(settings: Settings) -> Goal:
    return DraftApproach() if settings.plan_first else DoTask()


class Blocked(Value, frozen=True):
    """An item of the plan whose edits were set aside."""

    key: str
    title: str
    question: str
    base: str
    ref: str
    inbox_id: str
    """The inbox item that asks the question."""
    answer: str | None = None
    edits_left: bool = False
    """Its edits are still in the files."""
    failed: bool = False
    """The agent asked nothing, and `question` says what it tried."""


class Run(Value, frozen=True):
    spent: Spent = Spent()
    latest_results: tuple[CheckResult, ...] = ()
    """What the latest round of checks found, accepted or not."""
    baseline: Baseline | None = None
    """The same, for the last accepted work or the start."""
    review: CheckResult | None = None
    """The latest, of whichever claim."""
    has_slot: bool = False
    """It counts among the tracks that the daemon runs at once."""
    diff_lines: int | None = None

    # To notice an agent that gets nowhere.
    recent_digests: tuple[int, ...] = ()
    """Digests of the tree and check output at recent verdicts."""
    stalls: int = 0
    """Verdicts in a row whose digest had been seen before."""
    denied: tuple[str, ...] = ()
    """The permissions that the agent has been refused since it last made progress."""
    granted: tuple[str, ...] = ()
    recovery_tried: bool = False
    """The recovery checks have had their one chance."""
    recent_failures: tuple[tuple[str, str], ...] = ()
    """The work and the check, for each recent failure at a claim, to recognise a flaky check."""

    number: int = 1
    goal: Goal = DoTask()
    prepared: bool = False
    """Its worktree is made and set up."""
    halt: Halt | None = None
    """A person's request, which is heeded at the next safe point of whatever phase."""
    stop_with: Conclusion | None = None
    handover: Handover | None = None
    blocked: tuple[Blocked, ...] = ()
    baseline_stale: bool = False
    """An item's or a person's edits are in the files, so the baseline is to be taken again."""
    failed_alike: tuple[str, ...] = ()
    """The keys of the latest items, if each failed with `failure_signature`."""
    failure_signature: str = ""
    settings_changed: bool = False
    """Since the checks of the last claim began."""

    @property
    def drafting(self) -> bool:
        return isinstance(self.goal, DraftApproach)

    @property
    def repairing(self) -> bool:
        return isinstance(self.goal, RepairCi)

    @property
    def draft(self) -> str:
        return self.goal.draft if isinstance(self.goal, DraftApproach) else ""

    @property
    def stopping(self) -> bool:
        return self.halt in (Halt.STOP, Halt.STOP_NOW)

    @property
    def spent_on_approach(self) -> Spent:
        return self.goal.spent_on_approach if isinstance(self.goal, DoTask) else Spent()

    @property
    def turn_number(self) -> int:
        return self.spent.turns + self.spent.free_turns

    @property
    def task_turn(self) -> int:
        """The latest turn's number, if those that drafted the approach are left out."""
        return self.turn_number - self.spent_on_approach.turns - self.spent_on_approach.free_turns

    @property
    def unanswered(self) -> frozenset[str]:
        """The keys of the plan's items that wait for a person."""
        return frozenset(item.key for item in self.blocked if item.answer is None)


# What outlasts a run.


class WorkState(Value, frozen=True):
    """The files, as the latest round of checks saw them. Each tree is a git tree's id."""

    tree: str = ""
    content_id: str = ""
    """Stays the same for as long as only checks change the tree."""
    head: str | None = None
    progress: PlanProgress | None = None
    merged_start_tree: str | None = None
    """`start_tree`, with what merges of the base branch have brought."""
    start_tree: str | None = None
    """The tree that the track began with."""
    first_results: tuple[CheckResult, ...] = ()
    """Of each check, before any work."""
    accepted_results: tuple[CheckResult, ...] = ()
    """The same, for the last accepted work. Unlike a run's baseline, a restart keeps them."""
    user_messages: tuple[str, ...] = ()
    """The latest things that people have told the agent, which a reviewer must know too."""
    waiver: Waiver | None = None
    progress_id: str = ""
    """Like `content_id`, but it also stays the same while only the plan and notes change."""
    start_commit: str | None = None
    is_set_up: bool = False
    """Its worktree has been prepared, at least in part, since it was last torn down."""
    person_worked: bool = False
    """A person has had the workspace, and the agent has yet to be told."""
    withheld: frozenset[str] = frozenset()
    """The private or huge files that a person knows to be left out."""
    check_artifacts: tuple[str, ...] = ()
    """What checks had made before the workspace had a ledger."""
    known: CheckedTree | None = None
    """Results from another track or a merge, which the next round takes if it has that tree."""
    reviewed_tree: str = ""
    """The one that a person last sent comments on."""
    left_tree: str | None = ""
    """What the agent left, if a turn has followed `tree`. None while that is not known."""

    @property
    def latest_tree(self) -> str | None:
        return None if self.left_tree is None else self.left_tree or self.tree

    @property
    def diff_base(self) -> str | None:
        """The tree that the work is compared with."""
        return self.merged_start_tree or self.start_tree

    @property
    def changed(self) -> bool:
        """Whether there is any change that is neither a check's nor the base's."""
        return bool(self.diff_base and self.tree) and self.diff_base not in (
            self.content_id,
            self.tree,
        )


class SessionView(Value, frozen=True):
    """What the track knows of its latest session. Before the first, that counts as discarded."""

    number: int = 0
    step_id: int = 0
    """Its latest turn."""
    knows_task: bool = False
    """It has been told the task."""
    running: bool = False
    """It has processes, which may outlast a turn."""
    discarded: bool = True
    """The next turn goes to a fresh session."""
    must_restart: bool = False
    """Its processes must be gone before its next turn, even if the reason has passed."""
    conversation: str | None = None
    """The agent's own id for it, once a turn has ended."""


class SessionReport(Value, frozen=True):
    """What an agent said of its work, and why that was rejected, if it was."""

    run: int
    iteration: int
    item: str
    summary: str
    rejection: str = ""


class Memory(Value, frozen=True):
    """What sessions leave for their successors, oldest first."""

    lessons: tuple[str, ...] = ()
    accepted: tuple[SessionReport, ...] = ()
    rejected: tuple[SessionReport, ...] = ()
    notes: tuple[str, ...] = ()
    """These are for a person, and are about accepted work."""


class AlternateAgent(Value, frozen=True):
    """The agent that is not in use, and when its own usage limit ends. None is never."""

    agent: Agent
    free_at: Instant | None = 0


class TrackInbox(Value, frozen=True):
    question: Item | None = None
    """The track does nothing until a person has settled it."""
    displaced: Item | None = None
    """A question that comes back when the fault that took its place is settled."""
    notices: tuple[Item, ...] = ()
    """These hold nothing up."""
    item_count: int = 0

    def __iter__(self) -> Iterator[Item]:
        return iter((self.question, *self.notices) if self.question else self.notices)

    def __len__(self) -> int:
        return len(self.notices) + (self.question is not None)

    @property
    def requests(self) -> list[Item]:
        """The notices that ask for something, as one about a file does not."""
        return [item for item in self.notices if item.kind not in FILE_NOTICES]

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(item.id for item in (*self, self.displaced) if item)

    @property
    def fault(self) -> Item | None:
        return self.question if self.question and self.question.kind is ItemKind.FAULT else None


class RemoteState(Value, frozen=True):
    """What a track keeps on its git remote: checkpoints with `--anywhere`, and a pull request."""

    checkpoint: Checkpoint | None = None
    task: RemoteGitTask | None = None
    """The one under way. The loop waits for it."""
    tasks: int = 0
    error: str = ""
    """Why the last task failed."""
    pull_terms: PullTerms = PullTerms()
    pull: PublishedPull | None = None


class Merge(Value, frozen=True):
    commit: str
    branch: str
    onto: str = ""
    conflicts: tuple[str, ...] = ()
    applied: bool = False
    """The worktree is known to have it."""
    checked: CheckedTree | None = None
    """For an item, what the checks said of that commit, which becomes its start."""
    reason: str = ""


class Merges(Value, frozen=True):
    wanted: Merge | None = None
    current: Merge | None = None
    """It has begun, and lasts until work that has it is accepted and committed."""
    latest_commit: str | None = None
    """Of the last one that was applied."""


class ItemInHand(Value, frozen=True):
    """What the whole knows of an item's track, until that has landed or been set aside."""

    number: int
    iteration: int
    key: str
    name: str
    title: str
    worker: Worker
    previous: Worker | None
    """The same worktree, as the item before it had it."""
    began: float
    """The whole's time when it started. Items run side by side, so theirs is not added up."""
    controls: ItemControls
    report: ItemReport = ItemReport()
    reports: int = 0
    changed_settings: frozenset[str] = frozenset()

    @property
    def is_current(self) -> bool:
        return self.report.version == self.controls.version

    @property
    def rests(self) -> bool:
        return self.is_current and self.report.resting

    @property
    def is_stalled(self) -> bool:
        return self.is_current and self.report.stage in ("needs_you", "needs_turn")


class Parallel(Value, frozen=True):
    """The items of a plan that run in parallel."""

    items: tuple[ItemInHand, ...] = ()
    idle_workers: tuple[Worker, ...] = ()
    tip: str = ""
    """The commit of its branch from which the next item starts."""
    checks: tuple[Check, ...] = ()
    """Those that the baseline's results are of."""
    position: int = 0
    """Of the latest landing that it has heard of. They can be reported out of order."""
    unclaimed: bool = False
    """An item has landed since it last claimed COMPLETE."""
    doubt: str = ""
    """Why no pass can vouch for the work of some item, if none can."""

    # These only rise.
    count: int = 0
    workers: int = 0
    resumes: int = 0

    def numbered(self, number: int) -> ItemInHand:
        return next(one for one in self.items if one.number == number)


class OwnItem(Value, frozen=True):
    """What only an item's track has."""

    brief: ItemBrief
    controls: ItemControls
    accepted: bool = False
    """Its work has yet to land."""
    checks: tuple[Check, ...] = ()
    """Those with which it was accepted."""
    summary: str = ""
    commit_text: CommitText | None = None
    """Both are of the item's work, and not of a merge that followed."""
    end: ItemDone | ItemSetAside | None = None


class Attempt(Value, frozen=True):
    """What the track knows of the repair that is under way."""

    number: int
    sha: str
    failures: tuple[CiCheck, ...]
    step: int = -1
    request: repair_protocol.RepairRequest = repair_protocol.Nothing()
    answer: repair_protocol.Answer | None = None
    dispatched: bool = False
    reproduced: bool = False


class Repairs(Value, frozen=True):
    """CI repair: its policy, its count, and the attempt under way."""

    policy: RepairPolicy | None = None
    times_enabled: int = 0
    number: int = 0
    """It only rises. An attempt that sent nothing is numbered, but not `used`."""
    used: int = 0
    seen: tuple[str, ...] = ()
    """The red commits that have had their attempt."""
    unfixable_sha: str | None = None
    """The latest commit that no edit could fix. Once its jobs have run, it may get an attempt."""
    conflicted_sha: str | None = None
    """The latest commit of whose conflict a person has been told."""
    attempt: Attempt | None = None
    history: tuple[str, ...] = ()
    latest: repair_protocol.Result | None = None
    disabled: tuple[repair_protocol.Result, str] | None = None

    @property
    def enabled(self) -> bool:
        return self.policy is not None and self.disabled is None

    @property
    def enabled_or_closing(self) -> bool:
        """An attempt that was called off has yet to end its agent and keep its work."""
        return self.enabled or self.attempt is not None

    @property
    def holds_workspace(self) -> bool:
        return self.attempt is not None and isinstance(
            self.attempt.answer, repair_protocol.WorkspaceGranted
        )


class Track(Value, frozen=True):
    """The whole state. The busiest fields come first, since `replace` searches them in order."""

    assignment: Assignment
    settings: Settings
    phase: Phase = Ready()
    iteration: Iteration = Iteration()
    run: Run = Run()
    work: WorkState = WorkState()
    session: SessionView = SessionView()
    queue: tuple[Prompt, ...] = ()
    memory: Memory = Memory()

    # These only rise, so that no key or id is ever used twice.
    step_id: int = 0
    """Of the latest step: a turn, a round of checks, a set-up or a wait for a slot."""
    prompt_count: int = 0
    controls_version: int = 0
    """Raised to send a running turn new limits, an interrupt, or an answer to a permission."""

    plan: Plan | None = None
    plan_as_agent_left_it: PlanDifferences | None = None
    """How its file differs from the plan. None once an agent or check may have run since."""
    reread_asked: bool = False
    """A person has resumed the track, so the plan is read again even if no item is ready."""
    standing_prompts: tuple[Prompt, ...] = ()
    """What people have said with `--always`."""
    model_pinned: bool = False
    """Its model is the one that the agent first reported."""
    switched_from: AlternateAgent | None = None
    inbox: TrackInbox = TrackInbox()
    outbox: Outbox = Outbox()
    repairs: Repairs = Repairs()
    remote: RemoteState = RemoteState()
    merges: Merges = Merges()
    parallel: Parallel = Parallel()
    item: OwnItem | None = None
    removed: bool = False

    @property
    def name(self) -> str:
        return self.assignment.name

    @property
    def session_stream(self) -> str:
        return f"session/{self.name}/{self.session.number}"

    @property
    def escalated(self) -> bool:
        return self.iteration.open and self.iteration.escalated_to is not None

    @property
    def agent(self) -> Agent:
        """The one that takes the next turn."""
        stronger = self.iteration.escalated_to
        return stronger if stronger and self.iteration.open else self.settings.chosen_agent

    @property
    def failed_alike(self) -> list[Blocked]:
        """The latest items, if they failed in the same way and nobody has had them tried again."""
        failed = (one for one in self.run.blocked if one.key in self.run.failed_alike)
        return [one for one in failed if one.answer is None]

    @property
    def author(self) -> Agent:
        """The agent whose work this iteration is."""
        return self.iteration.escalated_to or self.settings.chosen_agent

    @property
    def commits_work(self) -> bool:
        return bool(self.settings.auto_commit or self.assignment.worktree or self.run.repairing)

    @property
    def sandboxed_folder(self) -> str:
        return self.assignment.workspace if self.settings.containment.sandboxed else ""

    @property
    def alternate(self) -> AlternateAgent | None:
        fallback = self.settings.fallback_agent
        return self.switched_from or (AlternateAgent(agent_named(fallback)) if fallback else None)

    @property
    def user_prompts(self) -> tuple[Prompt, ...]:
        return tuple(prompt for prompt in self.queue if prompt.kind == "person")

    @property
    def wants_merge(self) -> bool:
        """A merge is no part of a repair or of drafting an approach, and waits for those."""
        return self.merges.wanted is not None and isinstance(self.run.goal, DoTask)

    @property
    def current_merge(self) -> Merge | None:
        return self.merges.current if isinstance(self.run.goal, DoTask) else None

    @property
    def has_requests(self) -> bool:
        """Whether a prompt or a merge waits, so that the work is not over at a COMPLETE."""
        return bool(self.user_prompts) or self.wants_merge

    @property
    def accepted_progress(self) -> PlanProgress | None:
        """How far the plan had got when this iteration began."""
        return self.run.baseline.progress if self.run.baseline else self.work.progress

    @property
    def item_base(self) -> str:
        """The commit of the whole's branch that an item's work is built on."""
        return self.merges.latest_commit or self.assignment.first_commit

    @property
    def awaits_turn(self) -> bool:
        """An item's track has taken all the turns that the whole has given it so far."""
        return self.item is not None and self.run.spent.turns >= self.item.controls.turns

    def counts_corrections(self, violation: Violation) -> bool:
        """A converge loop may keep failing its checks, but not breaking the rules."""
        return self.settings.loop == "ralph" or violation.rule != "checks"

    def awaits_close(self, step_id: int) -> bool:
        """Whether this turn has been counted, and left processes that are not known to be gone."""
        counted = not isinstance(self.phase, Working)
        return counted and self.session.running and self.session.step_id == step_id

    # What it has used, the turn in flight included.

    @property
    def tokens(self) -> int:
        return self.run.spent.tokens + (self.phase.tokens if isinstance(self.phase, Working) else 0)

    @property
    def cost(self) -> float:
        return self.run.spent.cost + (self.phase.cost if isinstance(self.phase, Working) else 0)

    @property
    def spent_against_limits(self) -> Spent:
        """The turns and tokens that count against their limits."""
        if self.settings.free_approach and self.run.drafting:
            return Spent()
        free = self.run.spent_on_approach if self.settings.free_approach else Spent()
        return Spent(self.run.spent.turns - free.turns, self.tokens - free.tokens)

    @property
    def out_of_tokens(self) -> bool:
        limit = self.settings.max_tokens
        return limit is not None and self.spent_against_limits.tokens >= limit

    @property
    def out_of_money(self) -> bool:
        return self.settings.max_cost is not None and self.cost >= self.settings.max_cost

    @property
    def seconds_left(self) -> float:
        return self.settings.max_time - self.run.spent.seconds

    # Whether it is still going.

    @property
    def needs_person(self) -> bool:
        """A track rests in `Ready` only while its agent closes, or while every item is blocked.

        Blocked items and their notices change in separate events, so both are looked at.
        """
        resting = isinstance(self.phase, Ready) and not self.session.running
        items = self.parallel.items
        all_blocked = resting and (self.run.unanswered or items)
        all_ask = items and self.phase == RunningItems("running")
        all_ask = all_ask and all(one.is_stalled for one in items)
        return bool(self.inbox.question or ((all_blocked or all_ask) and self.inbox.notices))

    @property
    def resting(self) -> bool:
        """Whether no agent or check runs, and none will for a while."""
        if self.session.running:
            return False
        waits = isinstance(self.phase, Waiting) and self.phase.reason == "usage_limit"
        asks = isinstance(self.phase, Ready) and self.needs_person
        return waits or asks or isinstance(self.phase, (Paused, Finishing))

    @property
    def must_read_plan(self) -> bool:
        unread = self.plan is not None and self.plan_as_agent_left_it is None
        return unread and self.resting and not self.inbox.fault

    @property
    def owes_teardown(self) -> bool:
        """The next item takes over a worker as it stands."""
        passes_on = self.item and self.item.end and not self.work.withheld
        return bool(self.settings.teardown and self.work.is_set_up and not passes_on)

    @property
    def inactive(self) -> bool:
        """Whether its loop is off until a person or a repair starts it."""
        return isinstance(self.phase, (Ended, StandingBy))

    @property
    def conclusion(self) -> Conclusion | None:
        if isinstance(self.phase, Ended):
            return self.phase.conclusion
        return NOTHING_TO_REPAIR if self.inactive else None

    @property
    def ended_for_good(self) -> bool:
        """Whether it has ended, and no repair can wake it."""
        return self.inactive and not self.repairs.enabled_or_closing


UNSTARTED = Track(Assignment(name="", id="", task="", workspace=""), Settings())
