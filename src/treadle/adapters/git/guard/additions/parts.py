"""A test file, taken apart."""

from collections.abc import Sequence, Set
from typing import NamedTuple


class Part(NamedTuple):
    """A statement, one name of an import, or a suite."""

    key: str
    """Its code, whatever the layout, but for that of its own parts. An import's begins "import"."""
    lines: range
    may_be_added: bool = False
    binds: tuple[str, ...] = ()
    """Names that it would take over, if the file used them."""
    title: str = ""
    """What no other part of its suite may be called."""
    parts: Sequence["Part"] = ()


class Outline(NamedTuple):
    parts: Sequence[Part]
    names: Set[str]
    """All that its code uses."""
