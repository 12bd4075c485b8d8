"""Inbox items, whichever actor raises them. Each actor's `KINDS` has the choices for its own."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, Generic, NamedTuple, TypeVar

from treadle.engine.actor import Instant, Value
from treadle.errors import Refusal


class ItemKind(StrEnum):
    DELIVERY = "delivery"
    BLOCKED = "blocked"
    FAULT = "fault"
    SETUP = "setup"
    REVIEW = "review"
    OBSTACLE = "obstacle"
    ACCESS = "access"
    REPAIR = "repair"
    APPROACH = "plan"
    CORRECTION = "feedback"
    GUARD = "guard"
    PERMISSION = "permission"
    DENIED = "denied"
    USAGE_LIMIT = "usage_limit"
    LONG_WAIT = "long_wait"
    STRANGER = "stranger"
    BRANCH = "branch"
    UNPUSHED = "unpushed"
    UNRESOLVED = "unresolved"
    PULL_REQUEST = "pull_request"
    CHECK = "check"
    WITHHELD = "withheld"
    OVERWRITTEN = "overwritten"
    FAILED_REVIEW = "failed_review"
    FAILED_ITEM = "failed_item"
    REPEATED_FAILURE = "repeated_failure"
    PLAN_FILE = "plan_file"
    UNPUBLISHED = "unpublished"


class Item(Value, frozen=True):
    """Something in the inbox."""

    id: str
    kind: ItemKind
    summary: str
    evidence: str = ""
    subject: str = ""
    """The key of the effect at fault, or the id of the prompt in question."""


class Action(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    ANSWER = "answer"
    DISMISS = "dismiss"


class Settle(Value, frozen=True):
    id: str
    action: Action
    by: str
    text: str = ""


class Settlement(NamedTuple):
    """What a person chose to do about an open item."""

    item: Item
    action: Action
    by: str
    text: str
    now: Instant


Subject = TypeVar("Subject")
Event = TypeVar("Event")


class Option(NamedTuple, Generic[Subject, Event]):
    """One way to settle a kind of item: what a person is told of it, and what then follows."""

    words: str
    decide: Callable[[Subject, Settlement], list[Event]]


def nothing_more(subject: object, settlement: Settlement) -> list[Any]:
    """Settling the item is all that it takes."""
    return []


CHECK = "check"
"""The one choice that is no `Action`: it changes a setting, and the item falls with that."""

OPERANDS = {"answer": "TEXT", CHECK: "CMD"}


class Choice(Value, frozen=True):
    action: str
    command: str
    effect: str


def usage(action: str, *item: str) -> str:
    return " ".join([action, *item, OPERANDS.get(action, "")]).strip()


def choices_of(item: Item, effects: Mapping[Action, str]) -> tuple[Choice, ...]:
    return tuple(
        Choice(action, f"treadle {usage(action, item.id)}", effect)
        for action, effect in effects.items()
    )


def words_of(options: Mapping[Action, Option[Subject, Event]]) -> dict[Action, str]:
    return {action: option.words for action, option in options.items()}


def check_choice(command: Settle, effects: Mapping[Action, str]) -> None:
    if command.action not in effects:
        choices = "; ".join(f"{name} to {does}" for name, does in effects.items())
        raise Refusal(f"{command.id} cannot be settled with {command.action}. Use {choices}.")


def was_raised(number: str, count: int) -> bool:
    """Whether an actor that has raised so many items has given one this number."""
    return number in map(str, range(1, count + 1))
