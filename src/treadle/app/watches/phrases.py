"""What a person means by plain words. All of them must be understood, or none counts."""

import re
from typing import NamedTuple

from treadle.actors.watch.events import Scope
from treadle.errors import TreadleError
from treadle.text.durations import parse_duration
from treadle.text.shorten import headline

MAX_CHARACTERS = 200
KNOWN = """\
  "go", "keep working", "work until done"    scan now, and keep watching
  "check every 30 minutes", "poll hourly"    set the time between scans
  "status", "what's on the board?"           show the board
  "idle", "stop", "take a break"             scan no more
  "just issues", "skip CI", "skip reviews"   leave out some work
  "everything", "include CI"                 take it in again"""


class StartScanning(NamedTuple):
    pass


class StopScanning(NamedTuple):
    pass


class Report(NamedTuple):
    pass


class Every(NamedTuple):
    seconds: float


class Rescope(NamedTuple):
    skip: tuple[Scope, ...] = ()
    include: tuple[Scope, ...] = ()


Meaning = StartScanning | StopScanning | Report | Every | Rescope

_WATCHING = r"(?:monitoring|watching|working|polling)(?: the board)?"
_CI = r"ci(?: failures| repairs?)?"
_REVIEWS = r"(?:reviews?|(?:review )?feedback)"
_SKIP, _INCLUDE = r"(?:scope )?(?:skip|ignore|no)", r"(?:scope )?(?:include|don'?t skip)"
PHRASES: dict[str, Meaning] = {
    rf"go(?: on| ahead)?|continue|wake up|(?:start|resume)(?: {_WATCHING})?": StartScanning(),
    rf"keep (?:going|{_WATCHING})|work until done|(?:check|scan|poll) now": StartScanning(),
    rf"(?:go )?idle|(?:stop|pause)(?: {_WATCHING}| now)?|take a break": StopScanning(),
    r"(?:show |what(?:'?s| is) )?(?:the )?status|report": Report(),
    r"(?:what(?:'?s| is) on|how(?:'?s| is)|show) the (?:board|backlog)": Report(),
    r"(?:scope )?(?:(?:just|only) issues|issues only)": Rescope(skip=("ci", "reviews")),
    r"(?:scope |do |include )?(?:everything|all)": Rescope(include=("ci", "reviews")),
    rf"{_SKIP} {_CI}": Rescope(skip=("ci",)),
    rf"{_SKIP} {_REVIEWS}": Rescope(skip=("reviews",)),
    rf"{_INCLUDE} {_CI}": Rescope(include=("ci",)),
    rf"{_INCLUDE} {_REVIEWS}": Rescope(include=("reviews",)),
}
_EVERY = r"(?:(?:check|poll|scan|look)(?: the board)? )?(?:once )?(?:every|each|an?|per) (.+)"
_SAME_AS = {
    r"\bhourly$": "every hour",
    r"\bdaily$": "every day",
    r"\bhalf(?: an |[ -])hour$": "30 minutes",
    r"\bother\b": "2",
}
_UP_TO_TEN = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBERS = {word: number for number, word in enumerate(_UP_TO_TEN, start=1)}
_NUMBERS |= {"twelve": 12, "fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "sixty": 60}
# With no comma, only a name that is known can be told from a word such as "never".
_NAME = (
    r"^(?:(?:hey|hi|ok|okay),? )?"
    r"(?:(?:@[\w-]+|ralph|treadle)\b[,:]?|(?P<name>[\w'-]+)[,:])"
)
_NO_NAME = r"no|not|never|nope|\w+n'?t|later|tomorrow|tonight|maybe"
_COURTESY = r"^(?:(?:can|could|would) you )?(?:please )?| (?:please|thanks)$"


def understand(words: str) -> Meaning:
    said = " ".join(words.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
    if len(said) <= MAX_CHARACTERS:
        for reading in (said, without_name(said)):
            if (meaning := meaning_of(reading)) is not None:
                return meaning
    merging = " Treadle never merges: do that on GitHub." * ("merge" in said.split())
    raise TreadleError(
        f'"{headline(words, 40)}" was not understood, so nothing has changed.{merging} '
        f"A watch knows:\n{KNOWN}"
    )


def without_name(said: str) -> str:
    """In "stop, go", the first word is no name."""
    found = re.match(_NAME, said)
    name = (found and found["name"]) or ""
    if not found or re.fullmatch(_NO_NAME, name) or meaning_of(name) is not None:
        return said
    return said[found.end() :]


def meaning_of(said: str) -> Meaning | None:
    said = re.sub(_COURTESY, "", " ".join(re.sub(r"[,:] ", " ", said).split()).rstrip(".!? "))
    for pattern, meaning in PHRASES.items():
        if re.fullmatch(pattern, said):
            return meaning
    for pattern, plainer in _SAME_AS.items():
        said = re.sub(pattern, plainer, said)
    found = re.fullmatch(_EVERY, said)
    return interval(found[1]) if found else None


def interval(length: str) -> Every | None:
    """A number alone is refused: its speaker may mean minutes, and a flag would mean seconds."""
    length = " ".join(str(_NUMBERS.get(word, word)) for word in length.split())
    if re.fullmatch(r"second|minute|hour|day|week", length):
        length = f"1 {length}"
    try:
        return Every(parse_duration(length)) if length[-1].isalpha() else None
    except ValueError:
        return None
