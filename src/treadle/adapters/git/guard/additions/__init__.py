"""Telling tests that were added to a file from edits to those that it had.

An addition is a whole new test, a helper or an import, under a name that the file did not use.
All else is an edit, as is any change to a file that cannot be taken apart.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set

from treadle.adapters.git.guard.additions import braces, python
from treadle.adapters.git.guard.additions.parts import Outline, Part

MAX_SOURCE = 2**20  # Characters. A longer file is not taken apart.


def only_added(path: str, old: str, new: str, around: str = "") -> bool:
    """`around` is other source that the old tests depend on, such as their `conftest.py`."""
    before, after = _outline(path, old), _outline(path, new)
    if before is None or after is None:
        return False
    taken = before.names | {*re.findall(r"\w+", around)}
    added = set(map(id, _added(before.parts, after.parts, taken)))
    return _keys(before.parts, set()) == _keys(after.parts, added)


def added_lines(path: str, old: str, new: str) -> set[int]:
    """The numbers of the lines of `new` that hold only additions, with the blank ones above."""
    before, after = _outline(path, old), _outline(path, new)
    if before is None or after is None:
        return set()
    added = list(_added(before.parts, after.parts, before.names))
    lines, texts = {number for part in added for number in part.lines}, new.split("\n")
    lines -= set(_kept_lines(after.parts, set(map(id, added))))
    for number in sorted(lines):
        while number > 1 and not texts[number - 2].strip() and number - 1 not in lines:
            lines.add(number := number - 1)
    return lines


def _outline(path: str, source: str) -> Outline | None:
    ending = posixpath.splitext(path)[1]
    try:
        if len(source) <= MAX_SOURCE and ending == ".py":
            return python.outline(source)
        if len(source) <= MAX_SOURCE and ending in braces.LANGUAGES:
            return braces.outline(source, braces.LANGUAGES[ending])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    return None


def _added(old: Sequence[Part], new: Sequence[Part], taken: Set[str]) -> Iterator[Part]:
    known, titles = {part.key: part for part in old}, {part.title for part in old} - {""}
    left = Counter(part.key for part in old)
    for part in new:
        left[part.key] -= 1
        if part.key in known and left[part.key] < 0 and part.key.startswith("import "):
            yield from [part] * part.may_be_added
        elif twin := known.get(part.key):
            yield from _added(twin.parts, part.parts, taken)
        elif part.may_be_added and part.title not in titles and taken.isdisjoint(part.binds):
            yield part


def _keys(parts: Sequence[Part], without: Set[int]) -> list[object]:
    return [(part.key, _keys(part.parts, without)) for part in parts if id(part) not in without]


def _kept_lines(parts: Sequence[Part], added: Set[int]) -> Iterator[int]:
    for part in parts:
        if id(part) not in added:
            yield from (
                [part.lines[0], *_kept_lines(part.parts, added)] if part.parts else part.lines
            )
