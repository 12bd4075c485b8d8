"""Reading a reply: the claim in the tag that ends it, its summary, lessons and notes."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import takewhile

from treadle.text.excerpts import headline


class Claim(StrEnum):
    NEXT = "NEXT"
    COMPLETE = "COMPLETE"
    WAIT = "WAIT"
    BLOCKED = "BLOCKED"
    STOP = "STOP"


# Code and emphasis marks around a tag are decoration, and so is a full stop after it.
_FINAL_TAG = re.compile(rf"<promise>({'|'.join(Claim)})</promise>[`*]*\.?\Z")
_FINISHED_SENTENCE = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\.)[.!?。！？][\"'”’)*`]*\Z")


def read_claim(reply: str) -> Claim | None:
    """A tag counts only when it ends the reply, alone on its line or after a finished sentence."""
    line = reply.rstrip().rpartition("\n")[2]
    tag = _FINAL_TAG.search(line)
    if tag is None:
        return None
    before = line[: tag.start()].rstrip("`*").strip()
    return Claim(tag[1]) if not before or _FINISHED_SENTENCE.search(before) else None


def without_tag(reply: str) -> str:
    return _FINAL_TAG.sub("", reply.rstrip()).rstrip("`*").rstrip()


MAX_LINE = 300  # Characters of a summary or a lesson.
MAX_MARKED = 5  # Lessons in one reply, and as many notes.

# Bullets, headings and emphasis around a label are decoration.
_LABEL = re.compile(
    r"[\s>#*_`+-]*+(summary|lesson|note)s?[*_`]*+:[*_`]{0,2}+(?:\s|$)", re.IGNORECASE
)
_BULLET = re.compile(r"\s*+(?:[-*+]|\d++[.)])\s")


def labelled(reply: str, label: str) -> Iterator[str]:
    """What follows each such label. A label that stands alone heads a list."""
    lines = reply.splitlines()
    for number, line in enumerate(lines):
        if (found := _LABEL.match(line)) and found[1].lower() == label:
            entries, rest = (
                [line[found.end() :]],
                map(lines.__getitem__, range(number + 1, len(lines))),
            )
            for later in takewhile(lambda one: one.strip() and not _LABEL.match(one), rest):
                if bullet := _BULLET.match(later):
                    entries.append(later[bullet.end() :])
                elif len(entries[-1]) <= MAX_LINE:
                    entries[-1] += f" {later}"
            yield from (" ".join(entry.split()) for entry in entries if entry.strip())


def summary_of(reply: str) -> str:
    """Or the start of a reply that labels none."""
    plain = " ".join(line for line in reply[: 10 * MAX_LINE].splitlines() if not _LABEL.match(line))
    return headline(next(labelled(reply, "summary"), None) or " ".join(plain.split()), MAX_LINE)


def marked(reply: str, label: str) -> tuple[str, ...]:
    """Its lessons, or its notes."""
    lines = (headline(line, MAX_LINE) for line in labelled(reply, label))
    said = (one for one in lines if one.strip("().").lower() not in ("none", "n/a", "nothing"))
    return tuple(dict.fromkeys(said))[:MAX_MARKED]


def last_words(reply: str) -> str:
    """Its last line, unless that is a labelled one and there is another."""
    lines = [line for line in reply.splitlines() if line.strip()]
    return next((line for line in reversed(lines) if not _LABEL.match(line)), "".join(lines[:1]))
