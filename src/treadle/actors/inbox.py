"""The commands that settle an inbox item, whichever actor raised it."""

from treadle.actors.base import Value

CHECK = "check"
"""The one choice that is no `Action`: it changes a setting, and the item falls with that."""

OPERANDS = {"answer": "TEXT", CHECK: "CMD"}


class Choice(Value, frozen=True):
    action: str
    command: str
    effect: str


def usage(action: str, *item: str) -> str:
    return " ".join([action, *item, OPERANDS.get(action, "")]).strip()
