"""What tracks and sessions know of an agent, whichever program it is."""

from typing import Literal

from treadle.actors.base import Value


class Agent(Value, frozen=True):
    """Which program to run, and how. `command` is the shell command of a plain command agent."""

    name: str
    command: str | None = None
    model: str | None = None
    effort: str | None = None


class Activity(Value, frozen=True):
    """Something an agent did during a turn: it spoke, used a tool or gave a warning."""

    kind: Literal["text", "tool", "warning"]
    text: str
