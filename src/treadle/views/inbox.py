"""Everything that waits for a person."""

from treadle.actors.base import Value
from treadle.actors.track.inbox import CHOICES
from treadle.actors.track.state import Track
from treadle.actors.track.values import Action, Item, ItemKind

CHECK = "check"
"""The one choice that is no `Action`: it changes a setting, and the item falls with that."""


class Choice(Value, frozen=True):
    action: str
    command: str
    effect: str


class InboxItem(Value, frozen=True):
    id: str
    track: str
    kind: str
    summary: str
    evidence: str
    choices: tuple[Choice, ...]


OPERANDS = {Action.ANSWER: "TEXT", CHECK: "CMD"}


def usage(action: str, *item: str) -> str:
    return " ".join([action, *item, OPERANDS.get(action, "")]).strip()


def inbox_of(track: Track) -> list[InboxItem]:
    return [described(track, item) for item in track.inbox]


def described(track: Track, item: Item) -> InboxItem:
    choices = tuple(
        Choice(action, f"treadle {usage(action, item.id)}", effect)
        for action, effect in CHOICES[item.kind].items()
    )
    if item.kind is ItemKind.FEEDBACK and track.settings.interaction == "tweak" and track.rejected:
        command = f"treadle resume {track.name} --check CMD"
        choices += (Choice(CHECK, command, "replace the checks, and judge the claim again"),)
    return InboxItem(item.id, track.name, item.kind, item.summary, item.evidence, choices)
