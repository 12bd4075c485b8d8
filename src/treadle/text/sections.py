"""Text in titled sections, as a held claim's is, shortened so that none crowds out another."""

import re
from collections.abc import Sequence

from treadle.text.excerpts import clip, counted

MAX_SECTIONS = 8
SEPARATOR = "\n\n"
_BEFORE_TITLE = re.compile(r"\n\n(?=The(?:se)? [a-z ]{1,60}:\n)")


def sections_of(text: str) -> list[str]:
    """Any other text is one section."""
    return _BEFORE_TITLE.split(text, MAX_SECTIONS - 1)


def clip_sections(text: str, limit: int) -> str:
    """At most `limit` characters, with both ends of every section."""
    sections = sections_of(text)
    room = limit - len(SEPARATOR) * (len(sections) - 1)
    return SEPARATOR.join(map(clip, sections, _shares([*map(len, sections)], room)))


def first_lines(text: str, most: int, hint: str = "") -> list[str]:
    """About `most` lines, from the start of every section. The hint follows each cut."""
    sections = [section.splitlines() for section in sections_of(text)]
    shown: list[str] = []
    for lines, share in zip(sections, _shares([*map(len, sections)], most), strict=True):
        shown += [""] * bool(shown) + lines[:share]
        if more := len(lines) - share:
            shown.append(f"… and {counted(more, 'more line')}{hint}")
    return shown


def _shares(sizes: Sequence[int], room: int) -> list[int]:
    """Equal shares, but what a small one does not need goes to the others."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], room // (len(sizes) - done))
        room -= shares[index]
    return shares
