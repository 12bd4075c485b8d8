"""Naming a track."""

import os
import re
from collections.abc import Container, Iterator
from itertools import count

from treadle.errors import TreadleError

NAME = re.compile(r"(?!.*\.lock\Z)(?!.{65})[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*\Z")
"""Fit for a git ref, a branch and a folder."""

NAME_WORDS = 4


def check_name(name: str) -> None:
    if not NAME.match(name):
        raise TreadleError(
            f"{name!r} cannot name a track. Use up to 64 letters and digits, "
            'joined by "-", "_" or ".".'
        )


def stem_of(task: str) -> str:
    words = re.findall(r"[a-z0-9]+", task[:200].lower())[:NAME_WORDS]
    return "-".join(word[:12] for word in words) or "track"


def numbered(stem: str, joint: str = "-") -> Iterator[str]:
    yield stem
    yield from (f"{stem}{joint}{number}" for number in count(2))


def free_name(task: str, taken: Container[str]) -> str:
    return next(name for name in numbered(stem_of(task)) if name not in taken)


def new_id(name: str) -> str:
    """A track gets one for each workspace that it has, since a spool knows only one."""
    return f"{name}-{os.urandom(4).hex()}"
