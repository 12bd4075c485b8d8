"""Decoding the JSON and YAML of a plan, with errors that say where."""

import json
import re
from collections import Counter
from typing import Any, TypeVar

import msgspec

from treadle.errors import TreadleError
from treadle.text.shorten import headline

MAX_DEPTH = 50  # No plan nests a tenth as deep, and libyaml slows with the square of the depth.

Shape = TypeVar("Shape")

_YAML_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}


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
