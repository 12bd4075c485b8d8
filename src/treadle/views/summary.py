"""A track's work at a glance: what needs a person, what was flagged, and a row for each item.

`treadle summary --json` prints this, and `summary_text` has its wording. It holds outside text.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from msgspec.structs import replace

from treadle.actors.counting import NONE
from treadle.actors.inbox import ItemKind
from treadle.actors.track.plan_rules import plain_title
from treadle.actors.track.state import Track
from treadle.actors.track.values import Purpose
from treadle.actors.track.wording import on_one_line, passing_remarks
from treadle.engine.actor import Instant, Value
from treadle.text.shorten import counted, headline, listed
from treadle.views.history import Events, TrackHistory, history_of
from treadle.views.item_history import ItemRecord
from treadle.views.own_history import IterationRecord, RoundRecord
from treadle.views.status import Status, moment

RowResult = Literal[
    "done", "running", "held", "unfinished", "blocked", "failed", "skipped", "to_do"
]
FlagSource = Literal["agent", "review", "judge", "treadle"]


class Flag(Value, frozen=True):
    """Something that a person should know before they merge the work."""

    source: FlagSource
    row: str
    """The id of its row. Empty if it is about the whole."""
    text: str


class Row(Value, frozen=True, omit_defaults=False):
    """An item of the plan with all the tries at it, or else an iteration."""

    id: str
    title: str
    result: RowResult
    evidence: str = ""
    lines: int | None = None
    """Added and removed. None if it has made no claim."""
    seconds: float = 0
    tokens: int = 0
    cost: float | None = None
    said: str = ""
    """The agent's own line, or why the item was set aside."""
    rejections: tuple[str, ...] = ()
    commit: str | None = None
    old_tree: str = ""
    new_tree: str = ""
    """With `old_tree`, its own change."""
    explanation: str = ""
    """What the agent wrote below its line, for the body of its commit."""


class Summary(Value, frozen=True):
    status: Status
    """Its `inbox` is what needs a person, and it has the `next_command`."""
    flagged: tuple[Flag, ...]
    rows: tuple[Row, ...]
    updated_at: datetime


def summary_of(track: Track, status: Status, events: Events, updated: Instant) -> Summary:
    """The events of the track and its items' tracks will do."""
    return summarise(track, status, history_of(events, IterationRecord, ItemRecord), updated)


def summarise(track: Track, status: Status, history: TrackHistory, updated: Instant) -> Summary:
    rows: dict[str, Row] = {}
    flags: dict[str, list[Flag]] = {}
    for row, iteration in tries(track, status, history):
        earlier = rows.get(row.id)
        rows[row.id] = with_earlier_try(row, earlier) if earlier else row
        kept = flags.get(row.id, []) if earlier and earlier.result == "done" else []
        flags[row.id] = [*kept, *flags_of(row, iteration)]
    flagged = (*(flag for some in flags.values() for flag in some), *own_flags(status, history))
    shown = in_plan_order(track, status, rows)
    return Summary(status, tuple(dict.fromkeys(flagged)), tuple(shown), moment(updated))


# Rows


def tries(
    track: Track, status: Status, history: TrackHistory
) -> Iterator[tuple[Row, IterationRecord]]:
    """Oldest first."""
    names = {item.key: item.name for item in track.plan.items} if track.plan else {}
    found: dict[int, IterationRecord | ItemRecord] = {
        **{one.position: one for one in history.all(IterationRecord)},
        **{one.started.position: one for one in history.all(ItemRecord)},
    }
    for _, record in sorted(found.items()):
        if isinstance(record, ItemRecord):
            yield item_row(track, status, record), record.own.iteration
            continue
        is_live = record is history.iteration and not status.outcome
        row = iteration_row(record, is_live=is_live)
        if is_live and (question := track.inbox.question):
            row = replace(row, result="blocked" if question.kind is ItemKind.BLOCKED else "held")
        if record.key:
            title = plain_title(track.plan, record.key) or record.title
            row = replace(row, id=names.get(record.key, row.id), title=title)
        yield row, record


def iteration_row(one: IterationRecord, *, is_live: bool) -> Row:
    run = f"repair-{one.repair}." if one.repair else f"run-{one.run}." * (one.run > 1)
    number, title = ("all", "The whole plan") if one.of_plan else (f"#{one.number}", "")
    said = one.set_aside.summary if one.set_aside and not one.accepted else one.summary
    return Row(
        run + number,
        title or said or f"Iteration {one.number}",
        result_of(one, is_live=is_live),
        evidence_in(one.round),
        one.lines,
        round(one.seconds, 3),
        one.tokens,
        round(one.cost, 6) or None,
        said,
        one.rejections,
        one.commit,
        one.old_tree,
        one.new_tree,
        one.explanation,
    )


def result_of(one: IterationRecord, *, is_live: bool) -> RowResult:
    if one.set_aside:
        return "skipped" if one.set_aside.cause == "dropped" else one.set_aside.cause
    if one.accepted:
        return "done"
    is_held = one.round and one.round.verdict and one.round.verdict.decision == "held"
    return "unfinished" if not is_live else "held" if is_held else "running"


def item_row(track: Track, status: Status, item: ItemRecord) -> Row:
    own = iteration_row(item.own.iteration, is_live=not status.outcome)
    ends: dict[str | None, RowResult] = {
        "landed": "done",
        "left_behind": "unfinished",
        "dropped": "skipped",
        "blocked": "blocked",
        "failed": "failed",
    }
    in_hand: RowResult = "unfinished" if status.outcome else "running"
    return replace(
        own,
        id=item.id,
        title=plain_title(track.plan, item.key) or item.title,
        result=ends.get(item.result, "held" if own.result == "held" else in_hand),
        seconds=round(item.spent.seconds, 3),
        tokens=item.spent.tokens,
        cost=round(item.spent.cost, 6) or None,
        said=own.said if item.result == "landed" and own.said else item.summary or own.said,
        rejections=tuple(one.reason for one in item.rejections),
        commit=item.commit,
        old_tree=item.old_tree,
        new_tree=item.new_tree,
    )


def with_earlier_try(row: Row, earlier: Row) -> Row:
    """An item may take several accepted iterations, and then its change is all of theirs."""
    if earlier.result == "done":
        lines = None if row.lines is None else row.lines + (earlier.lines or 0)
        row = replace(row, lines=lines, old_tree=earlier.old_tree)
    return replace(
        row,
        seconds=round(earlier.seconds + row.seconds, 3),
        tokens=earlier.tokens + row.tokens,
        cost=round((earlier.cost or 0) + (row.cost or 0), 6) or None,
        rejections=earlier.rejections + row.rejections,
    )


def in_plan_order(track: Track, status: Status, rows: dict[str, Row]) -> Iterator[Row]:
    """The plan says how each item stands. Those that were done from the start are left out."""
    contract = {item.name: item for item in track.plan.items} if track.plan else {}
    others = dict(rows)
    for item in status.items.list if status.items else ():
        row, agreed = others.pop(item.id, None), contract.get(item.id)
        if row is None and (item.state == "optional" or (agreed and agreed.done)):
            continue
        title = plain_title(track.plan, agreed.key) if agreed else item.title
        row = row or Row(item.id, title, "to_do")
        if item.state in ("done", "skipped"):
            row = replace(row, result=item.state)
        elif row.result == "done":  # The iteration was accepted, and did not finish the item.
            row = replace(row, result="unfinished")
        yield row
    yield from (row for row in others.values() if row.id != "all" or row.said or row.rejections)


def evidence_in(judged: RoundRecord | None) -> str:
    """Since the last accepted work, as in "2 tests fixed, 3 added; 212 pass; reviewed"."""
    if judged is None:
        return ""
    results = [one.result for one in judged.checks]
    tallies = [one.tests for one in results if one.tests]
    changes: list[str] = []
    for what in ("fixed", "added"):
        if count := sum((getattr(one.since_accepted, what) for one in tallies), NONE).count:
            changes.append(f"{f'{count:,}' if changes else counted(count, 'test')} {what}")
    parts = [", ".join(changes)]
    if failed := [headline(one.name, 30) for one in results if not one.passed]:
        parts.append(f"{', '.join(failed)} {'fails' if len(failed) == 1 else 'fail'}")
    elif results:
        tests = sum(one.passed for one in tallies)
        passed, noun = (tests, "test") if tests else (len(results), "check")
        how_many = f"{passed:,}" if changes and tests else counted(passed, noun)
        parts.append(f"{how_many} {'passes' if passed == 1 else 'pass'}")
    if any(one.purpose is Purpose.REVIEW and one.result.passed for one in judged.later):
        parts.append("reviewed")
    return "; ".join(filter(None, parts))


# Flags


def flags_of(row: Row, iteration: IterationRecord) -> Iterator[Flag]:
    """Work that was set aside is not delivered, so nothing about it is."""
    if row.result in ("failed", "skipped", "blocked"):
        return
    yield from (Flag("agent", row.id, note) for note in iteration.notes)
    judged = iteration.round
    for check in (*judged.checks, *judged.later) if judged and iteration.accepted else ():
        result, is_review = check.result, check.purpose is Purpose.REVIEW
        if remarks := passing_remarks(result):
            yield Flag("review" if is_review else "judge", row.id, remarks)
        if check.purpose is not Purpose.CLAIM:
            continue
        if result.tests and result.tests.flaky:
            yield Flag("treadle", row.id, f"Flaky: {on_one_line(result.tests.flaky)}")
        elif result.flaky:
            yield Flag("treadle", row.id, f"The check `{headline(result.name, 60)}` is flaky.")


def own_flags(status: Status, history: TrackHistory) -> Iterator[Flag]:
    if (edited := history.run.edited_tests) and status.verified and not status.review:
        text = f"Existing tests or their settings were edited, with no review: {listed(edited, 5)}"
        yield Flag("treadle", "", text)
    if (teardown := history.run.teardown) and not teardown.passed:
        yield Flag("treadle", "", f"The teardown failed ({teardown.summary}).")
    if status.not_promoted:
        yield Flag("treadle", "", f"It was not promoted: {status.not_promoted}")
