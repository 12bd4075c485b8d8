"""What every reader gives, and the rules that hold whatever the format."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.checks import Check, Command
from treadle.actors.plans import PlanItem
from treadle.errors import TreadleError
from treadle.text.excerpts import headline, listed
from treadle.text.redaction import strip_controls

MAX_ITEMS = 10_000  # Each takes an iteration, so this is weeks of work.


class Contents(NamedTuple):
    items: tuple[PlanItem, ...]
    how_to_tick: str
    gates: tuple[Check, ...] = ()


class Keys:
    """Gives keys to items that have no ids. Items that read alike are told apart by their order."""

    def __init__(self) -> None:
        self._seen: dict[str, int] = {}

    def __call__(self, wording: str) -> str:
        key = digest(wording)
        count = self._seen[key] = self._seen.get(key, 0) + 1
        return key if count == 1 else f"{key}-{count}"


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
        count = seen[name] = seen.get(name, 0) + 1
        checks.append(Check(name if count == 1 else f"{name} ({count})", Command(command)))
    return tuple(checks)


@contextmanager
def in_file(file: Path | str) -> Iterator[None]:
    """Name the file in whatever its reader refuses."""
    try:
        yield
    except TreadleError as error:
        raise TreadleError(f"{file}: {strip_controls(str(error))}") from error


def check_item_count(count: int) -> None:
    if count > MAX_ITEMS:
        raise TreadleError(f"there are over {MAX_ITEMS:,} items. Split the plan.")


def check_dependencies(items: Sequence[PlanItem]) -> None:
    keys = {item.key for item in items}
    for item in items:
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
        title=clean(item.title),
        detail=item.detail and clean(item.detail),
        steps=item.steps and tuple(map(clean, item.steps)),
        context=item.context and clean(item.context),
    )
