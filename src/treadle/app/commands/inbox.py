"""The commands that list and settle what tracks, watches and fleets have put to a person."""

from treadle.actors.inbox import Action, Settle
from treadle.app.commands.command import (
    Caller,
    CommandReply,
    CommandRequest,
    Done,
    McpTool,
    Offset,
    PageSize,
    command,
    usable_text,
)
from treadle.app.fleets import failures
from treadle.app.tracks import Tracks
from treadle.app.watches.commands import Watches
from treadle.engine.replica import UnreadableStream
from treadle.errors import TreadleError
from treadle.views.inbox import InboxItem
from treadle.views.status import Status
from treadle.views.watches import inbox_of


class ListInboxRequest(CommandRequest, frozen=True):
    """List everything that waits for a person."""

    offset: Offset = 0
    limit: PageSize = 100


class Inbox(CommandReply, frozen=True):
    items: list[InboxItem]
    more: bool
    warnings: tuple[str, ...] = ()
    """One for each track, watch or fleet that cannot be read."""


@command(person_only=None, mcp=McpTool("inbox"), read_only=True)
def list_inbox(caller: Caller, request: ListInboxRequest) -> Inbox:
    listing, end = caller.tracks.all(), request.offset + request.limit
    items, unreadable = gather(caller.tracks, listing.statuses)
    warnings = (*map(str, listing.unreadable + unreadable),)
    return Inbox(items[request.offset : end], len(items) > end, warnings)


def gather(
    tracks: Tracks, statuses: list[Status]
) -> tuple[list[InboxItem], list[UnreadableStream]]:
    """The items of these tracks and of every watch and fleet, and those that cannot be read."""
    watches, unreadable_watches = Watches(tracks).all()
    items = [item for status in statuses for item in status.inbox]
    items += [item for watch in watches for item in inbox_of(watch)]
    failed, unreadable_fleets = failures.gather(tracks)
    return items + failed, unreadable_watches + unreadable_fleets


class SettleRequest(CommandRequest, frozen=True):
    """Approve, reject, answer or dismiss an item. Only an answer has `text`."""

    item: str
    action: Action
    text: str = ""


@command(person_only="settle an inbox item", web="/inbox/{item:path}/{action}")
def settle(caller: Caller, request: SettleRequest) -> Done:
    tracks, watches, item = caller.tracks, Watches(caller.tracks), request.item
    if request.action is Action.ANSWER and not request.text.strip():
        raise TreadleError("the answer is empty. Type an answer.")
    text = usable_text(request.text) if request.action is Action.ANSWER else ""
    message = Settle(item, request.action, caller.by, text)
    if fleet := failures.raised(tracks, item):
        return Done(None, failures.settle(tracks, fleet, message), ())
    if watch := watches.raised(item):
        return Done(None, watches.command(watch.name, message), ())
    name, changed = tracks.settle(item, request.action, caller.by, text)
    if changed:
        caller.find_host(name)
    return caller.done(name, changed)
