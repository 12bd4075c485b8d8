"""Keeping a result small, since all of it goes into a model's context."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from treadle.text.shorten import clip_sections

MAX_BYTES = 40_000  # Claude Code sets aside a result of more than 25,000 tokens.
PAGE_BYTES = 30_000  # Of a page's entries, which leaves room for what goes with them.
MAX_TEXT = 8_000  # Characters: a check's excerpt, or a long reply.
MIN_TEXT = 250  # Any less would cut names, paths and commands.

Json = dict[str, Any]
Entry = TypeVar("Entry")


def page(entries: Iterable[Entry], limit: int) -> tuple[list[Entry], bool]:
    """As many as fit, though always the first, and whether there are more."""
    taken: list[Entry] = []
    room = PAGE_BYTES
    for entry in entries:
        room -= size(bounded(entry))
        if len(taken) == limit or (taken and room < 0):
            return taken, True
        taken.append(entry)
    return taken, False


def bounded(result: object) -> Json:
    """As JSON, with the middle cut from each long text, and the more if the whole is too large."""
    whole, limit = msgspec.to_builtins(result), MAX_TEXT
    while size(cut := clipped(whole, limit)) > MAX_BYTES and limit > MIN_TEXT:
        limit //= 2
    return dict(cut)


def clipped(value: object, limit: int) -> Any:
    match value:
        case str():
            return clip_sections(value, limit)
        case {"list": items, **rest} if len(items) > limit // 2:  # A plan may have 10,000.
            return clipped({**rest, "list": items[: limit // 2]}, limit)
        case dict():
            return {key: clipped(member, limit) for key, member in value.items()}
        case list() | tuple():
            return [clipped(member, limit) for member in value]
    return value


def size(value: object) -> int:
    return len(msgspec.json.encode(value))
