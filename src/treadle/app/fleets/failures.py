"""The steps that fleets could not take, as items of the inbox."""

from treadle.actors.fleet import CHOICES, FLEET, Fleet
from treadle.actors.inbox import Settle, choices_of, was_raised
from treadle.app.tracks import Tracks, command_id
from treadle.engine.replica import UnreadableStream
from treadle.views.inbox import InboxItem


def inbox_of(fleet: Fleet) -> list[InboxItem]:
    return [
        InboxItem(one.id, None, one.kind, one.summary, one.evidence, choices_of(one, CHOICES))
        for one in fleet.inbox
    ]


def gather(tracks: Tracks) -> tuple[list[InboxItem], list[UnreadableStream]]:
    items, unreadable = [], []
    for name in tracks.names_of(FLEET):
        try:
            items += inbox_of(tracks.replica_of(FLEET, name).state)
        except UnreadableStream as error:
            unreadable.append(error)
    return items, unreadable


def raised(tracks: Tracks, item: str) -> str | None:
    """The fleet that has, or once had, this item. The f keeps its ids apart from a track's."""
    name, _, number = item.rpartition(".f")
    asked = tracks.replica_of(FLEET, name).state.items if tracks.has(FLEET, name) else 0
    return name if was_raised(number, asked) else None


def settle(tracks: Tracks, fleet: str, command: Settle) -> bool:
    """Says whether the item was still open."""
    return tracks.command_for_daemon(FLEET, fleet, command, command_id())
