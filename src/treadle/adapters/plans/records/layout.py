"""Finding the records in a document, and sorting each one's keys by their meaning."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from treadle.adapters.plans.decoding import MAX_DEPTH
from treadle.adapters.plans.items import check_item_count
from treadle.adapters.plans.records.vocabulary import (
    LISTS,
    SECTIONS,
    Role,
    Status,
    plain,
    role_of,
    status_of,
)
from treadle.errors import TreadleError
from treadle.text.shorten import headline, listed

Pairs = Sequence[tuple[str, Any]]


class Record:
    __slots__ = ("_doubt", "filled", "id", "place", "row", "section", "values")

    def __init__(self, place: str, values: object, section: "Record | None" = None) -> None:
        """`place` is such as `tasks[2]`, and `section` is the phase or epic above it."""
        if not isinstance(values, dict):
            raise TreadleError(
                f"{place}: this item has no keys, so it cannot be ticked. "
                'Write it like this: {"title": "Do it", "done": false}'
            )
        self.place, self.section, self._doubt = place, section, ""
        self.values: dict[str, Any] = values
        self.row = self.values
        """As the document has it. The values may also have the id that it is filed under."""
        self.filled: dict[Role, list[tuple[str, Any]]] = {}
        for role, name in _ranked(tuple(values)):
            if (value := values[name]) or value == 0:
                self.filled.setdefault(role, []).append((name, value))
        self.id = self.word("id")

    def get(self, role: Role) -> Pairs:
        """The keys of a role that say anything, with their values. The preferred comes first."""
        return self.filled.get(role, ())

    def inherited(self, role: Role) -> Pairs:
        return self.filled.get(role) or (self.section.inherited(role) if self.section else ())

    def word(self, role: Role) -> str:
        for name, value in self.get(role):
            if isinstance(value, list | dict):
                raise self.fault(name, "expected text or a number. Correct it.")
            return str(value).strip()
        return ""

    def note_doubt(self, name: str, message: str) -> None:
        self._doubt = self._doubt or str(self.fault(name, message))

    @property
    def doubt(self) -> str:
        return self._doubt or (self.section.doubt if self.section else "")

    def fault(self, name: str, message: str) -> TreadleError:
        return TreadleError(f"{self.place}.{headline(name, 40)}: {message}")


class Layout(NamedTuple):
    name: str
    """The key of the list, as the file spells it."""
    records: list[Record]
    around: dict[str, Any]
    """What else the document says."""
    doubt: str = ""


@lru_cache(maxsize=256)
def _ranked(names: tuple[str, ...]) -> list[tuple[Role, str]]:
    """Most records of a file have the same keys, so they share the result."""
    return [(role_of(name)[0], name) for name in sorted(names, key=role_of)]


def find_records(document: object) -> Layout:
    if isinstance(document, list):
        # beads keeps other things than issues in its file.
        rows = [row for row in document if not isinstance(row, dict) or _is_issue(row)]
        return Layout("", list(_records("", rows)), {})
    top = document if isinstance(document, dict) else {}
    if name := _list_in(top):
        return Layout(
            name, list(_records(name, top[name])), _without(top, name), _rivalry(top, name)
        )
    wrappers = {key: found for key, one in top.items() if (found := _list_in(one))}
    filled = [key for key, name in wrappers.items() if top[key][name]] or [*wrappers][:1]
    if len(filled) > 1:
        raise TreadleError(_several(filled))
    if not filled:
        raise TreadleError('there is no list of items. Put them under "tasks" or "userStories".')
    [key] = filled
    name, inner = wrappers[key], top[key]
    around = _without(top, key) | _without(inner, name)
    return Layout(name, list(_records(f"{key}.{name}", inner[name])), around, _rivalry(inner, name))


def _is_issue(row: dict[str, Any]) -> bool:
    return bool(row.get("_type", "issue") == "issue")


def _list_in(holder: Any) -> str | None:
    """The key of the items."""
    if not isinstance(holder, dict):
        return None
    lists = {name: rows for name, value in holder.items() if (rows := _rows(name, value))}
    ticks = {name: _done_keys(rows) for name, rows in lists.items()}
    known = sorted((n for n in holder if plain(n) in LISTS), key=lambda n: LISTS.index(plain(n)))
    sections = (name for name in lists if plain(name) in SECTIONS)
    choices = (
        *(name for name in known if ticks.get(name) or (plain(name) == LISTS[0] and name in lists)),
        *(name for name in sections if any(map(_list_below, lists[name]))),
        *(name for name in known if name in lists),
        *(name for name in lists if ticks[name]),
        *(name for name in known if isinstance(holder[name], list)),
    )
    return next(iter(choices), None)


def _rivalry(holder: dict[str, Any], chosen: str) -> str:
    """Open work in another list would go unseen."""
    own, rivals = _done_keys(_rows(chosen, holder[chosen])), []
    for name, value in _without(holder, chosen).items():
        rows = _rows(name, value) if plain(name) not in SECTIONS else []
        ticks = _done_keys(rows) if plain(name) in LISTS else own
        if any(status_of(row.get(key)) is Status.OPEN for row in rows for key in ticks):
            rivals.append(name)
    return _several([chosen, *rivals]) if rivals else ""


def _rows(name: str, value: object) -> list[dict[str, Any]]:
    if isinstance(value, dict) and plain(name) in LISTS:
        value = list(value.values())
    return [row for row in value if isinstance(row, dict)] if isinstance(value, list) else []


def _done_keys(rows: Iterable[dict[str, Any]]) -> set[str]:
    return {name for name in set().union(*rows) if role_of(name)[0] == "done"}


def _list_below(row: dict[str, Any]) -> str | None:
    names = (name for name in row if plain(name) in LISTS or plain(name) in SECTIONS)
    return next((name for name in names if _rows(name, row[name])), None)


def _records(place: str, rows: Any, section: Record | None = None) -> Iterator[Record]:
    """A record that only groups others gives way to them."""
    if place.count("[") > MAX_DEPTH:
        raise TreadleError("the items are nested too deeply. Flatten them.")
    check_item_count(len(rows))
    written = [*rows.values()] if isinstance(rows, dict) else rows
    if isinstance(rows, dict):
        rows = [{"id": key} | row if isinstance(row, dict) else row for key, row in rows.items()]
    are_sections = plain(place.rpartition(".")[2]) in SECTIONS
    for index, row in enumerate(rows):
        one = Record(f"{place}[{index}]" if place else f"item {index + 1}", row, section)
        one.row = written[index]
        below = (are_sections or not one.get("done")) and _list_below(row)
        only_groups = are_sections and not one.get("done")
        if below and (only_groups or _done_keys(_rows(below, row[below]))):
            heading = Record(one.place, _without(row, below), section)
            yield from _records(f"{one.place}.{below}", row[below], heading)
        else:
            yield one


def _without(values: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != key}


def _several(names: list[str]) -> str:
    quoted = listed([f'"{headline(name, 40)}"' for name in names])
    return (
        f"there are several lists of items: {quoted}. Join them, or copy the one that you mean "
        "to a file of its own."
    )
