"""Reading the text files that people write."""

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
