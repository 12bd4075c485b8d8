"""What a fresh session is told of those before it. It all comes from the log."""

from collections.abc import Iterable, Sequence

from treadle.actors.track import plan_rules
from treadle.actors.track.limits import MAX_MEMORY
from treadle.actors.track.state import SessionReport, Track
from treadle.text.shorten import headline

DONE = "Items that are done"
LESSONS = "Lessons"
REJECTED = "Tried, and rejected"
SAID = "What the last sessions said"

LINE_OVERHEAD = len("\n    - ")
MAX_LINE = 400
ROOM_FOR_ITEM = 600


def recall(track: Track, inherited: str = "") -> str:
    """Lessons take most of the room if they need it, and summaries get what is left.

    An item's track has `inherited` the record of the whole, which leaves it some room of its own.
    """
    memory = track.memory
    room = MAX_MEMORY - len(inherited) - ROOM_FOR_ITEM * bool(track.settings.parallel)
    sections = {}
    for title, lines, share in (
        (DONE, done_lines(track), 0.12),
        (REJECTED, map(describe, reversed(memory.rejected)), 0.2),
        (LESSONS, from_both_ends(memory.lessons), 0.8),
        (SAID, map(describe, reversed(memory.accepted)), 1),
    ):
        sections[title] = fitting(lines, int(room * share))
        room -= sum(len(line) + LINE_OVERHEAD for line in sections[title])
    kept = set(sections[LESSONS])
    in_order = {
        DONE: sections[DONE][::-1],
        LESSONS: [lesson for lesson in memory.lessons if lesson in kept],
        SAID: sections[SAID][::-1],
        REJECTED: sections[REJECTED][::-1],
    }
    own = ("\n- ".join([f"{title}:", *lines]) for title, lines in in_order.items() if lines)
    return "\n".join(filter(None, [inherited, *own]))


def done_lines(track: Track) -> Iterable[str]:
    """The last in the plan come first."""
    plan, progress = track.plan, track.accepted_progress
    done = plan_rules.done_items(plan, progress) if plan and progress else []
    return (headline(item.title, 80) for item in reversed(done))


def from_both_ends(lessons: Sequence[str]) -> list[str]:
    """The first are mostly about the project as a whole, and the last about the work in hand."""
    pairs = zip(reversed(lessons), lessons, strict=True)
    return list(dict.fromkeys(lesson for pair in pairs for lesson in pair))


def fitting(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        if (room := room - len(line) - LINE_OVERHEAD) < 0:
            break
        kept.append(line)
    return kept


def describe(report: SessionReport) -> str:
    item = f" ({headline(report.item, 60)})" if report.item else ""
    return headline(f"Iteration {report.iteration}{item}: {attempt(report)}", MAX_LINE)


def attempt(report: SessionReport) -> str:
    if not report.rejection:
        return report.summary
    return f"{headline(report.summary, 140)} (rejected: {report.rejection})".lstrip()
