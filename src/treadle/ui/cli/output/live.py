"""A screen that follows the log. It sets no terminal mode, so any signal may end it."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator

from treadle.engine.log.store import Log
from treadle.ui.cli.output.terminal import paint, rows
from treadle.views.narration import Line
from treadle.views.status import Status

POLL_SECONDS = 0.25
STALE_SECONDS = 1  # A host's death, a countdown and a resized window leave no event.
REST = 10  # Times as long as a look took, so that a thousand tracks do not take a whole core.

TOP = "\x1b[H"
ERASE_ROW = "\x1b[2K"
ERASE_BELOW = "\x1b[J"


def looks(log: Log, look: Callable[[], list[Status]]) -> Iterator[list[Status]]:
    """The statuses, again whenever they may have changed."""
    while True:
        head, began = log.head(), time.monotonic()
        statuses = look()
        took = time.monotonic() - began
        yield statuses
        time.sleep(max(POLL_SECONDS, REST * took))
        while log.head() == head and time.monotonic() < began + STALE_SECONDS:
            time.sleep(POLL_SECONDS)


def unfinished_first(statuses: list[Status]) -> list[Status]:
    """What does not fit on the screen should be what matters least."""
    return sorted(statuses, key=lambda status: (status.state != "needs_you", bool(status.outcome)))


def draw(frames: Iterable[Iterable[Line]]) -> None:
    """Write each frame over the last, and nothing while they look the same."""
    shown = ""
    for lines in frames:
        width, height = shutil.get_terminal_size()
        screen = "".join(f"{ERASE_ROW}{row}\n" for row in cropped(lines, width, height - 1))
        if screen != shown:
            scroll_away = "" if shown else "\n" * (height - 1)
            sys.stdout.write(scroll_away + TOP + screen + ERASE_BELOW)
            sys.stdout.flush()
            shown = screen


def cropped(lines: Iterable[Line], width: int, height: int) -> list[str]:
    every = [
        paint(line.tone, row[start : start + width])
        for line in lines
        for row in rows(line, width)
        for start in range(0, len(row) or 1, width)
    ]
    if len(every) <= height:
        return every
    return [*every[: height - 1], paint("quiet", f"… and {len(every) - height + 1} more lines")]
