"""The variables that are Treadle's own, and that an agent gets only if a person names them."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from treadle.text.redaction import SECRET_NAME

# Squad keeps the key of each role's GitHub App in SQUAD_<ROLE>_PRIVATE_KEY.
_TREADLE_VARIABLE = re.compile(r"(?:GH|GITHUB|TREADLE|SQUAD)_|(?:\w+_)?APP_PRIVATE_KEY")


def withhold(environment: Mapping[str, str], passed: Collection[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if name in passed or not (_TREADLE_VARIABLE.match(name) and SECRET_NAME.search(name))
    }


def key_files(environment: Mapping[str, str], passed: Collection[str]) -> Iterator[Path]:
    """The files that withheld variables name, such as a GitHub App's key."""
    for name in sorted(environment.keys() - withhold(environment, passed).keys()):
        with suppress(OSError, RuntimeError):  # Most hold the secret itself, which is no path.
            path = Path(environment[name].strip()).expanduser()
            if path.is_absolute() and path.is_file():
                yield path.resolve()
