"""A summary as lines, for a terminal, a notification or a job, and as Markdown for GitHub."""

import re
from collections.abc import Iterator, Sequence

from treadle.actors.claims import is_worth_knowing
from treadle.actors.track.prompts import as_quote
from treadle.actors.track.wording import REVIEW_WORDS
from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.shorten import clip, counted, first_lines, headline
from treadle.views import status_text
from treadle.views.narration import Line, Tone, quoted
from treadle.views.status import Status
from treadle.views.summary import Flag, FlagSource, Row, RowResult, Summary

WIDTH = 80
# Past these, a list is folded, and what asks for attention is what stays.
MAX_QUESTIONS, MAX_FLAGS, MAX_ROWS = 5, 15, 20
LEAST_EVIDENCE, FLAG_LINES = 4, 8
MAX_TABLE_ROWS, MAX_TABLE_FLAGS = 100, 40  # GitHub takes 65,536 characters.
MAX_ID = 14

RESULTS: dict[RowResult, tuple[Tone, str, str]] = {
    "done": ("good", "✓", "done"),
    "running": ("plain", "·", "running"),
    "held": ("warning", "?", "held"),
    "unfinished": ("warning", "·", "unfinished"),
    "blocked": ("warning", "?", "blocked"),
    "failed": ("bad", "✗", "failed"),
    "skipped": ("quiet", "-", "skipped"),
    "to_do": ("quiet", " ", "to do"),
}
SOURCES: dict[FlagSource, str] = {
    "agent": "Note",
    "review": "Review",
    "judge": "Judge",
    "treadle": "Treadle",
}


def summary_lines(
    summary: Summary, now: Instant, width: int = WIDTH, *, whole: bool = False
) -> list[Line]:
    status = summary.status
    return [
        *status_text.heading(status, now),
        *section("Needs you", needs_you(status, whole=whole)),
        *findings(summary, now, width, whole=whole),
        *status_text.prompts(status),
        *status_text.next_step(status),
    ]


def findings(
    summary: Summary, now: Instant, width: int = WIDTH, *, whole: bool = False
) -> Iterator[Line]:
    status, more = summary.status, f"treadle summary {summary.status.name} --all"
    yield from section("Flagged", flag_lines(summary.flagged, more, whole=whole))
    yield from section("Work", row_lines(summary.rows, width, more, whole=whole))
    yield from section("Result", result_lines(status, now))


def as_text(lines: Sequence[Line]) -> str:
    return "\n".join(line.margin + line.text for line in lines)


def section(title: str, lines: Iterator[Line]) -> list[Line]:
    found = list(lines)
    return [Line("heading", title), *found] if found else []


def needs_you(status: Status, *, whole: bool) -> Iterator[Line]:
    items = status.inbox if whole else status.inbox[:MAX_QUESTIONS]
    for item in items:
        room = max(LEAST_EVIDENCE, status_text.EVIDENCE_LINES // len(items) ** 2)
        yield from status_text.inbox_item(item, None if whole else room)
    if left := len(status.inbox) - len(items):
        yield Line("warning", f"  … and {left} more: treadle inbox")


def flag_lines(flags: Sequence[Flag], more: str, *, whole: bool) -> Iterator[Line]:
    shown = flags if whole else most_pressing(flags, MAX_FLAGS)
    for flag in shown:
        said = [line for line in flag.text.splitlines() if line.strip()]
        first, *rest = said if whole else first_lines("\n".join(said), FLAG_LINES, f": {more}")
        row = f"[{headline(flag.row, MAX_ID)}] " * bool(flag.row)
        yield Line("warning", f"{row}{SOURCES[flag.source]}: {first}", "  ")
        yield from map(quoted, rest)
    if left := len(flags) - len(shown):
        yield Line("warning", f"  … and {left} more: {more}")


def most_pressing(flags: Sequence[Flag], most: int) -> list[Flag]:
    """Guesses and breaking changes stay. A review nearly always has remarks, so those give way."""

    def rank(flag: Flag) -> tuple[bool, bool]:
        return not is_worth_knowing(flag.text), flag.source in ("review", "judge")

    kept = set(sorted(flags, key=rank)[:most])
    return [flag for flag in flags if flag in kept]


def most_telling(rows: Sequence[Row], most: int) -> list[Row]:
    """Those that went wrong, then those that were corrected, then the largest."""

    def rank(row: Row) -> tuple[bool, bool, bool, int]:
        is_usual = row.result in ("done", "to_do", "skipped")
        return is_usual, row.result != "done", not row.rejections, -(row.lines or 0)

    kept = {row.id for row in sorted(rows, key=rank)[:most]}
    return [row for row in rows if row.id in kept]


def left_out(rows: Sequence[Row], shown: Sequence[Row]) -> str:
    ids = {row.id for row in shown}
    results = [row.result for row in rows if row.id not in ids]
    counts = (f"{n} {words}" for key, (*_, words) in RESULTS.items() if (n := results.count(key)))
    return f"… and {len(results)} more ({', '.join(counts)})" if results else ""


def row_lines(rows: Sequence[Row], width: int, more: str, *, whole: bool) -> Iterator[Line]:
    shown = rows if whole else most_telling(rows, MAX_ROWS)
    if not shown:
        return
    table = [(headline(row.id, MAX_ID), *figures(row)) for row in shown]
    id_width, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    longest = max((len(row.title) for row in shown), default=0)
    room = max(12, min(longest, width - 6 - id_width - sum(one + 2 for one in widths if one)))
    for row, (name, result, *numbers) in zip(shown, table, strict=True):
        tone, mark, _ = RESULTS[row.result]
        cells = [name.ljust(id_width), headline(row.title, room).ljust(room)]
        cells += [result.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]
        yield Line(tone, f"  {mark} {'  '.join(filter(None, cells))}".rstrip())
        if below := " · ".join(details(row, is_cut=len(row.title) > room)):
            yield (
                Line("quiet", below, " " * 6)
                if whole
                else Line("quiet", " " * 6 + headline(below, width - 6))
            )
    if rest := left_out(rows, shown):
        yield Line("quiet", f"  {rest}: {more}")


def figures(row: Row) -> tuple[str, str, str, str]:
    size = "" if row.lines is None else counted(row.lines, "line")
    seconds = round(row.seconds) or row.seconds
    tokens = f"{row.tokens / 1000:,.0f}k tokens" if row.tokens >= 1000 else ""
    cost = (
        f"${row.cost:,.2f}"
        if row.cost
        else tokens or counted(row.tokens, "token") * bool(row.tokens)
    )
    return RESULTS[row.result][2], size, format_duration(seconds) * bool(seconds), cost


def details(row: Row, *, is_cut: bool = False) -> Iterator[str]:
    yield from [row.evidence] * bool(row.evidence)
    yield from [f"{len(row.rejections)} rejected"] * bool(row.rejections)
    is_asked = row.result == "blocked" and not is_cut  # Then it is among what needs a person.
    yield from [row.said] * bool(row.said and not is_asked and (row.said != row.title or is_cut))


def result_lines(status: Status, now: Instant) -> Iterator[Line]:
    yield from (Line(line.tone, f"  {line.text}") for line in map(status_text.mark, status.checks))
    yield from status_text.evidence(status, remarks=False)
    yield from status_text.pull_request(status)
    yield from status_text.repair(status.repair, now) if status.repair else ()


# For a pull request. It names no path or command of this machine, but for the checks.


def summary_markdown(summary: Summary, *, draft: bool = False) -> str:
    status, flags = summary.status, most_pressing(summary.flagged, MAX_TABLE_FLAGS)
    parts = [verdict(status), "It is a draft, as was asked." * (draft and status.verified)]
    if flags:
        parts += ["### Flagged", "\n".join(map(flag_markdown, flags))]
        parts += [f"… and {left} more." for left in [len(summary.flagged) - len(flags)] if left]
    if shown := most_telling(summary.rows, MAX_TABLE_ROWS):
        header = ["| | Work | Result | Evidence | Lines |", "|---|---|---|---|--:|"]
        table = "\n".join([*header, *map(row_markdown, shown)])
        parts += ["### Work", table, left_out(summary.rows, shown)]
    if evidence := "\n".join(evidence_text(status)):
        parts += ["### Evidence", as_quote(clip(evidence, 4_000))]
    return "\n\n".join(filter(None, parts))


def verdict(status: Status) -> str:
    if status.verified:
        return "**Verified.** Treadle ran the checks on this tree, and they passed."
    if status.outcome == "complete":
        why = status.reason or ""
    elif status.outcome:
        why = f"it ended unfinished: {status.reason}"
    else:
        why = f"it has not finished ({status.phase})"
    return f"**Not verified,** so this is a draft: {literal(why.rstrip('.'), 500)}."


def flag_markdown(flag: Flag) -> str:
    row = f" on {literal(flag.row, MAX_ID)}" * bool(flag.row)
    return f"- **{SOURCES[flag.source]}**{row}: {literal(flag.text, 300)}"


def row_markdown(row: Row) -> str:
    said = f"<br>{literal(row.said, 120)}" * (row.said not in ("", row.title))
    cells = literal(row.id, MAX_ID), literal(row.title, 80) + said, RESULTS[row.result][2]
    size = "" if row.lines is None else f"{row.lines:,}"
    return f"| {' | '.join([*cells, literal(row.evidence, 60), size])} |"


def evidence_text(status: Status) -> Iterator[str]:
    found, review = status.evidence, status.review
    yield from (f"{'✓' if one.passed else '✗'} {headline(one.name)}" for one in status.checks)
    yield from [f"Evidence: {found.summary}", *found.notable] if status.checks else ()
    yield from [found.demonstration] if found.demonstration else ()
    yield from [f"{review.title}: {REVIEW_WORDS[review.verdict]}"] if review else ()


def literal(text: str, width: int) -> str:
    """On one line, and no markup. A space of no width keeps it from mentioning or closing."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&!$]", r"\\\g<0>", headline(" ".join(text.split()), width))
    return re.sub(r"(?i)@(?=\w)|#(?=\d)|:(?=//)|\bgh(?=-\d)", "\\g<0>\u200b", escaped)
