"""Translating a message on the socket into a command of the table, and its reply into one."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from treadle.adapters.home import Home
from treadle.app.commands.command import Caller, CommandReply, CommandRequest, Flags, Interface
from treadle.app.commands.table import COMMANDS
from treadle.app.settings import config
from treadle.app.settings.options import OptionSpec
from treadle.app.tracks import Tracks
from treadle.engine.actor import Value
from treadle.errors import TreadleError
from treadle.text import values
from treadle.ui.ipc import protocol as p

SOURCE = "a client of the daemon"

REQUESTS: Any = reduce(or_, [p.Ping, p.Shutdown, p.Poll, *COMMANDS])
REPLIES: Any = reduce(or_, [p.Running, *(one.reply for one in COMMANDS.values()), p.RefusedReply])


class Envelope(msgspec.Struct):
    """What a request of any version has."""

    version: int
    id: str | None = None


def perform(home: Home, request: CommandRequest, key: str) -> CommandReply:
    """This blocks. It opens the log as any other process would, so it cannot hold up a track."""
    command = COMMANDS[type(request)]
    if (folder := getattr(request, "folder", None)) and not Path(folder).is_dir():
        raise TreadleError(f"{folder} is not a folder. Name one in a git repository.")
    flags = {
        field: read_flags(field, getattr(request, field), options)
        for field, options in command.access.options.items()
    }
    with Tracks.open(home) as tracks:
        caller = Caller(tracks, Interface.IPC, SOURCE, None, key)
        reply: CommandReply = command(caller, replace(request, **flags))
    return reply


def read_flags(field: str, table: Flags, options: Sequence[OptionSpec]) -> Flags:
    """Read as `treadle.toml` is, and held to the flags that the command line has."""
    readers = {option.key: option.kind.read for option in options}
    if field == "settings":
        flags = config.read_table(table, field, personal=True)
        if others := ", ".join(sorted(flags.keys() - readers)):
            raise TreadleError(f"settings: this request cannot set {others}. Leave that out.")
        return flags
    read = {}
    try:
        for key, value in values.fields(table, readers).items():
            with values.within(key):
                read[key] = readers[key](value)
    except ValueError as error:
        raise TreadleError(f"{field}: {str(error).rstrip('.')}.") from error
    return read


def write(request_id: str | None, answer: Value) -> bytes:
    try:
        return msgspec.json.encode(p.ReplyMessage(p.VERSION, request_id, answer))
    except UnicodeEncodeError as error:  # It names a file whose name is not UTF-8.
        return write(request_id, p.RefusedReply("failed", ascii(error.object)))


def read(data: bytes) -> tuple[str | None, p.RequestMessage[Any] | p.RefusedReply]:
    if len(data) > p.MAX_REQUEST_BYTES:
        return None, p.RefusedReply(
            "too_large", f"a request may have {p.MAX_REQUEST_BYTES:,} bytes."
        )
    request_id = None
    try:
        envelope = msgspec.json.decode(data, type=Envelope)
        request_id = envelope.id
        if envelope.version != p.VERSION:
            wrong = f"this daemon speaks version {p.VERSION}, not {envelope.version}."
            return request_id, p.RefusedReply("wrong_version", wrong)
        return request_id, msgspec.json.decode(data, type=p.RequestMessage[REQUESTS])
    except (ValueError, RecursionError) as error:
        return request_id, p.RefusedReply("malformed", str(error))
