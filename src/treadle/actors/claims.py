"""Reading a reply: the claim in the tag that ends it, its summary, lessons and notes."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import takewhile

from treadle.actors.commit_messages import CommitText, is_informative, without_bold, without_chat
from treadle.text.shorten import clip, headline, sentences_of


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
    text, tagged = _FINAL_TAG.subn("", reply.rstrip())
    return text.rstrip("`*").rstrip() if tagged else text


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
    start = without_chat(reply[: 10 * MAX_LINE]).partition("\n\n")[0] or reply[: 10 * MAX_LINE]
    prose = (line for line in start.splitlines() if not line.startswith("|"))
    plain = " ".join(line for line in prose if not _LABEL.match(line))
    return headline(next(labelled(reply, "summary"), None) or " ".join(plain.split()), MAX_LINE)


def marked(reply: str, label: str) -> tuple[str, ...]:
    """Its lessons, or its notes."""
    lines = (headline(line, MAX_LINE) for line in labelled(reply, label))
    said = (one for one in lines if one.strip("().").lower() not in ("none", "n/a", "nothing"))
    return tuple(dict.fromkeys(said))[:MAX_MARKED]


_WORTH_KNOWING = re.compile(
    r"\b(?:I(?:'ve| have| had to)? (?:guess(?:ed)?|assumed?)|(?:is|was) (?:only )?a guess"
    r"|breaking change|backwards?[- ]incompatible|(?:not|isn't|no longer) backwards?[- ]compatible"
    r"|(?:could|can) ?(?:not|n't|'t) (?:test|verify))\b",
    re.IGNORECASE,
)
_DENIED = re.compile(r"\b(?:no|not an?|n't an?|without(?: any)?|non)[- ](?:breaking|back)", re.I)


def is_worth_knowing(text: str) -> bool:
    return bool(_WORTH_KNOWING.search(_DENIED.sub("", text)))


def notes_in(reply: str) -> tuple[str, ...]:
    """Those that are labelled, and sentences that own to a guess or a breaking change."""
    notes = marked(reply, "note")
    lines = (line for line in reply.splitlines() if _WORTH_KNOWING.search(line))
    sentences = (one for line in lines for one in sentences_of(line))
    bare = (" ".join(_LABEL.sub("", one, count=1).split()).lstrip("-*+ ") for one in sentences)
    owned = (one for one in bare if is_worth_knowing(one))
    more = (headline(one, MAX_LINE) for one in owned if not any(one[:60] in n for n in notes))
    return tuple(dict.fromkeys((*notes, *more)))[:MAX_MARKED]


_BEFORE_SUBJECT = re.compile(r"^(?:(?:#++|[-*]|\*\*) ++)+")
_EMPHASISED = re.compile(r"([*_])([^*_].*)\1")

MAX_BODY = 2_000
MAX_PLAIN_LINES = 30  # A longer reply with no label is a program's output, and no account.


def commit_text(reply: str) -> CommitText | None:
    """What follows SUMMARY, up to the next label. None if the reply has no such label."""
    lines = reply.splitlines()
    labels = ((number, _LABEL.match(line)) for number, line in enumerate(lines))
    for number, found in labels:
        if found and found[1].lower() == "summary":
            rest = takewhile(lambda line: not _LABEL.match(line), lines[number + 1 :])
            return subject_and_body([lines[number][found.end() :], *rest])
    return None


def plain_commit_text(reply: str) -> CommitText:
    """From a reply with no label, whose first line may do for a subject."""
    lines = [*takewhile(lambda line: not _LABEL.match(line), reply.strip().splitlines())]
    if len(lines) > MAX_PLAIN_LINES:
        return CommitText()
    text = subject_and_body(lines)
    whole = clip("\n".join(lines).strip(), MAX_BODY)
    return text if is_informative(text.subject) else CommitText("", whole * (" " in whole))


def subject_and_body(lines: list[str]) -> CommitText:
    subject, _, body = "\n".join(lines).strip().partition("\n")
    subject = without_bold(_BEFORE_SUBJECT.sub("", subject.strip())).removesuffix("**")
    subject = found[2] if (found := _EMPHASISED.fullmatch(subject)) else subject
    is_code = subject.count("`") == 2 and subject[0] == subject[-1] == "`"
    subject = subject.strip("`") if is_code else subject
    return CommitText(headline(subject, MAX_LINE), clip(body.strip(), MAX_BODY))


def last_words(reply: str) -> str:
    """Its last line that is neither labelled nor of a list, or else its first."""
    lines = [line for line in reply.splitlines() if line.strip()]
    plain = (line for line in reversed(lines) if not (_LABEL.match(line) or _BULLET.match(line)))
    return next(plain, "".join(lines[:1]))
