"""Printing: colour and wrapping on a screen, and plain text anywhere else."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import click
import msgspec

from treadle.text.redaction import strip_controls
from treadle.views.narration import Line, Tone

ERASE = "\r\x1b[J"  # From the start of this line to the end of the screen.

STYLES: dict[Tone, dict[str, Any]] = {
    "plain": {},
    "heading": {"bold": True},
    "quiet": {"dim": True},
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "warning": {"fg": "yellow"},
}


def show(lines: Iterable[Line]) -> None:
    width = screen_width()
    for line in lines:
        sys.stdout.writelines(f"{paint(line.tone, row)}\n" for row in rows(line, width))
    sys.stdout.flush()


def page(text: str) -> None:
    """On a screen, through the pager that the person has chosen for git."""
    import subprocess  # `status` must not wait for this import.

    asked = ["git", "var", "GIT_PAGER"]
    pager = on_screen() and subprocess.run(asked, capture_output=True, check=False).stdout.strip()
    if pager:
        # As git has it: `less` keeps colours, and leaves at once if all fits. Ctrl-C is its own.
        with suppress(KeyboardInterrupt):
            environment = {"LESS": "FRX", "LV": "-c", **os.environ}
            shown = subprocess.run(
                pager, shell=True, input=text.encode(), env=environment, check=False
            )
            pager = shown.returncode not in (126, 127) and pager
    if not pager:
        click.echo(text, nl=False)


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


def warn(message: object) -> None:
    click.echo(strip_controls(f"treadle: {message}"), err=True)
