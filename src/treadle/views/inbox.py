"""Everything that waits for a person."""

from treadle.actors.base import Value
from treadle.actors.track.inbox import CHOICES
from treadle.actors.track.state import Track
from treadle.actors.track.values import Action


class Choice(Value, frozen=True):
    action: Action
    command: str
    effect: str


class InboxItem(Value, frozen=True):
    id: str
    track: str
    kind: str
    summary: str
    evidence: str
    choices: tuple[Choice, ...]


def usage(action: Action, *operands: str) -> str:
    return " ".join([action, *operands, *(["TEXT"] if action is Action.ANSWER else [])])


def inbox_of(track: Track) -> list[InboxItem]:
    item = track.question
    if item is None:
        return []
    choices = tuple(
        Choice(action, f"treadle {usage(action, item.id)}", effect)
        for action, effect in CHOICES[item.kind].items()
    )
    return [InboxItem(item.id, track.name, item.kind, item.summary, item.evidence, choices)]
