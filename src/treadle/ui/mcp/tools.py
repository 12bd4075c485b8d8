"""A tool for each command that the table offers here, with schemas derived from its structs.

The caller is an agent, so a tool has no argument for a field that the table withholds, nor for any
setting that the table does not list.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta
from msgspec.structs import asdict, fields

from treadle.adapters.home import Home
from treadle.app import renames
from treadle.app.authority import person
from treadle.app.commands.command import Caller, CommandSpec, Interface, McpTool
from treadle.app.commands.table import COMMANDS
from treadle.app.commands.watches import GitHubName
from treadle.app.settings.options import OptionSpec
from treadle.app.starting.request import folder_named
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.mcp.read_tools import READ_TOOLS, Arguments, Name
from treadle.ui.mcp.result_size import Json, bounded
from treadle.views.status import Status

MAX_ARGUMENT_BYTES = 1 << 20  # Far more than a task that a model writes out.

Duration = Annotated[str, Meta(description='Such as "90s" or "1h30m".')]

OPTION_TYPES: dict[str, Any] = {
    "agent": Annotated[str, Meta(description="Such as claude, codex or pi.")],
    "loop": Literal["ralph", "converge"],
    "checks": Annotated[list[str], Meta(description="Shell commands that must pass.")],
    **dict.fromkeys(("max_iterations", "max_turns", "max_tokens"), int),
    "max_cost": Annotated[float, Meta(description="In US dollars.")],
    "max_time": Duration,
    "worktree": Annotated[bool, Meta(description="Work apart, on a new branch.")],
    "base": Annotated[str, Meta(description="Where that branch starts.")],
    "plan": Annotated[str, Meta(description="A checklist file to work through.")],
    "github": GitHubName,
    "label": Annotated[str, Meta(description="Of the issues to work on.")],
    "every": Duration,
}
"""How a setting or a term is shown to a model. Any other is plain text."""

OWN_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "track": ("name", Name),
    "task": ("task", Annotated[str, Meta(description="What the agent is to do, or @FILE.")]),
    "folder": (
        "folder",
        Annotated[str, Meta(description="In a git repository. By default, this one.")],
        ".",
    ),
}
"""The argument for a field of a request, where it is not the field itself."""

ID = "id", Annotated[str, Meta(description="Said again with this, it acts once.")] | None, None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    takes: type[Arguments]
    gives: type
    writes: bool
    function: Callable[[Caller, Any], object]

    def call(self, home: Home, arguments: Mapping[str, Any]) -> Json:
        """This blocks. Each call opens the log, so that a slow one holds up no other."""
        asked = self.read(arguments)
        # The key becomes the cause of the command's events, so each of them tells its source.
        key = f"mcp/{getattr(asked, 'id', None) or os.urandom(8).hex()}"
        with Tracks.open(home) if self.writes else Tracks.peek(home) as tracks:
            if self.writes:
                renames.follow(tracks, Path(), os.environ)
            caller = Caller(tracks, Interface.MCP, f"{person()}'s agent, over MCP", os.environ, key)
            return bounded(self.function(caller, asked))

    def read(self, arguments: Mapping[str, Any]) -> Arguments:
        known = self.takes.__struct_fields__
        if unknown := next((key for key in arguments if key not in known), None):
            near = get_close_matches(unknown, known, n=1)
            hint = f'Did you mean "{near[0]}"?' if near else f"It takes {', '.join(known)}."
            raise TreadleError(f'{self.name} has no argument "{unknown}". {hint}')
        if len(msgspec.json.encode(arguments)) > MAX_ARGUMENT_BYTES:
            raise TreadleError(
                f"{self.name} takes at most {MAX_ARGUMENT_BYTES:,} bytes of arguments. "
                "Put long text in a file, and name the file."
            )
        given = {key: value for key, value in arguments.items() if value is not None}
        try:
            return msgspec.convert(given, self.takes, strict=False)
        except msgspec.ValidationError as error:
            raise TreadleError(f"{self.name}: {error}. See its input schema.") from error


def tool_for(command: CommandSpec[Any, Any], offer: McpTool) -> Tool:
    if function := READ_TOOLS.get(offer.name):
        hints, words = get_type_hints(function), function.__doc__
        takes, gives = hints["asked"], hints["return"]
    else:
        function, words = partial(send, command), offer.description or command.request.__doc__
        title, arguments = command.request.__name__, [*arguments_of(command, offer)]
        takes = msgspec.defstruct(title, arguments, bases=(Arguments,), kw_only=True)
        # Only an inbox item can leave a reply without its track, and no tool settles one.
        results = [
            (one.name, Status if one.name == "track" else one.type) for one in fields(command.reply)
        ]
        gives = msgspec.defstruct(command.reply.__name__, results)
    description, writes = " ".join((words or "").split()), not command.access.read_only
    return Tool(f"treadle_{offer.name}", description, takes, gives, writes, function)


def arguments_of(command: CommandSpec[Any, Any], offer: McpTool) -> Iterator[Any]:
    for field in command.fields:
        if field.name in OWN_ARGUMENTS:
            yield OWN_ARGUMENTS[field.name]
        elif field.name != "environment" and field.name not in command.access.options:
            yield field.name, field.type, *([] if field.required else [field.default])
    yield from ((key, OPTION_TYPES.get(key, str) | None, None) for key in offer.options)
    if offer.takes_id:
        yield ID


def send(command: CommandSpec[Any, Any], caller: Caller, asked: Arguments) -> object:
    typed = {name: value for name, value in asdict(asked).items() if value is not None}
    given: dict[str, Any] = {}
    for name in (field.name for field in command.fields):
        if name == "environment":
            given[name] = dict(os.environ)
        elif name == "folder":
            given[name] = str(folder_named(typed[name], Path.cwd()))
        elif options := command.access.options.get(name):
            given[name] = {
                one.key: read(one, typed[one.key]) for one in options if one.key in typed
            }
        elif (argument := OWN_ARGUMENTS.get(name, [name])[0]) in typed:
            given[name] = typed[argument]
    return asdict(command.send(caller, command.request(**given)))


def read(option: OptionSpec, value: object) -> object:
    try:
        return option.kind.read(value)
    except ValueError as error:
        raise TreadleError(f'"{option.key}" cannot be used: {error}.') from error


def schema_of(kind: type) -> Json:
    """MCP wants an object at the top, where msgspec puts a reference."""
    _, definitions = msgspec.json.schema_components([kind])
    top: Json = definitions.pop(kind.__name__)
    return top | {"$defs": definitions} if definitions else top


TOOLS = sorted(
    (tool_for(command, offer) for command in COMMANDS.values() if (offer := command.access.mcp)),
    key=lambda tool: tool.writes,
)
