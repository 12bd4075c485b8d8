"""Shortening a text or a list for a person to read."""

import re
import string
from collections.abc import Sequence

CUT = " [... cut ...] "

_WORD = string.ascii_letters + string.digits + "+/=_-.~%:@!#$&*^?"  # What secrets are made of.
LINE_WIDTH = 200


def clip(text: str, limit: int) -> str:
    """The start and the end of `text`. Its last line stays whole if there is room for it."""
    if len(text) <= limit:
        return text
    room = limit - len(CUT)
    if room <= 0:
        return _end(text, limit)
    last_line = len(text) - text.rstrip().rfind("\n")
    end = _end(text, last_line if room // 2 < last_line <= room else room // 2)
    return _start(text, room - len(end)) + CUT + end


def headline(text: str, width: int = 120) -> str:
    """The first line that says anything, in at most `width` characters."""
    line = text.lstrip().partition("\n")[0].rstrip()
    if len(line) <= width:
        return line
    return (_start(line, width - 1) or line[: width - 1]) + "…" if width > 0 else ""


def sentences_of(text: str, ends: str = ".!?") -> list[str]:
    return re.split(rf"(?<=[{ends}])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+", text)


def last_lines(text: str, most: int) -> list[str]:
    """The last few that say anything."""
    return [line[:LINE_WIDTH] for line in text.splitlines() if line.strip()][-most:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 10) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def _start(text: str, size: int) -> str:
    """At most `size` characters. No word is split, since half a secret cannot be recognised."""
    if len(text) <= size or text[size].isspace():
        return text[:size]
    piece = text[:size]
    space = max(map(piece.rfind, " \t\n"))
    return piece[:space] if space > size // 2 else piece.rstrip(_WORD)


def _end(text: str, size: int) -> str:
    return _start(text[: -size - 2 : -1], size)[::-1]


# Text in titled sections, as a held claim's is, shortened so that none crowds out another.


MAX_SECTIONS = 8
SEPARATOR = "\n\n"
_BEFORE_TITLE = re.compile(r"\n\n(?=The(?:se)? [a-z ]{1,60}:\n|\S[^\n]{0,200}:\n {4})")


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
