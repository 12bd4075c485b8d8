"""A watch's status as lines."""

import time
from collections.abc import Iterator
from textwrap import wrap

from treadle.text.durations import format_duration
from treadle.text.excerpts import headline
from treadle.views.narration import Line, Tone
from treadle.views.watches import CATEGORIES, WatchStatus, scope

WIDTH = 80
CARDS = 10  # Of one category, so that 300 queued issues do not push the rest off the screen.


def board(status: WatchStatus) -> Iterator[Line]:
    yield from summary(status)
    for category, heading in CATEGORIES.items():
        if cards := [card for card in status.board if card.category == category]:
            yield Line("heading", f"  {heading} ({len(cards)})")
            yield from (row(card.issue, card.title, card.detail) for card in cards[:CARDS])
            if more := cards[CARDS:]:
                yield Line("quiet", f"    … and {len(more)} more. --json lists them all.")
    if status.scanned and not status.board:
        yield Line("good", "  The board is clear.")
    if status.recent:
        yield Line("heading", "  Recent results")
        yield from (row(one.issue, one.title, one.result) for one in status.recent)
    if any(card.item or card.category == "needs_you" for card in status.board):
        yield Line("plain", "  Next: treadle inbox")


def summary(status: WatchStatus) -> Iterator[Line]:
    yield Line("heading", f"{status.github}: {status.state}")
    push = "may push" if status.push else "pushes only what you approve"
    every = format_duration(status.every_seconds)
    yield from note("plain", f'Label "{status.label}" · scans every {every} · {push}')
    if status.roles:
        yield from note("plain", f"Roles: {', '.join(status.roles)}")
    if status.skipped:
        yield from note("plain", f"Works on {scope(status.skipped)}.")
    tokens = f"{status.tokens_today:,}" + (f"/{cap:,}" if (cap := status.daily_tokens) else "")
    yield from note(
        "plain", f"Today: {status.tracks_today}/{status.daily_tracks} tracks · {tokens} tokens"
    )
    if status.rest_ends_at:
        left = format_duration(status.rest_ends_at.timestamp() - time.time())
        yield from note("warning", f"No work begins for {left}: {status.rest_reason}.")
    if status.scan_error:
        yield from note("bad", f"The last scan failed: {status.scan_error}")
        yield from note("bad", "The board may hold more than is shown.")
    if status.state == "idle":
        yield from note("plain", "It does not scan. To go on: treadle watch say go")
    elif not status.next_scan_at:
        yield from note("warning", "No daemon is scanning. To go on: treadle daemon start")
    elif status.scanned or status.scan_error:
        left = format_duration(status.next_scan_at.timestamp() - time.time())
        yield from note("plain", f"Next scan in {left}, at {status.next_scan_at.astimezone():%X}.")
    else:
        yield from note("plain", "Scanning now.")


def note(tone: Tone, text: str) -> Iterator[Line]:
    return (Line(tone, f"  {part}") for part in wrap(text, WIDTH - 2, break_on_hyphens=False))


def row(issue: int, title: str, detail: str) -> Line:
    start, end = f"    #{issue} ", f" ({headline(detail, WIDTH // 2)})" if detail else ""
    return Line("plain", start + headline(title, WIDTH - len(start) - len(end)) + end)
