"""Reading what was typed in a form, as the same flags would be read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from treadle.app.settings.options import SWITCH, Option
from treadle.errors import TreadleError
from treadle.text import values

T = TypeVar("T")

SWITCHED = {"on": True, "true": True, "off": False, "false": False}


@dataclass(frozen=True)
class Form:
    typed: Mapping[str, str]

    def read(self, field: str, reader: Callable[[Any], T], value: object = None) -> T:
        try:
            return reader(self.typed.get(field, "") if value is None else value)
        except ValueError as error:
            raise TreadleError(f"{field.replace('_', ' ')}: {str(error).rstrip('.')}.") from error

    def text(self, field: str) -> str:
        return self.read(field, values.text)

    def optional(self, field: str) -> str | None:
        return self.text(field) if self.typed.get(field, "").strip() else None

    def lines(self, field: str) -> list[str]:
        return [line.strip() for line in self.typed.get(field, "").split("\n") if line.strip()]

    def switch(self, field: str) -> bool:
        return self.read(field, switched) if self.optional(field) else False

    def flags(self, options: Iterable[Option]) -> dict[str, Any]:
        """A blank field is a flag left out. One that can be repeated takes a value a line."""
        return {one.key: self._flag(one) for one in options if self.optional(one.key)}

    def _flag(self, option: Option) -> object:
        if option.kind is SWITCH:
            return self.switch(option.key)
        value = self.lines(option.key) if option.kind.many else self.text(option.key)
        return self.read(option.key, option.kind.read, value)


def switched(typed: str) -> bool:
    if (value := SWITCHED.get(typed.strip().lower())) is None:
        raise ValueError("it must be on or off")
    return value
