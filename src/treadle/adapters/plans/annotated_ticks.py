"""Telling a note on a tick from a rewording: "- [x] Add paging - done, see feed.go"."""

import re
from collections import Counter
from collections.abc import Iterable

_SIGNS = "✅✓✔☑🎉🟢\ufe0f"
_LEADING = re.compile(
    rf"[{_SIGNS} ]*+(?:[*(\[]{{0,2}}(?:done|completed?|fixed|\d{{4}}-\d\d-\d\d)[*)\]:]{{1,3}} )?",
    re.IGNORECASE,
)
_NOTE_START = re.compile(
    rf"[.,;:!] | ?[—–→{_SIGNS}]| [-=(\[|#@*_]| \d{{4}}-\d\d-\d\d| (?:DONE|COMPLETED?|FIXED)\b"
    r"| (?i:done)\W*+$|\.$"
)
_CODE = re.compile(r"`[^`]*+`")
_SAYS_DONE = re.compile(r"[\W_]*+(?:done|completed?|fixed|implemented)\b", re.IGNORECASE)
_GIVES_UP = re.compile(
    r"""\b (?: (?<!\d[ ])skip(?:ped|ping) | deferred | postponed | cancell?ed | abandoned | descoped
             | partial(?:ly)? | partly | mostly | except | excluding | obsolete | superseded | n/a
             | won['’]?t[ ]?(?:do|fix) | out[ ]of[ ]scope | unnecessary | impossible | untested
             | incomplete | stubbed | wip | tbd | in[ ]progress | for[ ]now | could(?:[ ]not|n['’]t)
             | (?:not|no[ ]longer)[ ](?: yet | done | needed | required | necessary | applicable
                                       | implemented | possible | tested | run | finished ) ) \b
      | [❌✗🚫⏭]""",
    re.VERBOSE | re.IGNORECASE,
)
_NARROWS = re.compile(
    r"""(?<![\w./-]) (?: only | but | not | cannot | can['’]t | without | unless | if | or | instead
                       | optional | later | skip | todo | pending | blocked | stub | dropped
                       | (?:where|when)[ ]possible | moved[ ]to ) (?![\w/-]|\.\w)""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENING = 24  # Characters of a note that says "done" in which a "but" still takes it back.


class AgreedWording:
    """The agreed titles and steps that are no longer in the file word for word."""

    def __init__(self, agreed: Iterable[str], present: Iterable[str]) -> None:
        self._missing = Counter(agreed) - Counter(present)
        self._by_stem = {stem_of(title): title for title in self._missing}
        self._lengths = {len(stem) for stem in self._by_stem}

    def restore(self, ticked: str) -> str:
        """The wording that `ticked` only annotates, or else `ticked` itself."""
        if not self._missing:
            return ticked
        leading = _LEADING.match(ticked)
        assert leading
        for text in dict.fromkeys(map(stem_of, (ticked, ticked[leading.end() :]))):
            cuts = [found.start() for found in _NOTE_START.finditer(text)] + [len(text)]
            for cut in reversed(cuts):
                title = self._by_stem.get(text[:cut]) if cut in self._lengths else None
                if title and self._missing[title]:
                    if weakens(text[cut:]) or is_partly_struck(ticked, title):
                        return ticked
                    self._missing[title] -= 1
                    return title
        return ticked


def stem_of(title: str) -> str:
    return title.replace("~~", "").replace("**", "").rstrip(".:")


def is_partly_struck(ticked: str, title: str) -> bool:
    if ticked.count("~~") <= title.count("~~"):
        return False
    return stem_of(title) not in stem_of(ticked.split("~~")[1])


def weakens(note: str) -> bool:
    """A report of what was done may use words that would otherwise narrow the task."""
    words = _CODE.sub("", note)
    report = _SAYS_DONE.match(words)
    scope = words[: report.end() + _OPENING] if report else words
    return bool(_GIVES_UP.search(words) or _NARROWS.search(scope))
