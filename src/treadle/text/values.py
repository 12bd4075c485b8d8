"""Reading values from a flag, TOML or JSON. A fault is a ValueError that says where it is."""

import json
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

MAX_KEY_PARTS = 32  # In a dotted TOML key. tomllib slows with the square of their number.

_KEY_PART = r"""(?:[\w-]++|'[^'\n]*+'|"(?>(?:[^"\\\n]|\\.)*)")"""
_LONG_KEY = rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{MAX_KEY_PARTS}}}"


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("it must be text, and not empty")
    if "\0" in value or value != value.encode(errors="replace").decode():
        raise ValueError("it must be UTF-8 text")
    return value.strip()


def texts(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, list | tuple) else [value]
    return tuple(dict.fromkeys(map(text, values)))


def named(value: object) -> dict[str, Any]:
    """A table whose keys are names that a person chose."""
    if not isinstance(value, Mapping):
        raise ValueError("it must be a table of names and values")
    with within("a name"):
        pairs = [(text(name), member) for name, member in value.items()]
    return _once(pairs)


def fields(value: object, known: Collection[str]) -> dict[str, Any]:
    """A table with only known keys, in any letter case."""
    if not isinstance(value, Mapping):
        raise ValueError(f"it must be a table, with keys among {', '.join(known)}")
    if unknown := [key for key in value if key.lower() not in known]:
        raise ValueError(f'unknown key "{unknown[0]}". The keys are {", ".join(known)}')
    return _once([(key.lower(), member) for key, member in value.items()])


def from_json(source: str) -> object:
    try:
        return json.loads(source, object_pairs_hook=_once)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}. Fix it there") from error


def from_toml(source: str) -> dict[str, Any]:
    if key := re.search(_LONG_KEY, source):
        line = source.count("\n", 0, key.start()) + 1
        raise ValueError(f"a key has over {MAX_KEY_PARTS} dotted parts (at line {line})")
    try:
        return tomllib.loads(source)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, member in pairs:
        if key in table:
            raise ValueError(f'"{key}" is given twice. Remove one')
        table[key] = member
    return table


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("it must be true or false")
    return value
