"""What the plan formats share: items, their keys and their validation."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec.structs import replace

from treadle.actors.checks import Check, Command
from treadle.actors.plans import PlanItem
from treadle.errors import TreadleError
from treadle.text.redaction import strip_controls
from treadle.text.shorten import headline, listed

MAX_ITEMS = 10_000  # Each takes an iteration, so this is weeks of work.


Words = Annotated[str, msgspec.Meta(pattern=r"\S")]

LINE_END = re.compile(r"\r\n?|\n")


class Contents(NamedTuple):
    items: tuple[PlanItem, ...]
    how_to_tick: str
    gates: tuple[Check, ...] = ()
    rules: str = ""
    """What the file says of all its items."""
    doubt: str = ""
    """Why the items may not be all that is meant. It stops a start, but not a track under way."""
    open_boxes: tuple[tuple[int, ...], ...] = ()
    """For each item of a text, the lines of the boxes that keep it from being done."""


class Edit(NamedTuple):
    """This text takes the place of those characters of a file."""

    start: int
    end: int
    text: str


class ItemKeys:
    """Gives keys to items that have no ids. Items that read alike are told apart by their order."""

    def __init__(self) -> None:
        self._seen: dict[str, int] = {}

    def __call__(self, wording: str) -> str:
        key = digest(wording)
        times = self._seen[key] = self._seen.get(key, 0) + 1
        return key if times == 1 else f"{key}-{times}"


def occurrence(key: str) -> int:
    """Which of the items that read alike has this key, from 1."""
    repeat = re.fullmatch(r"[0-9a-f]{16}-(\d{1,4})", key)
    return max(int(repeat[1]), 1) if repeat else 1


def numbered(items: Sequence[PlanItem]) -> tuple[PlanItem, ...]:
    """An item with no id of its own is known by its place or, if that is taken, a later number."""
    owners = {item.id: place for place, item in reversed(list(enumerate(items, 1)))}
    spare = (str(number) for number in count(len(items) + 1) if str(number) not in owners)
    return tuple(
        item
        if item.id and owners[item.id] == place
        else replace(item, id=next(spare) if str(place) in owners else str(place))
        for place, item in enumerate(items, 1)
    )


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


def gates_of(commands: Iterable[tuple[str, str]]) -> tuple[Check, ...]:
    """Checks for named commands. A repeated gate runs once, and a repeated name is numbered."""
    checks = []
    seen: dict[str, int] = {}
    for typed, command in dict.fromkeys(commands):
        name = " ".join(strip_controls(typed).split())
        if "\0" in command:
            raise TreadleError(f'the command of the gate "{name}" holds a NUL. Remove it.')
        times = seen[name] = seen.get(name, 0) + 1
        checks.append(Check(name if times == 1 else f"{name} ({times})", Command(command)))
    return tuple(checks)


@contextmanager
def in_file(file: Path | str) -> Iterator[None]:
    """Name the file in whatever its reader refuses."""
    try:
        yield
    except TreadleError as error:
        raise TreadleError(f"{file}: {strip_controls(str(error))}") from error


def check_item_count(items: int) -> None:
    if items > MAX_ITEMS:
        raise TreadleError(f"there are over {MAX_ITEMS:,} items. Split the plan.")


def check_dependencies(items: Sequence[PlanItem]) -> None:
    keys = {item.key for item in items}
    for item in (item for item in items if not item.done):
        if unknown := [f'"{headline(need)}"' for need in item.needs if need not in keys]:
            raise TreadleError(
                f'"{headline(item.title)}" depends on {listed(unknown)}, which no item has as '
                "its id. Correct or remove the dependency."
            )
    check_cycles(items)


def check_cycles(items: Sequence[PlanItem]) -> None:
    try:
        TopologicalSorter({item.key: item.needs for item in items}).prepare()
    except CycleError as error:
        cycle = listed([f'"{headline(key)}"' for key in error.args[1][:-1]])
        raise TreadleError(
            f"the dependencies of {cycle} form a cycle. Remove one of them."
        ) from error


def reworded(item: PlanItem, clean: Callable[[str], str]) -> PlanItem:
    return replace(
        item,
        id=item.id and clean(item.id),
        title=clean(item.title),
        detail=item.detail and clean(item.detail),
        steps=item.steps and tuple(map(clean, item.steps)),
        context=item.context and clean(item.context),
    )
