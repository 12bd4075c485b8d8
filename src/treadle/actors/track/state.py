"""A track's state: the phase that it is in, and everything that it counts."""

from treadle.actors.agent import Agent, agent_named
from treadle.actors.checks import Check, CheckResult
from treadle.actors.claims import Claim
from treadle.actors.inbox import Item, ItemKind
from treadle.actors.outbox import Outbox
from treadle.actors.plans import Handover, Plan, PlanProgress
from treadle.actors.rounds import Round
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.attempts import Repairs
from treadle.actors.track.values import (
    Baseline,
    Breach,
    ChangedTestFiles,
    Checkpoint,
    Conclusion,
    Halt,
    Prompt,
    Purpose,
    RemoteGitTask,
    WaitReason,
)
from treadle.engine.actor import Instant, Tagged, Value


class Ready(Tagged, frozen=True):
    """Between steps."""


class Queued(Tagged, frozen=True):
    """The daemon runs only so many tracks at once, and takes them in the order they asked."""

    since: Instant


class Preparing(Tagged, frozen=True):
    """Its worktree is being made."""


class Working(Tagged, frozen=True):
    """The agent has the turn."""

    prompt: Prompt
    agent: Agent
    since: Instant | None = None
    tokens: int = 0
    cost: float = 0
    asking: tuple[str, Instant] | None = None
    """The request for permission that waits for a person, and since when."""
    answers: tuple[tuple[str, bool], ...] = ()
    waited: float = 0

    def waited_by(self, now: Instant) -> float:
        return self.waited + (max(0, now - self.asking[1]) if self.asking else 0)

    def worked_by(self, now: Instant) -> float:
        """By the calendar, so only to be shown. The turn's keeper measures what is charged."""
        return max(0, now - self.since - self.waited_by(now)) if self.since else 0


class Checking(Round, frozen=True):
    """A round is under way."""

    purpose: Purpose = Purpose.CLAIM
    opened: bool = False
    breach: Breach | None = None
    unverified: str = ""
    surveying: bool = False
    fresh: bool = False
    strays: tuple[str, ...] = ()
    suspects: ChangedTestFiles | None = None

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.settings.checks


class Keeping(Tagged, frozen=True):
    """A tree is being put under a private ref, and a claim's committed or pushed."""

    tree: str
    claim: Claim | None = None
    unverified: str = ""
    accepted: bool = True
    """False while the claim's acceptance waits for the remote to have the work."""


class Shelving(Tagged, frozen=True):
    """A blocked item's edits are being set aside."""

    key: str
    title: str
    summary: str
    question: str


class Waiting(Tagged, frozen=True):
    reason: WaitReason
    since: Instant
    until: Instant


class Paused(Tagged, frozen=True):
    pass


class Finishing(Tagged, frozen=True):
    conclusion: Conclusion


class Ended(Tagged, frozen=True):
    conclusion: Conclusion


Phase = (
    Ready
    | Queued
    | Preparing
    | Working
    | Checking
    | Keeping
    | Shelving
    | Waiting
    | Paused
    | Finishing
    | Ended
)


class Spent(Value, frozen=True):
    turns: int = 0
    tokens: int = 0
    seconds: float = 0
    errors: int = 0
    cost: float = 0
    free_turns: int = 0
    """Those that a usage limit cut short. They have a number, and count against no limit."""


class Tries(Value, frozen=True):
    """The second chances used in this iteration."""

    nudges: int = 0
    corrections: int = 0
    waits: int = 0
    rounds: int = 0
    failures: int = 0
    usage_waits: int = 0
    fallback: bool = False
    breached: tuple[str, ...] = ()
    """The rule of each rejection. Of some, the agent is told only once."""


class Rejection(Value, frozen=True):
    claim: Claim
    breach: Breach


class SessionView(Value, frozen=True):
    """What the track knows of its latest session."""

    number: int = 0
    serial: int = 0
    """Its latest turn."""
    briefed: bool = False
    running: bool = False
    retired: bool = True
    closing: bool = False
    """Its processes must be gone before its next turn, even if the reason has passed."""


class StandbyAgent(Value, frozen=True):
    """The agent that is not in use, and when its own usage limit ends. None is never."""

    agent: Agent
    free_at: Instant | None = 0


class Blocked(Value, frozen=True):
    """An item of the plan whose edits were set aside."""

    key: str
    title: str
    question: str
    base: str
    ref: str
    item: str
    answer: str | None = None
    left: bool = False


class Track(Value, frozen=True):
    """What changes most often stands first, since `replace` searches the fields in order."""

    assignment: Assignment
    settings: Settings

    # The iteration
    phase: Phase = Ready()
    tries: Tries = Tries()
    session: SessionView = SessionView()
    claim: Claim | None = None
    """A NEXT or COMPLETE that has no verdict yet."""
    spent: Spent = Spent()
    queue: tuple[Prompt, ...] = ()
    iteration: int = 0
    iteration_open: bool = False
    has_slot: bool = False
    rejected: Rejection | None = None
    """The latest verdict, until the agent is told of it."""
    told: tuple[str, ...] = ()
    """What people have said in this iteration, should it have to begin again elsewhere."""
    denied: tuple[str, ...] = ()
    """What the agent has been refused since it last made progress."""
    draft: str = ""
    """An approach that has yet to be put to a person."""

    # The work
    stalls: int = 0
    """Verdicts in a row whose mark had been seen before."""
    marks: tuple[str, ...] = ()
    """Digests of the tree and check output at recent verdicts."""
    failed: tuple[tuple[str, str], ...] = ()
    """The work and the check, for each recent failure at a claim."""
    work: str = ""
    head: str | None = None
    tree: str = ""
    progress: PlanProgress | None = None
    latest: tuple[CheckResult, ...] = ()
    """With `tree` and `progress`, what the latest round saw, accepted or not."""
    baseline: Baseline | None = None
    diff_lines: int | None = None
    edits_left: bool = False
    """A blocked item's are in the files, so the baseline is to be taken again."""
    withheld: frozenset[str] = frozenset()
    check_artifacts: tuple[str, ...] = ()
    """What checks had made before the workspace had a ledger."""
    origin: str | None = None
    base: str | None = None
    """`origin`, with what merges of the base branch have brought."""

    # These only rise, so that no key or id is ever used twice.
    serial: int = 0
    prompts: int = 0
    revision: int = 0
    items: int = 0
    remote_tasks: int = 0

    # The run
    run: int = 1
    prepared: bool = False
    plan: Plan | None = None
    handover: Handover | None = None
    blocked: tuple[Blocked, ...] = ()
    pinned: bool = False
    """Its model is the one that the agent first reported."""
    switched_from: StandbyAgent | None = None
    recovered: bool = False
    drafts: int = 0
    approach: str | None = None
    on_approach: Spent = Spent()
    """The part of `spent` from before the approach was approved."""

    # People
    halt: Halt | None = None
    stop_with: Conclusion | None = None
    question: Item | None = None
    """Nothing goes on until a person has settled it."""
    displaced: Item | None = None
    """A question that comes back when the fault that took its place is settled."""
    notices: tuple[Item, ...] = ()
    outbox: Outbox = Outbox()
    granted: tuple[str, ...] = ()

    # Repairs
    repairs: Repairs = Repairs()
    repair_evidence: str | None = None
    """The evidence of a CI failure, while fixing it stands in for the task."""

    # Moving between machines
    checkpoint: Checkpoint | None = None
    remote_task: RemoteGitTask | None = None
    remote_task_error: str = ""

    @property
    def name(self) -> str:
        return self.assignment.name

    @property
    def commits(self) -> bool:
        return bool(self.settings.auto_commit or self.assignment.worktree or self.repair_evidence)

    @property
    def tokens(self) -> int:
        """All that were used, the turn in flight included."""
        return self.spent.tokens + (self.phase.tokens if isinstance(self.phase, Working) else 0)

    @property
    def cost(self) -> float:
        return self.spent.cost + (self.phase.cost if isinstance(self.phase, Working) else 0)

    @property
    def out_of_money(self) -> bool:
        return self.settings.max_cost is not None and self.cost >= self.settings.max_cost

    @property
    def turn_number(self) -> int:
        return self.spent.turns + self.spent.free_turns

    @property
    def act_turn(self) -> int:
        """The latest turn's number, if those that drafted the approach are left out."""
        return self.turn_number - self.on_approach.turns - self.on_approach.free_turns

    @property
    def counted(self) -> Spent:
        """The turns and tokens that count against their limits."""
        if self.settings.free_approach and self.drafting:
            return Spent()
        free = self.on_approach if self.settings.free_approach else Spent()
        return Spent(self.spent.turns - free.turns, self.tokens - free.tokens)

    @property
    def standby(self) -> StandbyAgent | None:
        fallback = self.settings.fallback_agent
        return self.switched_from or (StandbyAgent(agent_named(fallback)) if fallback else None)

    @property
    def from_people(self) -> tuple[Prompt, ...]:
        return tuple(prompt for prompt in self.queue if prompt.kind == "person")

    @property
    def spoken_to(self) -> bool:
        return bool(self.from_people)

    @property
    def inbox(self) -> tuple[Item, ...]:
        return (self.question, *self.notices) if self.question else self.notices

    @property
    def open_items(self) -> frozenset[str]:
        return frozenset(item.id for item in (*self.inbox, self.displaced) if item)

    @property
    def sandboxed_folder(self) -> str:
        return self.assignment.workspace if self.settings.containment.sandboxed else ""

    @property
    def unanswered(self) -> frozenset[str]:
        return frozenset(item.key for item in self.blocked if item.answer is None)

    @property
    def needs_person(self) -> bool:
        """A track rests in `Ready` only while its agent closes, or while every item is blocked.

        An item is blocked one event before its notice comes, and answered one after that goes.
        """
        resting = isinstance(self.phase, Ready) and not self.session.running
        return self.question is not None or (resting and bool(self.unanswered and self.notices))

    @property
    def out_of_tokens(self) -> bool:
        limit = self.settings.max_tokens
        return limit is not None and self.counted.tokens >= limit

    @property
    def seconds_left(self) -> float:
        return self.settings.max_time - self.spent.seconds

    @property
    def drafting(self) -> bool:
        return self.settings.plan_first and self.approach is None and not self.repair_evidence

    @property
    def accepted_progress(self) -> PlanProgress | None:
        """How far the plan had got when this iteration began."""
        return self.baseline.progress if self.baseline else self.progress

    def counts_corrections(self, breach: Breach) -> bool:
        """A converge loop may go on failing its checks, but not breaking the rules."""
        return self.settings.loop == "ralph" or breach.rule != "checks"

    @property
    def changed(self) -> bool:
        """Whether the latest round saw any change that is neither a check's nor the base's."""
        start = self.base or self.origin
        return bool(start and self.tree) and start not in (self.work, self.tree)

    @property
    def stopping(self) -> bool:
        return self.halt in (Halt.STOP, Halt.STOP_NOW)

    @property
    def fault(self) -> Item | None:
        return self.question if self.question and self.question.kind is ItemKind.FAULT else None

    @property
    def session_stream(self) -> str:
        return f"session/{self.name}/{self.session.number}"

    @property
    def conclusion(self) -> Conclusion | None:
        return self.phase.conclusion if isinstance(self.phase, Ended) else None

    @property
    def over(self) -> bool:
        """Whether it has ended, and no repair can wake it."""
        return self.conclusion is not None and not self.repairs.active

    def awaits_close(self, serial: int) -> bool:
        """Whether this turn has been counted, and left processes that are not known to be gone."""
        counted = not isinstance(self.phase, Working)
        return counted and self.session.running and self.session.serial == serial


UNSTARTED = Track(Assignment(name="", id="", task="", workspace=""), Settings())
