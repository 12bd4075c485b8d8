"""A tool is a function from one struct to another. Its schemas and description come from those."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from treadle.adapters.home import Home
from treadle.app.starting import renames
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.mcp.bounds import Json, bounded

MAX_ARGUMENT_BYTES = 1 << 20  # Far more than a task that a model writes out.


class Arguments(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


@dataclass(frozen=True)
class Tool:
    function: Callable[[Tracks, Any], object]
    writes: bool = False

    @property
    def name(self) -> str:
        return f"treadle_{self.function.__name__}"

    @property
    def description(self) -> str:
        return " ".join(inspect.cleandoc(self.function.__doc__ or "").split())

    @property
    def takes(self) -> type[Arguments]:
        kind: type[Arguments] = get_type_hints(self.function)["asked"]
        return kind

    @property
    def gives(self) -> type:
        kind: type = get_type_hints(self.function)["return"]
        return kind

    def call(self, home: Home, arguments: Mapping[str, Any]) -> Json:
        """This blocks. Each call opens the log, so that a slow one holds up no other."""
        asked = self.read(arguments)
        with Tracks.open(home) if self.writes else Tracks.peek(home) as tracks:
            if self.writes:
                renames.follow(tracks, Path(), os.environ)
            return bounded(self.function(tracks, asked))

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


def schema_of(kind: type) -> Json:
    """MCP wants an object at the top, where msgspec puts a reference."""
    _, definitions = msgspec.json.schema_components([kind])
    top: Json = definitions.pop(kind.__name__)
    return top | {"$defs": definitions} if definitions else top
