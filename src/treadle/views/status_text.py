"""A status, with its evidence and its inbox items, as lines."""

import re
from collections.abc import Iterable, Iterator, Mapping

from treadle.actors.inbox import ItemKind
from treadle.actors.track.plan_rules import without_id
from treadle.actors.track.values import FILE_NOTICES, Conclusion
from treadle.actors.track.wording import REVIEW_WORDS
from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.shorten import counted, first_lines, headline, listed
from treadle.views.inbox import InboxItem
from treadle.views.narration import Line, ending, quoted, remark_lines
from treadle.views.plan import Items
from treadle.views.status import CheckMark, RepairStatus, Status

EVIDENCE_LINES = 40


def phase(status: Status, now: Instant) -> str:
    if status.waits_for_host:
        return status.phase
    if status.stranded:
        return "host suspended" if status.host_suspended else "not running"
    if status.wake_at:
        left = status.wake_at.timestamp() - now
        return f"{status.phase}, {format_duration(left)} left"
    if status.promoted_into and status.state == "ended":
        return f"promoted into {status.promoted_into}"
    if status.not_promoted and status.state == "ended":
        return "not promoted"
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
        *([counted(status.errors, "error")] if status.errors else []),
    ]


def mark(check: CheckMark) -> Line:
    name = headline(re.sub(r"^(?:\w+=\S* +)+", "", check.name), 30)
    if check.flaky:
        return Line("warning", f"✓ {name} (flaky)")
    return Line("good", f"✓ {name}") if check.passed else Line("bad", f"✗ {name}")


def heading(status: Status, now: Instant) -> Iterator[Line]:
    if status.outcome and status.state == "ended":
        end = ending(Conclusion(status.outcome, status.reason or "", status.verified))
        yield Line(end.tone, f"{status.name}: {end.text}")
        if status.phase == "removed":
            yield Line("plain", "  Removed")
        if status.promoted_into:
            yield Line("plain", f"  Promoted into {status.promoted_into}")
    else:
        yield Line("heading", f"{status.name}: {phase(status, now)}")
        if status.pull and status.outcome and not status.verified:
            yield Line("warning", f"Not verified: {status.reason}", "  ")
    seconds = status.seconds_by(now)
    spent = f"{format_duration(seconds)} of {format_duration(status.limits.seconds)}"
    yield Line("plain", "  " + " · ".join([*figures(status), spent]))


def status_lines(status: Status, now: Instant, facts: Iterable[Line] = ()) -> Iterator[Line]:
    """How a track stands or ended, why, and what to type next."""
    yield from heading(status, now)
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
    if status.not_promoted:
        yield Line("bad", f"Not promoted: {status.not_promoted}", "  ")
    yield from pull_request(status)
    yield from facts
    yield from prompts(status)
    for item in status.inbox:
        yield from inbox_item(item)
    yield from next_step(status)


def pull_request(status: Status) -> Iterator[Line]:
    if pull := status.pull:
        yield Line("plain", f"  Pull request #{pull.number} ({pull.state}): {pull.url}")


def prompts(status: Status) -> Iterator[Line]:
    for prompt in status.standing:
        yield Line("plain", f"  Always {prompt.id}: {headline(prompt.text, 60)}")
    for prompt in status.queue:
        if prompt.kind == "person" and prompt not in status.standing:
            yield Line("plain", f"  Queued {prompt.id}: {headline(prompt.text, 60)}")


def next_step(status: Status) -> Iterator[Line]:
    if status.next_command and all(item.kind in FILE_NOTICES for item in status.inbox):
        yield Line("plain", f"  Next: {status.next_command}")


def items_left_out(items: Items) -> Iterator[Line]:
    for state, label in (
        ("set_aside", "Set aside"),
        ("blocked", "Blocked"),
        ("skipped", "Skipped"),
    ):
        if found := [
            f"{one.id} ({headline(without_id(one.title, one.id), 40)})"
            for one in items.list
            if one.state == state
        ]:
            yield Line("warning", f"{label}: {listed(found)}", "  ")


def repair(status: RepairStatus, now: Instant, *, latest: bool = True) -> Iterator[Line]:
    left = format_duration(max(0, round(status.ends_at.timestamp() - now)))
    terms = [f"{left} left", "may push" if status.push else "pushes only what you approve"]
    figures = [
        f"{status.attempts}/{status.max_attempts} attempts",
        *(terms if status.active else [status.doing]),
    ]
    yield Line("plain", f"  Repair of {status.branch} in {status.github}: {' · '.join(figures)}")
    if status.active and status.ignored_checks:
        yield Line("plain", f"    Ignoring {', '.join(status.ignored_checks)}")
    yield from (Line("plain", f"    {line}") for line in status.history[-1:] if latest)


def evidence(status: Status, *, remarks: bool = True) -> Iterator[Line]:
    found = status.evidence
    if status.checks:
        yield Line("plain", f"Evidence: {found.summary}", "  ")
    yield from (Line("plain", line, "    ") for line in found.notable)
    if found.demonstration:
        yield Line("good" if status.demonstrated else "plain", found.demonstration, "  ")
    if review := status.review:
        yield Line("plain", f"  {review.title}: {REVIEW_WORDS[review.verdict]}")
        if (remarks or review.verdict != "PASS") and not status.held_by_review:
            yield from remark_lines(review.remarks)
    for check in status.checks:
        if check.remarks and remarks:
            yield Line("plain", f"Remarks of {headline(check.name, 60)}:", "  ")
            yield from remark_lines(check.remarks)


def inbox_item(item: InboxItem, most_lines: int | None = EVIDENCE_LINES) -> Iterator[Line]:
    yield from question(item, most_lines)
    yield from menu({choice.command: choice.effect for choice in item.choices})


def question(item: InboxItem, most_lines: int | None = None) -> Iterator[Line]:
    yield Line("warning", f"{item.id} ({item.kind}): {item.summary}")
    text = item.evidence if item.evidence not in item.summary else ""
    if most_lines is None or item.kind == ItemKind.STRANGER:
        yield from map(quoted, text.splitlines())
    else:
        yield from map(quoted, first_lines(text, most_lines, f": treadle inbox {item.id}"))


def menu(effects: Mapping[str, str]) -> Iterator[Line]:
    width = max(map(len, effects))
    return (Line("plain", f"  {typed:<{width}}  {effect}") for typed, effect in effects.items())
