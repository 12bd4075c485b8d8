"""A timeline, and a chain of causes, as lines."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from treadle.cli.render import EVIDENCE_LINES
from treadle.text.excerpts import last_lines
from treadle.views.causes import Explanation
from treadle.views.narration import TAIL_LINES, Line, quoted
from treadle.views.timeline import Step

PROMPT_LINES = 6  # From its end, since it opens with the same rules in every turn.
REMEMBERED = 20_000  # Characters of what the agent has just said, to know its reply by.


def timeline(steps: Iterable[Step], *, full: bool) -> Iterator[Line]:
    day, said = None, ""
    for step in steps:
        moment = datetime.fromtimestamp(step.time)
        if moment.date() != day:
            day = moment.date()
            yield Line("quiet", f"{day:%A %d %B %Y}")
        stamp = f"{step.position:>6} {moment:%H:%M:%S} " + "  " * depth(step)
        blank = " " * len(stamp)
        if step.kind == "reply" and not full and said.endswith(squeezed(step.text)):
            continue  # It has just been shown, as the agent spoke.
        said = (said + squeezed(step.text))[-REMEMBERED:] if step.kind == "said" else ""
        if step.title:
            yield Line(step.tone, stamp + step.title)
        mark = "$ " if step.kind == "tool" else "│ "
        for number, text in enumerate(step.text.splitlines() if full else excerpt(step)):
            margin = blank if step.title or number else stamp
            yield Line("quiet" if step.title else step.tone, text, margin + mark)


def squeezed(text: str) -> str:
    return "".join(text.split())


def depth(step: Step) -> int:
    if step.tone == "heading" or step.kind in ("iteration", "ending", "resumed", "takeover"):
        return 0
    return 1 if step.kind == "turn" or not step.turn else 2


def excerpt(step: Step) -> list[str]:
    if step.kind == "check":
        return last_lines(step.text, TAIL_LINES) if step.tone == "bad" else []
    lines = [line for line in step.text.splitlines() if line.strip()]
    if step.kind == "prompt" and (earlier := len(lines) - PROMPT_LINES) > 1:
        return [f"… {earlier} lines, then:", *lines[earlier:]]
    return first(lines, EVIDENCE_LINES)


def first(lines: list[str], most: int) -> list[str]:
    more = len(lines) - most
    return [*lines[:most], f"… and {more} more lines"] if more > 1 else lines


def chain(explanation: Explanation) -> Iterator[Line]:
    for number, cause in enumerate(explanation.causes):
        where = f" (event {cause.position})" if cause.position else ""
        yield Line("plain", f"  {cause.text}{where}") if number else Line("heading", cause.text)
        yield from map(quoted, first(cause.evidence.splitlines(), EVIDENCE_LINES))
    if explanation.next_command:
        yield Line("plain", f"Next: {explanation.next_command}")
