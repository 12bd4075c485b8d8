"""The agents that Treadle knows. A new one is a dialect in a file of its own and a line here."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from treadle.actors.agent import Agent

if TYPE_CHECKING:  # Every command's help names the agents, and should not pay for more.
    from treadle.adapters.agents.dialect import Dialect


class Kind(NamedTuple):
    dialect: str
    """A class in this package, by name: it is imported only when a track uses it."""
    program: str | None = None
    """The executable. Without one, the user gives a whole command, as in `KIND:CMD`."""


KINDS = {
    "claude": Kind("claude:Claude", "claude"),
    "codex": Kind("codex:Codex", "codex"),
    "pi": Kind("pi:Pi", "pi"),
    "opencode": Kind("acp.presets:OpenCode", "opencode"),
    "copilot": Kind("acp.presets:Copilot", "copilot"),
    "gemini": Kind("acp.presets:Gemini", "gemini"),
    "cursor": Kind("acp.presets:Cursor", "cursor-agent"),
    "acp": Kind("acp.dialect:Acp"),
    "command": Kind("command:Command"),
}

PROGRAMS = {name: kind.program for name, kind in KINDS.items() if kind.program}
"""Each agent's executable, in the order in which to look for one on PATH."""


def dialect_for(agent: Agent) -> "type[Dialect]":
    module, name = KINDS[agent.name.partition(":")[0]].dialect.split(":")
    dialect: type[Dialect] = getattr(import_module(f"treadle.adapters.agents.{module}"), name)
    return dialect
