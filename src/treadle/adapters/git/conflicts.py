"""Conflict markers that a merge has left in the work."""

import re
from collections.abc import Sequence

from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Tree, read_blobs

MAX_CONFLICT_READ = 20 * 2**20  # Bytes. Lock files conflict often, and are the largest that do.

_CONFLICT_START = re.compile(rb"^<{7,} ", re.MULTILINE)
_CONFLICT_END = re.compile(rb"^>{7,} ", re.MULTILINE)


def markers_in(data: bytes) -> int:
    return (
        min(len(_CONFLICT_START.findall(data)), len(_CONFLICT_END.findall(data)))
        if b"<<<<<<< " in data
        else 0
    )


def conflicted(
    git: Repository, olds: Sequence[str], tree: str, *, merged: bool = True
) -> list[str]:
    """The files with more markers than they have in any of `olds`.

    A test or a page may well be about conflicts, if it is new or git has `merged` nothing.
    """
    sides = [Tree(git, old).changes(Tree(git, tree)) for old in olds]
    files = {path: change.new for path, change in sides[0].items()}
    changed = {path: new for path, new in files.items() if new and all(path in s for s in sides)}
    blobs = read_blobs(git, {new.id for new in changed.values()}, MAX_CONFLICT_READ)
    found = []
    for path, new in changed.items():
        if count := markers_in(blobs.get(new.id, b"")):
            before = {old.id for side in sides if (old := side[path].old)}
            counts = map(markers_in, read_blobs(git, before, MAX_CONFLICT_READ).values())
            if count > max(counts, default=0) and (
                (before and merged) or not _may_quote_markers(path)
            ):
                found.append(path)
    return found


def _may_quote_markers(path: str) -> bool:
    from treadle.adapters.git.guard.conventions import TESTS  # Slow to load, and seldom needed.

    return path in TESTS or path.endswith((".md", ".mdx", ".rst"))
