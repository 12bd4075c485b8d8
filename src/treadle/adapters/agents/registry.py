"""The agents that Treadle knows. A new one is a dialect and a line here."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from treadle.actors.agent import Agent

if TYPE_CHECKING:  # Every command's help names the agents, and should not pay for more.
    from treadle.adapters.agents.dialect import Dialect


class AgentKind(NamedTuple):
    dialect: str
    """A class in this package, by name: it is imported only when a track uses it."""
    program: str | None = None
    """The executable. Without one, the user gives a whole command, as in `KIND:CMD`."""


KINDS = {
    "claude": AgentKind("claude:Claude", "claude"),
    "codex": AgentKind("codex:Codex", "codex"),
    "pi": AgentKind("pi:Pi", "pi"),
    "opencode": AgentKind("acp_agents:OpenCode", "opencode"),
    "copilot": AgentKind("acp_agents:Copilot", "copilot"),
    "gemini": AgentKind("gemini:Gemini", "gemini"),
    "cursor": AgentKind("acp_agents:Cursor", "cursor-agent"),
    "acp": AgentKind("acp:Acp"),
    "command": AgentKind("command:CommandAgent"),
}

PROGRAMS = {name: kind.program for name, kind in KINDS.items() if kind.program}
"""Each agent's executable, in the order in which to look for one on PATH."""


def dialect_for(agent: Agent) -> "type[Dialect]":
    module, name = KINDS[agent.name.partition(":")[0]].dialect.split(":")
    dialect: type[Dialect] = getattr(import_module(f"treadle.adapters.agents.{module}"), name)
    return dialect
