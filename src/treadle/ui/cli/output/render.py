"""Statuses, with their evidence and remarks, and inbox items as lines."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from treadle.actors.checks import JUDGED
from treadle.actors.inbox import ItemKind
from treadle.actors.track.actor import TRACK
from treadle.actors.track.values import FILE_NOTICES, Conclusion
from treadle.actors.track.wording import REVIEW_WORDS
from treadle.app.tracks import Tracks
from treadle.engine.replica import decode
from treadle.text.durations import format_duration
from treadle.text.excerpts import counted, first_lines, headline, listed
from treadle.ui.cli.output.terminal import screen_width
from treadle.views.history import history_of
from treadle.views.inbox import InboxItem
from treadle.views.narration import Line, ending, quoted, remark_lines
from treadle.views.own_history import RunRecord
from treadle.views.plan import Items
from treadle.views.status import CheckMark, RepairStatus, Status, by_fleet

EVIDENCE_LINES = 40


def phase(status: Status, now: float | None = None) -> str:
    if status.waits_for_host:
        return status.phase
    if status.stranded:
        return "host suspended" if status.host_suspended else "not running"
    if status.wake_at:
        left = status.wake_at.timestamp() - (now or time.time())
        return f"{status.phase}, {format_duration(left)} left"
    if status.promoted_into and status.state == "ended":
        return f"promoted into {status.promoted_into}"
    if status.outcome == "complete" and status.state == "ended":
        return "complete, verified" if status.verified else "complete, unverified"
    return status.phase


def figures(status: Status) -> list[str]:
    limits = status.limits
    tokens = f"{status.tokens:,}" + (f"/{limits.tokens:,}" if limits.tokens else "")
    review = status.review
    tokens += " tokens" + (f" ({review.tokens:,} on review)" if review and review.tokens else "")
    review_cost = f" (${review.cost:,.2f} on review)" if review and review.cost else ""
    return [
        *([f"✓ {status.items.done}/{status.items.total} items"] if status.items else []),
        f"iteration {status.iteration}/{limits.iterations}",
        f"turn {status.turns}/{limits.turns}",
        *([tokens] if status.tokens or limits.tokens else []),
        *([f"${status.cost:,.2f}{review_cost}"] if status.cost else []),
        *([f"{status.errors} error{'s' * (status.errors > 1)}"] if status.errors else []),
    ]


def mark(check: CheckMark) -> Line:
    name = headline(check.name, 30)
    if check.flaky:
        return Line("warning", f"✓ {name} (flaky)")
    return Line("good", f"✓ {name}") if check.passed else Line("bad", f"✗ {name}")


def with_daemon(name: str) -> Line:
    return Line("plain", f"{name} is with the daemon. To watch it: treadle log {name} --follow")


def summary(status: Status, facts: Iterable[Line] = (), now: float | None = None) -> Iterator[Line]:
    """How a track stands or ended, why, and what to type next."""
    if status.outcome and status.state == "ended":
        end = ending(Conclusion(status.outcome, status.reason or "", status.verified))
        yield Line(end.tone, f"{status.name}: {end.text}")
    else:
        yield Line("heading", f"{status.name}: {phase(status, now)}")
    seconds = status.seconds_by(now or time.time())
    spent = f"{format_duration(seconds)} of {format_duration(status.limits.seconds)}"
    yield Line("plain", "  " + " · ".join([*figures(status), spent]))
    if status.items and status.items.running:
        for one in status.items.running:
            doing = "not running" if status.stranded else one.doing
            yield Line(
                "plain", f"  Item {one.id}: {headline(one.title, 40)} ({doing}, {one.track})"
            )
    elif status.items and status.items.current:
        yield Line("plain", f"  Item: {status.items.current}")
    yield from items_left_out(status.items) if status.items else ()
    yield from (Line(line.tone, f"  {line.text}") for line in map(mark, status.checks))
    yield from evidence(status)
    yield from repair(status.repair, now) if status.repair else ()
    yield from (Line("warning", f"Note: {note}", "  ") for note in status.notes)
    yield from facts
    for prompt in status.standing:
        yield Line("plain", f"  Always {prompt.id}: {headline(prompt.text, 60)}")
    for prompt in status.queue:
        if prompt.kind == "person" and prompt not in status.standing:
            yield Line("plain", f"  Queued {prompt.id}: {headline(prompt.text, 60)}")
    for item in status.inbox:
        yield from inbox_item(item)
    if status.next_command and all(item.kind in FILE_NOTICES for item in status.inbox):
        yield Line("plain", f"  Next: {status.next_command}")


def items_left_out(items: Items) -> Iterator[Line]:
    for state, label in (
        ("set_aside", "Set aside"),
        ("blocked", "Blocked"),
        ("skipped", "Skipped"),
    ):
        if found := [
            f"{one.id} ({headline(one.title, 40)})" for one in items.list if one.state == state
        ]:
            yield Line("warning", f"{label}: {listed(found)}", "  ")


def repair(
    status: RepairStatus, now: float | None = None, *, latest: bool = True
) -> Iterator[Line]:
    left = format_duration(max(0, round(status.ends_at.timestamp() - (now or time.time()))))
    terms = [f"{left} left", "may push" if status.push else "pushes only what you approve"]
    figures = [
        f"{status.attempts}/{status.max_attempts} attempts",
        *(terms if status.active else [status.doing]),
    ]
    yield Line("plain", f"  Repair of {status.branch} in {status.github}: {' · '.join(figures)}")
    if status.active and status.ignored_checks:
        yield Line("plain", f"    Ignoring {', '.join(status.ignored_checks)}")
    yield from (Line("plain", f"    {line}") for line in status.history[-1:] if latest)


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
    return summary(status, [*remarks, *lines])


def evidence(status: Status) -> Iterator[Line]:
    found = status.evidence
    if status.checks:
        yield Line("plain", f"Evidence: {found.summary}", "  ")
    yield from (Line("plain", line, "    ") for line in found.notable)
    if found.demonstration:
        yield Line("good" if status.demonstrated else "plain", found.demonstration, "  ")
    if review := status.review:
        yield Line("plain", f"  {review.title}: {REVIEW_WORDS[review.verdict]}")
        if not status.held_by_review:
            yield from remark_lines(review.remarks)
    for check in status.checks:
        if check.remarks:
            yield Line("plain", f"Remarks of {headline(check.name, 60)}:", "  ")
            yield from remark_lines(check.remarks)


def earlier_remarks(tracks: Tracks, status: Status) -> Sequence[Line]:
    """Those that the status no longer has. Only a track that may have any is read for them."""
    settings = tracks.get(status.name).settings
    judged = status.review or any(check.source.kind in JUDGED for check in settings.checks)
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


def table(statuses: Sequence[Status]) -> Iterator[Line]:
    groups = [(fleet, group) for fleet, group in by_fleet(statuses).items() if group]
    for number, (fleet, group) in enumerate(groups):
        yield from [Line("plain", "")] if number else []
        yield from ranking(fleet, group) if fleet else listing(group)


def ranking(fleet: str, rivals: Sequence[Status]) -> Iterator[Line]:
    verified = sum(rival.verified for rival in rivals)
    yield Line("heading", f"Fleet {fleet}: {verified}/{len(rivals)} verified")
    rows = [("#", "NAME", "STATE", "DIFF", "TOKENS", "AGENT", "")] + [
        (
            str(rank),
            rival.name,
            phase(rival),
            "-" if rival.diff_lines is None else f"{rival.diff_lines:,}",
            f"{rival.tokens:,}",
            "@".join(filter(None, (rival.agent, rival.model))),
            "demonstrated" * rival.demonstrated,
        )
        for rank, rival in enumerate(rivals, start=1)
    ]
    yield from columns(rows, spare_last=True)


def listing(statuses: Sequence[Status]) -> Iterator[Line]:
    machine = "MACHINE" if any(status.machine for status in statuses) else ""
    rows = [("NAME", "STATE", machine, "ITER", "TURNS", "TOKENS", "CHECKS", "", "")] + [
        (
            status.name,
            phase(status),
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
        yield from inbox_item(item, whole=whole)


def inbox_item(item: InboxItem, *, whole: bool = False) -> Iterator[Line]:
    yield from question(item, whole=whole)
    yield from menu({choice.command: choice.effect for choice in item.choices})


def question(item: InboxItem, *, whole: bool = False) -> Iterator[Line]:
    yield Line("warning", f"{item.id} ({item.kind}): {item.summary}")
    text = item.evidence if item.evidence not in item.summary else ""
    if whole or item.kind == ItemKind.STRANGER:
        yield from map(quoted, text.splitlines())
    else:
        yield from map(quoted, first_lines(text, EVIDENCE_LINES, f": treadle inbox {item.id}"))


def menu(effects: Mapping[str, str]) -> Iterator[Line]:
    width = max(map(len, effects))
    return (Line("plain", f"  {typed:<{width}}  {effect}") for typed, effect in effects.items())
