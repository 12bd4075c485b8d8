"""Literal file names, as the log holds them and in the notations that git reads."""

import re
from collections.abc import Iterable

from treadle.workspace.git import text


def spell(path: bytes) -> str:
    r"""A name as valid text, with \xff for a byte that is not UTF-8. `unspell` reverses it."""
    return text(re.sub(rb"\\(?=x[0-9a-f]{2})", rb"\\x5c", path))


def unspell(path: str) -> bytes:
    return re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes([int(match[1], 16)]), path.encode())


def split(listing: bytes) -> list[bytes]:
    return listing.split(b"\0")[:-1]


def join(paths: Iterable[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)


def all_but(litter: Iterable[str]) -> bytes:
    """Pathspecs for the whole work tree without the litter."""
    return join(b":(exclude,literal)" + unspell(path) for path in litter)


def ignoring(litter: Iterable[str]) -> list[bytes]:
    """Options that make `git ls-files` ignore the litter on top of what the user ignores."""
    return [b"--exclude-standard", *(b"--exclude=" + pattern(path) for path in litter)]


def pattern(path: str) -> bytes:
    """The ignore rule for exactly this path."""
    return b"/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", unspell(path))
