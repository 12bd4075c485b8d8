"""What tracks and sessions know of an agent, whichever program it is."""

from hashlib import blake2b
from typing import Literal

from treadle.engine.actor import Value

Permissions = Literal["allow", "deny", "ask"]

COMMANDS = ("command:", "acp:")  # The agents that are spelled with a whole command.


class Agent(Value, frozen=True):
    """Which program to run, and how. `command` is the shell command of a plain command agent."""

    name: str
    command: str | None = None
    model: str | None = None
    effort: str | None = None
    permissions: Permissions = "allow"
    """The answer to a request for anything but reading and editing files."""
    blocked_tools: tuple[str, ...] = ()
    """Besides those that wait for a person."""

    @property
    def account(self) -> str:
        """The same for all agents that share a usage limit."""
        kind, _, command = self.name.partition(":")
        command = self.command or command
        return f"{kind}-{blake2b(command.encode(), digest_size=6).hexdigest()}" if command else kind


class Containment(Value, frozen=True):
    """What an agent or check is kept from. `command` is a wrapper to run it in."""

    pass_env: tuple[str, ...] = ()
    sandbox: Literal["none", "bwrap"] = "none"
    command: str | None = None
    writable: tuple[str, ...] = ()
    no_push: str | None = None
    """A remote that `git push` must not reach."""

    @property
    def sandboxed(self) -> bool:
        return self.sandbox != "none" or bool(self.command)


UNCONFINED = Containment()


def split_model(spelling: str) -> tuple[str, str]:
    """AGENT@MODEL. A command is taken whole, since it may hold an @."""
    name, _, model = (
        (spelling, "", "") if spelling.startswith(COMMANDS) else spelling.partition("@")
    )
    return name, model


def agent_named(spelling: str) -> Agent:
    """An agent in one word, where `command:CMD` stands for a plain command."""
    kind, _, command = spelling.partition(":")
    return Agent(kind, command) if kind == "command" and command else Agent(spelling)


class Meter(Value, frozen=True):
    """A program's own running totals, from which the next turn's share is worked out."""

    tokens: int = 0
    cost: float = 0


UNUSED = Meter()


class Activity(Value, frozen=True):
    """Something an agent did during a turn: it spoke, used a tool or gave a warning."""

    kind: Literal["text", "tool", "warning"]
    text: str
