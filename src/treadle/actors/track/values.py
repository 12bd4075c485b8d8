"""The values that a track's events and state are made of. They are a storage format too."""

from enum import StrEnum
from typing import Literal

from treadle.actors.base import Value


class Outcome(StrEnum):
    COMPLETE = "complete"
    MAX_ITERATIONS = "max_iterations"
    MAX_TURNS = "max_turns"
    MAX_TOKENS = "max_tokens"
    MAX_TIME = "max_time"
    STUCK = "stuck"
    AGENT_ERROR = "agent_error"
    STOPPED = "stopped"


class Conclusion(Value, frozen=True):
    outcome: Outcome
    reason: str
    verified: bool = False


class Halt(StrEnum):
    """What a person may ask of a running track, from the mildest up."""

    PAUSE = "pause"
    STOP = "stop"
    STOP_NOW = "stop_now"


PromptKind = Literal["task", "go_on", "nudge", "correction", "recheck", "person"]


class Prompt(Value, frozen=True):
    """One entry of the prompt queue. The task is added when it is sent, if the agent lacks it."""

    id: str
    kind: PromptKind
    text: str
    doubtful: bool = False
    """It may have reached the agent already, so only a person can have it sent again."""


class CheckResult(Value, frozen=True):
    name: str
    passed: bool
    summary: str
    """How it ended, such as "exit 1"."""
    output: str = ""
    fingerprint: str = ""
    seconds: float = 0
    attempt: int = 1

    @property
    def flaky(self) -> bool:
        return self.passed and self.attempt > 1


class Baseline(Value, frozen=True):
    """A tree, and what the checks said of it."""

    tree: str
    results: tuple[CheckResult, ...]


class ItemKind(StrEnum):
    DELIVERY = "delivery"
    BLOCKED = "blocked"
    FAULT = "fault"


class Item(Value, frozen=True):
    """Something in the inbox."""

    id: str
    kind: ItemKind
    summary: str
    evidence: str = ""
    effect: str = ""
    """The key of the effect at fault."""


class Action(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    ANSWER = "answer"
    DISMISS = "dismiss"


WaitReason = Literal["retry", "background"]
