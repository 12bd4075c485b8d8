"""Dependencies that a Markdown plan states in words: "(depends on T003, T005-T007)"."""

import re
from collections.abc import Iterator, Sequence

from treadle.adapters.plans.markdown_labels import CODE, NUMBER
from treadle.errors import TreadleError

MAX_NEEDS = 100_000  # In a whole plan. A few ranges could otherwise name millions.

_CLAUSE = re.compile(
    r"(?<!longer )(?<!not )(?<!n['’]t )(?<!nothing )"
    r"\b_?(?:depends(?: on)?|dependencies|blocked by)[*_:]{0,5} ",
    re.IGNORECASE,
)
_REFERENCE = re.compile(
    r"(?:(?P<range> ?(?:[-–]|\.\.|through|to) ?)|,? ?(?:and |[&+/] ?)?)"
    rf"(?P<word>(?i:tasks?|story|iteration) |#)?[*`]{{0,2}}(?P<id>{CODE}|{NUMBER})"
    r"(?![^\W_]|\.\d)[*`]{0,2}"
)
_NOUN = re.compile(r" (?!(?:and|to|through)\b)\w")
_SUBJECT = re.compile(rf"({CODE})[*`]{{0,2}} $")


class Dependencies:
    """Finds items by their ids. An item is known by its place in `ids`."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._places: dict[str, list[int]] = {}
        for place, own_id in enumerate(ids):
            self._places.setdefault(own_id, []).append(place)
        self._series = {series_of(own_id) for own_id in ids if own_id}
        self._count = 0
        self.fault = ""
        """The first dependency that could not be followed."""

    def stated(self, text: str, line: int, owner: int | None) -> Iterator[tuple[int, int]]:
        """Pairs of an item and what it needs. The text is about `owner` unless it names another."""
        if "depend" not in (lower := text.lower()) and "blocked" not in lower:
            return
        for clause in _CLAUSE.finditer(text):
            named = _SUBJECT.search(text, max(clause.start() - 24, 0), clause.start())
            subject = self._find(named[1], line) if named else owner
            if subject is not None:
                yield from ((subject, need) for need in self._listed(text, clause, line))

    def _listed(self, text: str, clause: re.Match[str], line: int) -> Iterator[int]:
        position, last = clause.end(), None
        while found := _REFERENCE.match(text, position):
            position = found.end()
            if found["id"][0].isdigit() and not found["word"] and _NOUN.match(text, position):
                return  # Such as "depends on 2 services".
            if (place := self._find(found["id"], line)) is None:
                continue
            first = min(last + 1, place) if found["range"] and last is not None else place
            self._count += place - first + 1
            if self._count > MAX_NEEDS:
                raise TreadleError(
                    f"line {line}: there are over {MAX_NEEDS:,} dependencies. Remove some."
                )
            yield from range(first, place + 1)
            last = place

    def _find(self, wanted: str, line: int) -> int | None:
        """An id of another series, such as a requirement's, names no item."""
        places = self._places.get(wanted, [])
        if len(places) != 1 and series_of(wanted) in self._series:
            self.fault = self.fault or (
                f"line {line}: this dependency names {wanted}, which is the id of "
                f"{'several items' if places else 'no item'}. Correct or remove it."
            )
        return places[0] if len(places) == 1 else None


def series_of(own_id: str) -> str:
    return re.split(r"\d", own_id, maxsplit=1)[0]
