"""Reading the text files that people write, and replacing a file in one step."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle.errors import TreadleError

MAX_CHARACTERS = 1_000_000  # About all that the largest context windows hold.


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise TreadleError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise TreadleError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise TreadleError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if len(text) > MAX_CHARACTERS:
        raise TreadleError(f"{path} has over {MAX_CHARACTERS:,} characters. Shorten it.")
    return text


@contextmanager
def replacing(path: Path, draft_name: str = "") -> Iterator[Path]:
    """Give a draft to write, which then takes the path's place. Nobody reads half of a file.

    A kill leaves the draft behind. Name it if it must be found again, and has only one writer.
    """
    draft = path.with_name(draft_name or f".{os.urandom(4).hex()}.draft")
    if draft_name:
        draft.unlink(missing_ok=True)
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise
