"""The values that a track's events and state are made of. They are a storage format too."""

from enum import StrEnum
from typing import Literal

from msgspec import field

from treadle.actors.checks import CheckResult
from treadle.actors.inbox import ItemKind
from treadle.actors.plans import PlanProgress
from treadle.engine.actor import Value


class Outcome(StrEnum):
    COMPLETE = "complete"
    MAX_ITERATIONS = "max_iterations"
    MAX_TURNS = "max_turns"
    MAX_TOKENS = "max_tokens"
    MAX_COST = "max_cost"
    MAX_TIME = "max_time"
    STUCK = "stuck"
    TAMPERED = "tampered"
    AGENT_ERROR = "agent_error"
    STOPPED = "stopped"


class Conclusion(Value, frozen=True):
    outcome: Outcome
    reason: str
    verified: bool = False
    demonstrated: bool = False
    """Besides, a test or check fails without the work and passes with it."""


class Halt(StrEnum):
    """What a person may ask of a running track, from the mildest up."""

    PAUSE = "pause"
    STOP = "stop"
    STOP_NOW = "stop_now"


PromptKind = Literal[
    "task", "go_on", "nudge", "correction", "recheck", "background", "repair", "person"
]


Paragraph = str | CheckResult
"""Words, or a check whose output is to be quoted."""


class Prompt(Value, frozen=True):
    """One entry of the prompt queue. The task is added when it is sent, if the agent lacks it."""

    id: str
    kind: PromptKind
    text: str
    maybe_delivered: bool = field(default=False, name="doubtful")
    """It may have reached the agent already, so only a person can have it sent again."""
    approved: bool = False
    said_by: str = ""
    """Who gave it with `say`. Treadle never repeats such words by itself."""
    parts: tuple[Paragraph, ...] = ()
    """What the text was made of, if it quotes checks in a repair, where they may have to shrink."""
    always: bool = False
    """Every later session is told it too, until a person withdraws it."""
    reviewed_tree: str = ""
    """The tree that it comments on, if it is a person's review."""

    @property
    def paragraphs(self) -> tuple[Paragraph, ...]:
        return self.parts or (self.text,)


class Purpose(StrEnum):
    """What a round of checks is for."""

    BASELINE = "baseline"  # What passes before the agent has begun?
    DRAFT = "draft"  # Did the agent leave the files alone while it drafted its approach?
    CLAIM = "claim"
    GUARD = "guard"  # Do the checks pass with the tests as they were at the start?
    RECENT_GUARD = "recent_guard"  # And as they were at the last accepted claim?
    OLD_CODE = "old_code"  # Do the new and changed tests fail without the work?
    REVIEW = "review"
    RECOVERY = "recovery"  # Diagnostics for an agent that is stuck.
    WORKSPACE_RECHECK = "comparison"  # Does what failed in a fresh checkout pass in the workspace?


GUARDS = (Purpose.GUARD, Purpose.RECENT_GUARD)


class Violation(Value, frozen=True):
    """Why work is not accepted."""

    rule: Literal[
        "checks",
        "plan",
        "protect",
        "guard",
        "draft",
        "lost",
        "git",
        "submodule",
        "secret",
        "undelivered",
        "review",
        "merge",
    ]
    reason: str


class Withheld(Value, frozen=True):
    """A file, or a change to one, that is private or too large, and so is left out of the work."""

    path: str
    kind: Literal["copied", "personal", "credentials", "secret", "large"]
    committed: bool = False
    """The agent has committed it, on a branch that is not Treadle's to rewrite."""


class SubmoduleWork(Value, frozen=True):
    """Work in submodules, which no tree can hold."""

    reason: str
    digest: str
    """Changes whenever that work does."""


class ChangedTestFiles(Value, frozen=True):
    """Tests and their configuration that have changed since the track began."""

    paths: tuple[str, ...]
    diff: str
    unaffected: tuple[str, ...] = ()
    """Commands that merely read or lint them, and are not run again."""


class NewTests(Value, frozen=True):
    """The files with new or changed tests, which have been laid over the old code."""

    paths: tuple[str, ...]
    commands: tuple[str, ...]
    """Those of the checks that may run them."""


class Spent(Value, frozen=True):
    turns: int = 0
    tokens: int = 0
    seconds: float = 0
    errors: int = 0
    cost: float = 0
    free_turns: int = 0
    """Those that a usage limit cut short. They have a number, and count against no limit."""
    review_tokens: int = 0
    review_cost: float = 0
    """With `review_tokens`, the part of `tokens` and `cost` that went on reviews."""


class Waiver(Value, frozen=True):
    """A person has allowed changes to tests, so no pass that depends on them is verified."""

    reason: str
    names: tuple[str, ...]
    """Of those tests, and of the checks whose tests are not counted."""


class Baseline(Value, frozen=True):
    """A tree, what the checks said of it, and how far the plan had got."""

    tree: str
    results: tuple[CheckResult, ...]
    progress: PlanProgress | None = None


class Checkpoint(Value, frozen=True):
    """Accepted work as the remote has it."""

    ref: str
    head: str
    """The tip of the track's branch."""
    tree: str


RemoteGitTask = Literal["push_branch", "hand_in", "clean_up", "pull_request"]
"""What a track's own host does between its steps or after its end. But for the last, they are
for an `--anywhere` track."""


class PullTerms(Value, frozen=True):
    github: str | None = None
    """OWNER/REPO. By default, the remote's."""
    draft: bool = False
    repair: bool = False
    """CI repair is to be turned on once the pull request is open."""


class PublishedPull(Value, frozen=True):
    github: str
    number: int
    url: str
    head: str
    state: Literal["open", "draft", "merged", "closed"]


FILE_NOTICES = (ItemKind.WITHHELD, ItemKind.OVERWRITTEN)
"""Notices about a person's files, which ask nothing of the track."""


SetAsideCause = Literal["blocked", "failed", "dropped"]
"""The agent asked a question, or could not do the item, or a person no longer wants it."""


WaitReason = Literal["retry", "background", "usage_limit"]
