"""The whole inbox: what tracks, watches and fleets have put to a person."""

from typing import NamedTuple

from treadle.actors.inbox import Action, Settle
from treadle.app.fleets import failures
from treadle.app.tracks import Tracks
from treadle.app.watches.commands import Watches
from treadle.engine.replica import UnreadableStream
from treadle.views.inbox import InboxItem
from treadle.views.watches import inbox_of


class Inbox(NamedTuple):
    items: list[InboxItem]
    unreadable: list[UnreadableStream]


def gather(tracks: Tracks) -> Inbox:
    listing, (watches, unreadable) = tracks.all(), Watches(tracks).all()
    items = [item for status in listing.statuses for item in status.inbox]
    items += [item for watch in watches for item in inbox_of(watch)]
    failed, unreadable_fleets = failures.gather(tracks)
    return Inbox(items + failed, listing.unreadable + unreadable + unreadable_fleets)


def settle(
    tracks: Tracks, item: str, action: Action, by: str, text: str = ""
) -> tuple[str | None, bool]:
    """Give the track that raised the item, if one did, and whether it was still open."""
    if fleet := failures.raised(tracks, item):
        return None, failures.settle(tracks, fleet, Settle(item, action, by, text))
    watches = Watches(tracks)
    if watch := watches.raised(item):
        return None, watches.command(watch.name, Settle(item, action, by, text))
    return tracks.settle(item, action, by, text)
