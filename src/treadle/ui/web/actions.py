"""Translating a form into a command. `ACTIONS` has a route for each that the table offers here.

A form's fields are those of the request, with one field for each setting or term.
"""

import os
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec import inspect, json

from treadle.actors.checks import Check
from treadle.adapters.pages.fields import label_of
from treadle.app.commands.command import Caller, CommandSpec
from treadle.app.commands.table import COMMANDS
from treadle.app.settings.options import SWITCH, OptionSpec, Trust, count, one_of
from treadle.app.starting.request import folder_named
from treadle.errors import TreadleError
from treadle.text import values

T = TypeVar("T")

SWITCH_VALUES = {"on": True, "true": True, "off": False, "false": False}
FORM_NAMES = {"words": "text"}  # Where a form's name for a field is not the request's.


@dataclass(frozen=True)
class Form:
    """What was typed, read as the same flags would be."""

    typed: Mapping[str, str]

    def read(self, field: str, reader: Callable[[Any], T], value: object = None) -> T:
        try:
            return reader(self.typed.get(field, "") if value is None else value)
        except ValueError as error:
            raise TreadleError(f"{label_of(field)}: {str(error).rstrip('.')}.") from error

    def text(self, field: str) -> str:
        return self.read(field, values.text)

    def is_filled(self, field: str) -> bool:
        return bool(self.typed.get(field, "").strip())

    def lines(self, field: str) -> list[str]:
        return [line.strip() for line in self.typed.get(field, "").split("\n") if line.strip()]

    def value(self, field: str, kind: inspect.Type) -> object:
        """The value for a field of a request, by its type."""
        match kind:
            case inspect.UnionType(types=(inner, _)) | inspect.Metadata(type=inner):
                return self.value(field, inner)
            case inspect.BoolType():
                return self.read(field, read_switch)
            case inspect.IntType(ge=least):
                return self.read(field, count(least or 0).read)
            case inspect.VarTupleType(item_type=inspect.StructType(cls=struct)):
                return self.read(field, partial(json.decode, type=tuple[struct, ...]))  # type: ignore[valid-type]
            case inspect.VarTupleType():
                return self.read(field, lambda _: (*map(values.text, self.lines(field)),))
            case inspect.EnumType(cls=choices):
                return choices(self.read(field, one_of(*(one.value for one in choices)).read))
        return self.text(field)

    def flags(self, options: Iterable[OptionSpec]) -> dict[str, Any]:
        """A blank field is a flag left out. One that can be repeated takes a value a line."""
        return {one.key: self._flag(one) for one in options if self.is_filled(one.key)}

    def _flag(self, option: OptionSpec) -> object:
        text = self.text(option.key)
        if option.kind is SWITCH:
            return self.read(option.key, read_switch)
        value = self.lines(option.key) if option.kind.many else text
        return self.read(option.key, option.kind.read, value)


def read_switch(typed: str) -> bool:
    if (value := SWITCH_VALUES.get(typed.strip().lower())) is None:
        raise ValueError("it must be on or off")
    return value


class FormAction:
    """One command, as a POST with `csrf` and `key` besides its own fields."""

    def __init__(self, command: CommandSpec[Any, Any], path: str) -> None:
        self.command, self._fields = command, command.fields
        # Where to notify, and the exceptions to the sandbox and the guard, are for a terminal.
        self._options = {
            field: [
                one for one in options if one.trust is not Trust.PERSONAL and one.key != "detach"
            ]
            for field, options in command.access.options.items()
        }
        self.form_fields: set[str] = set()
        for name in (field.name for field in self._fields):
            if name in self._options:
                self.form_fields.update(option.key for option in self._options[name])
            elif name != "environment" and f"{{{name}" not in path:
                self.form_fields.add(FORM_NAMES.get(name, name))

    def perform(
        self, caller: Caller, params: Mapping[str, str], typed: Mapping[str, str], here: Path
    ) -> tuple[str, tuple[str, ...]]:
        """Gives the page that comes next, and any warnings. `params` are from the path."""
        if unknown := sorted(typed.keys() - self.form_fields):
            raise TreadleError(f'this form has no field "{unknown[0]}". Leave it out.')
        track = caller.tracks.get(params["track"]) if "track" in params else None
        given = self._read(Form({**typed, **params}), here, required=params)
        if track and "checks" in (settings := given.get("settings", {})):
            settings["checks"] = keep_recorded(settings["checks"], track.settings.checks)
        reply = self.command.send(caller, self.command.request(**given))
        status, warnings = getattr(reply, "track", None), getattr(reply, "warnings", ())
        if "item" in params and not reply.changed:
            warnings = (f"{params['item']} was settled already, so this did nothing.", *warnings)
        return f"/tracks/{status.name}" if status else "/", warnings

    def _read(self, form: Form, here: Path, required: Container[str]) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for field in self._fields:
            name, typed_as = field.name, FORM_NAMES.get(field.name, field.name)
            if name == "environment":
                given[name] = dict(os.environ)
            elif name == "folder":
                typed = form.text(name) if form.is_filled(name) else "."
                given[name] = str(folder_named(typed, here))
            elif name in self._options:
                given[name] = form.flags(self._options[name])
            elif field.required or name in required or form.is_filled(typed_as):
                given[name] = form.value(typed_as, inspect.type_info(field.type))
        return given


def keep_recorded(typed: Iterable[Check], recorded: Iterable[Check]) -> tuple[Check, ...]:
    """A line that is a recorded check's command or name keeps that check, with all it declares."""
    known = {text: check for check in recorded for text in (check.name, check.command)}
    return tuple(known.get(check.command, check) for check in typed)


ACTIONS = {
    path: FormAction(command, path) for command in COMMANDS.values() if (path := command.access.web)
}
