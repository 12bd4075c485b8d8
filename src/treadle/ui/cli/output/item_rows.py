"""The live display's rows for a parallel plan: one for each running item, and one for the queue."""

from treadle.actors.promotion import MergeConflicted
from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.shorten import headline
from treadle.views.item_history import ItemRecord, ItemsHistory
from treadle.views.narration import Line, Tone
from treadle.views.plan import RunningItem
from treadle.views.status import Status

MAX_ID = 12
TITLE_SHARE = 0.3  # Of the width. What the agent is doing gets the rest.


def item_rows(
    status: Status, history: ItemsHistory, now: Instant, width: int, height: int
) -> list[Line]:
    """They fit the screen, since a row that scrolled away could not be erased."""
    queue, records = history.queue, {one.id: one for one in history.in_hand.values()}
    queued = {one.id for one in queue}
    running = status.items.running if status.items else ()
    items = [one for one in running if one.id not in queued]
    room = max(1, height - bool(queue))
    shown = items if len(items) <= room else items[: room - 1]
    table = [cells(one, records.get(one.id), now, int(width * TITLE_SHARE)) for one in shown]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = [
        Line(tone_of(one), "  ".join(map(str.ljust, row, widths)))
        for one, row in zip(shown, table, strict=True)
    ]
    if more := len(items) - len(shown):
        rows.append(Line("quiet", f"… and {more} more items"))
    if queue:
        entries = (queue_entry(one, now) for one in queue)
        rows.append(Line("plain", f"Merge queue ({len(queue)}): {', '.join(entries)}"))
    return [Line(row.tone, "  " + headline(row.text, max(width - 2, 2))) for row in rows]


def cells(item: RunningItem, record: ItemRecord | None, now: Instant, room: int) -> list[str]:
    seconds, doing = (record.seconds_by(now), record.activity) if record else (0, "")
    stage = item.stage.replace("_", " ")
    if item.wake_at:
        doing = f"usage limit, {format_duration(max(0, int(item.wake_at.timestamp() - now)))} left"
    elif record and record.rejections and not doing:
        doing = f"after: {headline(record.rejections[-1].reason, 200)}"
    name, title = headline(item.id, MAX_ID), headline(item.title, max(room, 2))
    return [name, title, stage.ljust(len("preparing")), format_duration(int(seconds)), doing]


def tone_of(item: RunningItem) -> Tone:
    return "warning" if item.stage in ("needs_you", "waiting") else "plain"


def queue_entry(item: ItemRecord, now: Instant) -> str:
    stay = item.stays[-1]
    if isinstance(stay.merge, MergeConflicted):
        doing = "in conflict"
    elif stay.merge is None:
        doing = "merging"
    else:
        due = sum(check.role == "regular" for check in item.own.settings.checks)
        done = {
            one.result.name for one in stay.checks if one.at.position > stay.merges[-1].position
        }
        doing = "checking" if len(done) < due else "checked"
    seconds = max(0, int(now - stay.joined.time))
    return f"{headline(item.id, MAX_ID)} {doing} {format_duration(seconds)}"
