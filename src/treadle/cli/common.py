"""What the commands share: the log, the setting flags, and printing."""

import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from treadle.actors.track.settings import Settings
from treadle.cli.completion import values_of
from treadle.daemon.lifecycle import require_same_log
from treadle.errors import TreadleError
from treadle.service.home import Home
from treadle.service.settings.options import DURATION, OPTIONS, SWITCH, Option
from treadle.service.tracks import Tracks
from treadle.text.redaction import strip_controls
from treadle.views.narration import Line, Tone, setting

Function = TypeVar("Function", bound=Callable[..., Any])

STYLES: dict[Tone, dict[str, Any]] = {
    "plain": {},
    "heading": {"bold": True},
    "quiet": {"dim": True},
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "warning": {"fg": "yellow"},
}

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def open_tracks() -> Tracks:
    """The log, open until the command ends."""
    require_same_log(home := Home.find())
    return click.get_current_context().with_resource(Tracks.open(home))


def flags_for(options: Sequence[Option], *, hidden: bool = False) -> Callable[[Function], Function]:
    """Give a command one flag for each option. `given` picks out those that were typed."""

    def decorate(command: Function) -> Function:
        for option in reversed(options):
            command = flag_for(option, hidden=hidden)(command)
        return command

    return decorate


setting_flags = flags_for(OPTIONS)
changeable_flags = flags_for([option for option in OPTIONS if not option.fixed])


def flag_for(option: Option, *, hidden: bool = False) -> Callable[[Function], Function]:
    def read(_: click.Context, __: click.Parameter, value: object) -> object:
        try:
            return None if value in (None, ()) else option.kind.read(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    if option.kind is SWITCH:
        pair = f"{option.flag}/--no-{option.flag[2:]}"
        return click.option(pair, option.key, default=None, help=option.help, hidden=hidden)
    default = getattr(Settings(), option.key, None)
    if option.kind.metavar == DURATION.metavar and default:
        default = float(default)
    shown = f" [{setting(option.key, default)}]" if default and option.key != "agent" else ""
    return click.option(
        option.flag,
        option.key,
        metavar=option.kind.metavar,
        multiple=option.kind.many,
        callback=read,
        shell_complete=values_of(option),
        help=option.help + shown,
        hidden=hidden,
    )


def given(flags: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in flags.items() if value is not None}


def show(lines: Iterable[Line]) -> None:
    width = screen_width()
    for line in lines:
        sys.stdout.writelines(f"{paint(line.tone, row)}\n" for row in rows(line, width))
    sys.stdout.flush()


def screen_width() -> int | None:
    return shutil.get_terminal_size().columns if on_screen() else None


def on_screen() -> bool:
    """Whether output goes to a terminal that understands control codes."""
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def paint(tone: Tone, text: str) -> str:
    coloured = STYLES[tone] and not os.environ.get("NO_COLOR") and on_screen()
    return click.style(text, **STYLES[tone]) if coloured else text


def rows(line: Line, width: int | None) -> Iterator[str]:
    """Only quoted text is wrapped, since a command has to be copied in one piece."""
    text = strip_controls(line.text)
    room = width - len(line.margin) if width and line.margin else 0
    indent = " " * min(len(text) - len(text.lstrip(" ")), room // 2)
    wrapper = textwrap.TextWrapper(room, subsequent_indent=indent, break_on_hyphens=False)
    wrapped = wrapper.wrap(text) if room > 0 else []
    return (line.margin + row for row in wrapped or [text])


def show_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def save(output: str, data: bytes, home: Home) -> None:
    """Write to the file that a person named, or for "-" to standard output."""
    if output == "-":
        sys.stdout.buffer.write(data)
    elif Path(output).resolve().parent == home.path:
        raise TreadleError(f"{output} is in the state folder, beside the log. Write it elsewhere.")
    else:
        try:
            Path(output).write_bytes(data)
        except OSError as error:
            raise TreadleError(f"cannot write {output}: {error.strerror}. Check it.") from error


def warn(message: object) -> None:
    click.echo(strip_controls(f"treadle: {message}"), err=True)
