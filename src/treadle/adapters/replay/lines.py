"""Reading a JSON Lines file, however an editor or a download has saved it."""

from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from treadle.errors import TreadleError

MAX_LINE = 64_000_000  # In characters. Far more than any event, and far less than memory.


class NumberedLine(NamedTuple):
    number: int
    text: str


def lines_of(path: Path) -> Generator[NumberedLine, None, None]:
    """The lines that are not blank. A cut may fall within a character, which is then replaced."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), start=1):
                if "\0" in line.rstrip("\0\n"):  # A crash may leave zeros at the very end.
                    raise TreadleError(f"{path} is not UTF-8 text. Save it as UTF-8.")
                if len(line) == MAX_LINE:
                    raise TreadleError(
                        f"{path}, line {number}: it has over {MAX_LINE:,} characters. "
                        "Give a JSON Lines file, with one event a line."
                    )
                if text := line.strip():
                    yield NumberedLine(number, text)
    except OSError as error:
        raise TreadleError(f"cannot read {path}: {error.strerror}. Check the path.") from error
