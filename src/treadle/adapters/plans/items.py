"""What the plan formats share: items, their validation, and decoding JSON and YAML."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from treadle.actors.checks import Check, Command
from treadle.actors.plans import PlanItem
from treadle.errors import TreadleError
from treadle.text.excerpts import headline, listed
from treadle.text.redaction import strip_controls

MAX_ITEMS = 10_000  # Each takes an iteration, so this is weeks of work.

MAX_DEPTH = 50  # No plan nests a tenth as deep, and libyaml slows with the square of the depth.

Words = Annotated[str, msgspec.Meta(pattern=r"\S")]
Shape = TypeVar("Shape")

LINE_END = re.compile(r"\r\n?|\n")

_YAML_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}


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


def conform(document: object, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        fault, _, place = str(error).partition(" - at ")
        fault = fault.replace(r"`str` matching regex '\\S'", "text that is not blank")
        fix = "Add it" if "missing required" in fault else "Correct it"
        raise TreadleError(
            f"{place.strip('`$.') or 'the top level'}: {fault[0].lower()}{fault[1:]}. {fix}."
        ) from error


def decode_json_lines(text: str) -> object:
    lines = enumerate(text.split("\n"), 1)
    return [decode_json(line, number) for number, line in lines if line.strip()]


def decode_json(text: str, first_line: int = 1) -> object:
    try:
        # Neither parser will do alone. `json` takes NaN and lone surrogates, which no log can hold.
        # msgspec lets the last of two equal keys win, which could drop an item unseen.
        document = msgspec.json.decode(text)
        json.loads(text, object_pairs_hook=_refuse_repeats, parse_int=str)
        return document
    except RecursionError as error:
        raise TreadleError("the JSON is nested too deeply. Flatten it.") from error
    except msgspec.DecodeError as error:
        fault, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
        line = text.encode()[: int(byte[:-1]) if byte else None].count(b"\n") + first_line
        raise TreadleError(f"line {line}: this is not valid JSON ({fault}). Correct it.") from error


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        text = next((value for _, value in pairs if isinstance(value, str)), "")
        entry = f'the entry with "{headline(text)}"' if text else "an entry"
        raise TreadleError(f'{entry} repeats the key "{headline(key)}". Remove one.')


def decode_yaml(text: str) -> object:
    import yaml

    try:
        return _build(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TreadleError(
            f"line {line}: this is not valid YAML ({error.problem}). Correct it."
        ) from error
    except yaml.YAMLError as error:
        fault = " ".join(re.sub(r'in "<[^>]*>",', "at", str(error)).split())
        raise TreadleError(f"this is not valid YAML ({fault}). Correct it.") from error


def _build(text: str) -> object:
    """`safe_load` is too slow to run at every claim, and bounds neither depth nor aliases."""
    import yaml

    documents: list[Any] = []
    values, enclosing = documents, []
    next_event: Any = yaml.CSafeLoader(text).get_event
    while event := next_event():
        kind: type = event.__class__
        if kind is yaml.ScalarEvent:
            word = event.value
            values.append(_YAML_CONSTANTS.get(word.lower(), word) if event.implicit[0] else word)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            enclosing.append((values, event))
            values = []
            if len(enclosing) > MAX_DEPTH:
                raise _fault(event, "the YAML is nested too deeply. Flatten it.")
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            inner, (values, start) = values, enclosing.pop()
            values.append(_mapping(inner, start) if kind is yaml.MappingEndEvent else inner)
        elif kind is yaml.AliasEvent:
            raise _fault(event, f"*{headline(event.anchor)} is an alias. Write its value out.")
    documents = [document for document in documents if document is not None]
    if len(documents) > 1:
        raise TreadleError('there are several YAML documents. Remove the "---" between them.')
    return documents[0] if documents else None


def _mapping(values: list[Any], start: Any) -> dict[str, Any]:
    mapping = dict(zip(map(str, values[::2]), values[1::2], strict=True))
    if 2 * len(mapping) < len(values):
        raise _fault(start, 'this entry repeats a key. Remove one, or begin a new item with "-".')
    return mapping


def _fault(event: Any, message: str) -> TreadleError:
    return TreadleError(f"line {event.start_mark.line + 1}: {message}")
