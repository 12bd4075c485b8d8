"""The table of commands, from which the IPC messages, web routes and MCP tools are derived.

A command of the command line imports only its own module, so that it starts quickly.
"""

from typing import Any

from treadle.app.commands import finishing, history, inbox, repairs, starts, tracks, watches
from treadle.app.commands.command import CommandRequest, CommandSpec

COMMANDS: dict[type[CommandRequest], CommandSpec[Any, Any]] = {
    command.request: command
    for module in (starts, tracks, inbox, history, finishing, repairs, watches)
    for command in vars(module).values()
    if isinstance(command, CommandSpec)
}
