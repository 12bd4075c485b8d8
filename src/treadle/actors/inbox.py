"""Inbox items, whichever actor raises them, and what a person can do about each kind."""

from collections.abc import Mapping
from enum import StrEnum

from treadle.engine.actor import Value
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
    PLAN = "plan"
    FEEDBACK = "feedback"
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


CHOICES: dict[ItemKind, dict[Action, str]] = {
    ItemKind.DELIVERY: {
        Action.APPROVE: "send the prompt again",
        Action.DISMISS: "take it as delivered, and tell the agent to go on",
        Action.ANSWER: "send your own text in its place",
        Action.REJECT: "stop the track",
    },
    ItemKind.BLOCKED: {
        Action.ANSWER: "answer the agent",
        Action.DISMISS: "tell the agent to go on without an answer",
        Action.REJECT: "stop the track",
    },
    ItemKind.PLAN: {
        Action.APPROVE: "have the agent carry it out",
        Action.ANSWER: "ask for a revision, with your notes",
        Action.REJECT: "stop the track",
    },
    ItemKind.FEEDBACK: {
        Action.APPROVE: "send it",
        Action.ANSWER: "send your own text in its place",
        Action.REJECT: "stop the track",
    },
    ItemKind.GUARD: {
        Action.APPROVE: "allow these changes: complete, but not verified",
        Action.ANSWER: "send the work back, with your notes",
        Action.DISMISS: "judge the claim again, with the files as they are now",
        Action.REJECT: "end the track as tampered",
    },
    ItemKind.PERMISSION: {
        Action.APPROVE: "allow it, this once",
        Action.REJECT: "deny it",
    },
    ItemKind.DENIED: {
        Action.APPROVE: "allow exactly that from now on",
        Action.ANSWER: "tell the agent what to do instead",
        Action.REJECT: "stop the track",
    },
    ItemKind.USAGE_LIMIT: {
        Action.APPROVE: "try again",
        Action.REJECT: "stop the track",
    },
    ItemKind.LONG_WAIT: {
        Action.DISMISS: "let it wait",
        Action.APPROVE: "try again now",
        Action.REJECT: "stop the track",
    },
    ItemKind.REVIEW: {
        Action.APPROVE: "push it",
        Action.REJECT: "set it aside",
    },
    ItemKind.OBSTACLE: {
        Action.APPROVE: "look again, and go on if the way is clear",
        Action.REJECT: "give up on this commit",
    },
    ItemKind.ACCESS: {
        Action.APPROVE: "look again now",
        Action.REJECT: "cancel repair",
    },
    ItemKind.REPAIR: {
        Action.DISMISS: "clear this",
        Action.REJECT: "cancel repair, if it is still in force",
    },
    ItemKind.STRANGER: {
        Action.APPROVE: "run it in a sandbox",
        Action.ANSWER: 'run it without one, if you answer "no sandbox"',
        Action.REJECT: "leave the issue alone",
    },
    ItemKind.BRANCH: {
        Action.APPROVE: "push it and open a pull request",
        Action.DISMISS: "leave the branch as it is",
    },
    ItemKind.UNPUSHED: {
        Action.APPROVE: "try the push again",
        Action.REJECT: "leave the remote's branch as it is",
    },
    ItemKind.UNRESOLVED: {
        Action.APPROVE: "try once more",
        Action.REJECT: "leave the issue alone",
    },
    ItemKind.PULL_REQUEST: {Action.DISMISS: "clear this"},
    ItemKind.SETUP: {
        Action.APPROVE: "run it again",
        Action.REJECT: "stop the track",
    },
    ItemKind.CHECK: {
        Action.APPROVE: "try the checks again",
        Action.DISMISS: "go on: the agent is to supply what is missing",
        Action.REJECT: "stop the track",
    },
    ItemKind.WITHHELD: {Action.DISMISS: "clear this"},
    ItemKind.OVERWRITTEN: {Action.DISMISS: "clear this"},
    ItemKind.FAULT: {
        Action.APPROVE: "try again",
        Action.REJECT: "stop the track",
    },
}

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


def check_choice(item: Item, action: Action) -> None:
    if action not in CHOICES[item.kind]:
        choices = "; ".join(f"{name} to {does}" for name, does in CHOICES[item.kind].items())
        raise Refusal(f"{item.id} cannot be settled with {action}. Use {choices}.")
