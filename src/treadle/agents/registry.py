"""The agents that Treadle knows. A new one is a dialect in a file of its own and a line here."""

from treadle.agents.claude import Claude
from treadle.agents.codex import Codex
from treadle.agents.command import Command
from treadle.agents.dialect import Dialect

DIALECTS: dict[str, type[Dialect]] = {
    "claude": Claude,
    "codex": Codex,
    "command": Command,
}

PROGRAMS: dict[str, str] = {
    name: dialect.program for name, dialect in DIALECTS.items() if dialect.program
}
"""Each agent's executable, in the order in which to look for one on PATH."""
