"""What a track and its session say to each other.

A turn's `step_id` is unique within its track and never starts over, as its number does.
"""

from enum import StrEnum

from msgspec import field

from treadle.actors.agent import UNCONFINED, Agent, Containment
from treadle.actors.quota import account_of
from treadle.engine.actor import Instant, Value
from treadle.engine.owner import Machine

REPLY_CHARACTERS = 64_000  # An approach, a question and a review must all be whole.


class TurnControls(Value, frozen=True):
    """How long a turn may go on. A higher version replaces a lower one."""

    version: int = field(name="revision")
    seconds: float
    """Of work: its waits for a person are left out, here and in its result."""
    interrupt: bool = False
    answers: tuple[tuple[str, bool], ...] = ()
    """For each request for permission that a person has settled, its id and whether it may."""


class Reminder(Value, frozen=True):
    """Said mid-turn, once in a session, when the context is this full."""

    percent: int
    text: str


class Permission(Value, frozen=True):
    id: str
    what: str
    """The tool and what it is to do, such as "Bash: make install"."""


class TurnRequest(Value, frozen=True):
    track: str
    track_id: str
    step_id: int = field(name="serial")
    iteration: int
    number: int
    agent: Agent
    folder: str
    prompt: str
    silence: float | None = None
    """Seconds with no output and no tool running, after which the turn has hung."""
    limit_patterns: tuple[str, ...] = ()
    granted: tuple[str, ...] = ()
    """What a person has allowed although the policy denies it."""
    reminders: tuple[Reminder, ...] = ()
    underway: bool = False
    """The agent has begun the turn by itself. The prompt is only for a process that is new."""
    containment: Containment = UNCONFINED
    machine: Machine | None = None
    plan_item: str = ""
    """The id of the item that the agent is given."""

    @property
    def account(self) -> str:
        return account_of(self.agent, self.machine)


class Ending(StrEnum):
    REPLIED = "replied"
    FAILED = "failed"
    FATAL = "fatal"  # A failure that trying again cannot fix.
    LIMITED = "limited"  # By the agent's usage limit.
    KILLED = "killed"  # By something other than Treadle.
    INTERRUPTED = "interrupted"  # By Treadle: on request, or at a limit.


class PromptDelivery(StrEnum):
    DELIVERED = "delivered"
    UNSENT = "unsent"
    UNKNOWN = "unknown"


class Overwritten(Value, frozen=True):
    """Files that held a person's uncommitted work before a turn, and did not after it."""

    paths: tuple[str, ...]
    count: int
    restore: str
    """The command that brings it back."""


class TurnResult(Value, frozen=True):
    ending: Ending
    delivery: PromptDelivery
    text: str
    """The reply, or else what went wrong."""
    seconds: float = 0
    tokens: int = 0
    model: str | None = None
    effort: str | None = None
    cost: float = 0
    quota_reset: Instant | None = field(default=None, name="reset")
    """When a usage limit ends, if that is known. It is after the turn's end."""
    background: bool = False
    """It ended with a tool still running, whose result the agent awaits."""
    denied: tuple[str, ...] = ()
    forgotten: bool = False
    """The agent cannot resume the session."""
    overwritten: Overwritten | None = None
    withdrawn: bool = False
    """The agent took the prompt, and then took it back out of the conversation."""


# From the track


class TakeTurn(Value, frozen=True):
    request: TurnRequest
    controls: TurnControls


class Close(Value, frozen=True):
    """End every process left by the turns up to this one. A later turn resumes the conversation."""

    step_id: int


class Listen(Value, frozen=True):
    """Say when the background work that this turn left has given a result."""

    step_id: int


# From the session


class Used(Value, frozen=True):
    step_id: int
    tokens: int
    cost: float = 0


class PermissionWanted(Value, frozen=True):
    step_id: int
    request: Permission


class BackgroundResult(Value, frozen=True):
    step_id: int
    agent_began_turn: bool
    """The agent has begun a turn by itself."""


class TurnOver(Value, frozen=True):
    step_id: int
    result: TurnResult
    running: bool
    """Whether the session still has processes."""
    conversation: str | None = None


class Closed(Value, frozen=True):
    step_id: int
