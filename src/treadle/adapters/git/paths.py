"""Literal file names, as the log holds them and in the notations that git reads."""

import os
import re
from collections.abc import Iterable

from treadle.adapters.git.git import text


def spell(path: str) -> str:
    r"""A name as valid text, with \xff for a byte that is not UTF-8. `unspell` reverses it."""
    return text(re.sub(rb"\\(?=x[0-9a-f]{2})", rb"\\x5c", os.fsencode(path)))


def unspell(path: str) -> str:
    raw = re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes([int(match[1], 16)]), path.encode())
    return os.fsdecode(raw)


def spelled(files: Iterable[str]) -> tuple[str, ...]:
    """Names in order, as the log holds them."""
    return tuple(map(spell, sorted(files)))


def split(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]


def join(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def pattern(path: str) -> bytes:
    """The ignore rule for exactly this path."""
    return b"/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", os.fsencode(path))
