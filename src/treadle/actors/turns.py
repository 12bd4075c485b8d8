"""What a track and its session say to each other.

A turn's `serial` is unique within its track and never starts over, as its number does.
"""

from enum import StrEnum

from treadle.actors.agent import Agent
from treadle.actors.base import Value


class Bounds(Value, frozen=True):
    """How long a turn may go on. A higher revision replaces a lower one."""

    revision: int
    seconds: float
    interrupt: bool = False


class TurnRequest(Value, frozen=True):
    track: str
    track_id: str
    serial: int
    iteration: int
    number: int
    agent: Agent
    folder: str
    prompt: str


class Ending(StrEnum):
    REPLIED = "replied"
    FAILED = "failed"
    FATAL = "fatal"  # A failure that trying again cannot mend.
    KILLED = "killed"  # By something other than Treadle.
    INTERRUPTED = "interrupted"  # By Treadle: on request, or at a limit.


class Delivery(StrEnum):
    DELIVERED = "delivered"
    UNSENT = "unsent"
    UNKNOWN = "unknown"


class TurnResult(Value, frozen=True):
    ending: Ending
    delivery: Delivery
    text: str
    """The reply, or else what went wrong."""
    seconds: float = 0
    tokens: int = 0
    model: str | None = None
    effort: str | None = None


# From the track


class TakeTurn(Value, frozen=True):
    request: TurnRequest
    bounds: Bounds


class Close(Value, frozen=True):
    """End every process left by the turns up to this one. A later turn resumes the conversation."""

    serial: int


# From the session


class TokensUsed(Value, frozen=True):
    serial: int
    tokens: int


class TurnOver(Value, frozen=True):
    serial: int
    result: TurnResult
    running: bool
    """Whether the session still has processes."""


class Closed(Value, frozen=True):
    serial: int
