"""Statuses as details and as tables, which are fitted to the screen."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from treadle.actors.track.actor import TRACK
from treadle.app.tracks import Tracks
from treadle.engine.replica import decode
from treadle.text.durations import format_duration
from treadle.text.shorten import counted
from treadle.ui.cli.output.terminal import screen_width
from treadle.views.history import history_of
from treadle.views.inbox import InboxItem
from treadle.views.narration import Line, remark_lines
from treadle.views.own_history import RunRecord
from treadle.views.ranking import by_fleet
from treadle.views.status import Status
from treadle.views.status_text import EVIDENCE_LINES, inbox_item, phase, status_lines


def with_daemon(name: str) -> Line:
    return Line("plain", f"{name} is with the daemon. To watch it: treadle log {name} --follow")


def details(status: Status, remarks: Iterable[Line] = ()) -> Iterator[Line]:
    facts = {
        "task": status.task,
        "agent": ", ".join(filter(None, (status.agent, status.model, status.effort))),
        "workspace": status.workspace + (f" ({status.branch})" if status.branch else ""),
        "promoted": status.promoted_into and f"into {status.promoted_into}",
        "machine": status.machine and status.machine + " (here)" * (not status.elsewhere),
        "host": status.host_pid and f"pid {status.host_pid}",
    }
    lines = (Line("quiet", f"  {label:<10} {fact}") for label, fact in facts.items() if fact)
    return status_lines(status, time.time(), [*remarks, *lines])


def earlier_remarks(tracks: Tracks, status: Status) -> Sequence[Line]:
    """Those that the status no longer has. Only a track that may have any is read for them."""
    settings = tracks.get(status.name).settings
    judged = status.review or any(check.is_judge for check in settings.checks)
    if status.iteration == 1 or not judged:
        return []
    records = tracks.log.read(TRACK.stream(status.name))
    run = history_of((record, decode(TRACK, record)) for record in records).run
    return list(remarks_not_in(status, run))


def remarks_not_in(status: Status, run: RunRecord) -> Iterator[Line]:
    if left_out := run.remarks_left_out:
        more = f"  For {counted(left_out, 'earlier remark')}: treadle log {status.name}"
        yield Line("quiet", more)
    for remark in run.remarks:
        if remark.text not in status.remarks:
            yield Line("plain", f"{remark.title}:", "  ")
            yield from remark_lines(remark.text)


def table(statuses: Sequence[Status], updated: Mapping[str, datetime] = {}) -> Iterator[Line]:
    groups = [(fleet, group) for fleet, group in by_fleet(statuses).items() if group]
    for number, (fleet, group) in enumerate(groups):
        yield from [Line("plain", "")] if number else []
        yield from ranking(fleet, group) if fleet else listing(group, updated)


def ranking(fleet: str, rivals: Sequence[Status]) -> Iterator[Line]:
    verified = sum(rival.verified for rival in rivals)
    yield Line("heading", f"Fleet {fleet}: {verified}/{len(rivals)} verified")
    rows = [("#", "NAME", "STATE", "DIFF", "TOKENS", "AGENT", "")] + [
        (
            str(rank),
            rival.name,
            phase(rival, time.time()),
            "-" if rival.diff_lines is None else f"{rival.diff_lines:,}",
            f"{rival.tokens:,}",
            "@".join(filter(None, (rival.agent, rival.model))),
            "demonstrated" * rival.demonstrated,
        )
        for rank, rival in enumerate(rivals, start=1)
    ]
    yield from columns(rows, spare_last=True)


def listing(statuses: Sequence[Status], updated: Mapping[str, datetime]) -> Iterator[Line]:
    machine = "MACHINE" if any(status.machine for status in statuses) else ""
    rows = [
        (
            "NAME",
            "STATE",
            "AGE" * bool(updated),
            machine,
            "ITER",
            "TURNS",
            "TOKENS",
            "CHECKS",
            "",
            "",
        )
    ] + [
        (
            status.name,
            phase(status, time.time()),
            age(updated[status.name]) if updated else "",
            status.machine or "",
            str(status.iteration),
            str(status.turns),
            f"{status.tokens:,}",
            "".join("✓" if check.passed else "✗" for check in status.checks),
            f"✓ {status.items.done}/{status.items.total} items" if status.items else "",
            "demonstrated" * status.demonstrated,
        )
        for status in statuses
    ]
    return columns(rows, spare_last=True)


def age(since: datetime) -> str:
    """In its largest unit."""
    return format_duration(max(1, int(time.time() - since.timestamp()))).partition(" ")[0]


def columns(rows: Sequence[Sequence[str]], *, spare_last: bool = False) -> Iterator[Line]:
    """The first row is the heading. A spare column is dropped before any other is narrowed."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = screen_width()
    while room and sum(width + 2 for width in widths if width) - 2 > room and max(widths) > 1:
        if spare_last and widths[-1]:
            widths[-1] = 0
        else:
            widths[widths.index(max(widths))] -= 1
    for number, row in enumerate(rows):
        cells = (fitted(cell, width) for cell, width in zip(row, widths, strict=True) if width)
        yield Line("plain" if number else "heading", "  ".join(cells).rstrip())


def fitted(cell: str, width: int) -> str:
    """The middle gives way, since names differ at their ends and a state ends with its time."""
    if len(cell) <= width:
        return cell.ljust(width)
    tail = (width - 1) // 2
    return f"{cell[: width - 1 - tail]}…{cell[len(cell) - tail :]}"


def inbox(items: Iterable[InboxItem], *, whole: bool) -> Iterator[Line]:
    for number, item in enumerate(items):
        yield from [Line("plain", "")] if number else []
        yield from inbox_item(item, None if whole else EVIDENCE_LINES)
