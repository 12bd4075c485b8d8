"""Everything that waits for a person."""

from collections.abc import Iterable

from treadle.actors.inbox import Choice
from treadle.actors.track.inbox import choices_for
from treadle.actors.track.state import Track
from treadle.actors.track.values import FILE_NOTICES
from treadle.engine.actor import Value


class InboxItem(Value, frozen=True, omit_defaults=False):
    id: str
    track: str | None
    """None for a fleet's item, and for a watch's about an issue that has no track."""
    kind: str
    summary: str
    evidence: str
    choices: tuple[Choice, ...]
    watch: str | None = None
    """The one that raised the item, if no track did."""


def inbox_of(track: Track) -> list[InboxItem]:
    return [
        InboxItem(one.id, track.name, one.kind, one.summary, one.evidence, choices_for(track, one))
        for one in track.inbox
    ]


def first_to_settle(items: Iterable[InboxItem]) -> InboxItem:
    return min(items, key=lambda item: item.kind in FILE_NOTICES)
