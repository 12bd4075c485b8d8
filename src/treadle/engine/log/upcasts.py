"""Older shapes of events, which are brought up to date as they are read.

Events are hashed, so they are never rewritten. When a field has to move, add a line to `UPCASTS`:
the log, exports and the SQL views all read it. A name that changes only in the code needs none.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec


class Upcast(NamedTuple):
    """An earlier release kept this event's field at `old`. Paths are stored names, with dots."""

    event: str
    old: str
    new: str | None
    """None if nothing reads it any more."""
    convert: Callable[[Any], Any] | None = None
    """From the old JSON value to the new. SQL cannot run it, so no view may read such a field."""

    def may_apply_to(self, data: bytes) -> bool:
        key = self.old.rpartition(".")[2]
        return f'"{key}":'.encode() in data and f'"{self.event}"'.encode() in data

    def apply(self, event: dict[str, Any]) -> None:
        *parents, key = self.old.split(".")
        holder = event
        for parent in parents:
            holder = holder.get(parent) or {}
        if event.get("type") != self.event or key not in holder:
            return
        value = holder.pop(key)
        if self.new is None:
            return
        *parents, key = self.new.split(".")
        for parent in parents:
            event = event.setdefault(parent, {})
        event[key] = self.convert(value) if self.convert else value


# Oldest first. The views are stored in each log, so a new line needs a new format too.
UPCASTS = [
    # A repair was handed its track's list of what checks had made. The ledger has that now.
    Upcast("RepairAnswered", "answer.litter", None),
    Upcast("WorkspaceLent", "litter", None),
    Upcast("WorkFinished", "work.litter", None),
]

# A track of `treadle plan` stores its check's command, which ends with the name of a module.
MOVED_PROGRAMS = {
    b' -m treadle.service.starting.planning"': b' -m treadle.app.starting.plan_track"'
}


def upcast(lines: bytes) -> bytes:
    """Events, one a line, in today's shapes. Only those in an older shape are parsed."""
    for old, new in MOVED_PROGRAMS.items():
        lines = lines.replace(old, new)
    for one in UPCASTS:
        if one.new and one.may_apply_to(lines):  # A decoder skips what nothing reads any more.
            lines = b"\n".join(_applied(one, line) for line in lines.split(b"\n"))
    return lines


def _applied(one: Upcast, line: bytes) -> bytes:
    if not one.may_apply_to(line):
        return line
    one.apply(event := msgspec.json.decode(line, type=dict))
    return msgspec.json.encode(event)


def in_any_shape(path: str, extract: Callable[[str], str]) -> str:
    """SQL for a field of a row of events, given SQL for what is stored at one path."""
    older = [f"CASE type WHEN '{event}' THEN {extract(old)} END" for event, old in _older(path)]
    return f"coalesce({', '.join([extract(path), *older])})" if older else extract(path)


def _older(path: str) -> Iterator[tuple[str, str]]:
    known: list[tuple[str | None, str]] = [(None, path)]
    for one in reversed(UPCASTS):
        for event, later in tuple(known):
            if one.new and event in (None, one.event) and f"{later}.".startswith(f"{one.new}."):
                assert one.convert is None, f"a view reads {later}, which is converted"
                known.append(older := (one.event, one.old + later.removeprefix(one.new)))
                yield older
