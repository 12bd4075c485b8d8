"""Everything that waits for a person."""

from treadle.actors.base import Value
from treadle.actors.inbox import Choice
from treadle.actors.track.choices import choices_for
from treadle.actors.track.state import Track


class InboxItem(Value, frozen=True):
    id: str
    track: str
    kind: str
    summary: str
    evidence: str
    choices: tuple[Choice, ...]


def inbox_of(track: Track) -> list[InboxItem]:
    return [
        InboxItem(one.id, track.name, one.kind, one.summary, one.evidence, choices_for(track, one))
        for one in track.inbox
    ]
