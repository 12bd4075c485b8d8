"""A timeline, the causes of a state and the repair attempts, as lines."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from treadle.text.shorten import first_lines, last_lines
from treadle.views.attempts import AttemptView
from treadle.views.causes import Explanation
from treadle.views.narration import TAIL_LINES, Line, item_label, quoted
from treadle.views.status_text import EVIDENCE_LINES
from treadle.views.timeline import TimelineStep

PROMPT_LINES = 6  # From its end, since it opens with the same rules in every turn.
LABEL_WIDTH = 9
REMEMBERED = 20_000  # Characters of what the agent has just said, to know its reply by.


def timeline(steps: Iterable[TimelineStep], *, full: bool) -> Iterator[Line]:
    day, spoken = None, dict[int, str]()
    for step in steps:
        moment = datetime.fromtimestamp(step.time)
        if moment.date() != day:
            day = moment.date()
            yield Line("quiet", f"{day:%A %d %B %Y}")
        label = item_label(step.item_id) if step.item else ""
        stamp = f"{step.position:>6} {moment:%H:%M:%S} {label}" + "  " * depth(step)
        blank = " " * len(stamp)
        said = spoken.pop(step.item, "")
        if step.kind == "reply" and not full and said.endswith(squeezed(step.text)):
            continue  # It has just been shown, as the agent spoke.
        if step.kind == "said":
            spoken[step.item] = (said + squeezed(step.text))[-REMEMBERED:]
        if step.title:
            yield Line(step.tone, stamp + step.title)
        mark = "$ " if step.kind == "tool" else "│ "
        for number, text in enumerate(step.text.splitlines() if full else excerpt(step)):
            margin = blank if step.title or number else stamp
            yield Line("quiet" if step.title else step.tone, text, margin + mark)


def squeezed(text: str) -> str:
    return "".join(text.split())


def depth(step: TimelineStep) -> int:
    if step.tone == "heading" or step.kind in ("iteration", "ending", "resumed", "takeover"):
        return 0
    return 1 if step.kind == "turn" or not step.turn else 2


def excerpt(step: TimelineStep) -> list[str]:
    if step.kind == "check":
        return last_lines(step.text, TAIL_LINES) if step.tone == "bad" else []
    if step.kind == "prompt":
        return prompt_end(step.text)
    return first(filled(step.text), EVIDENCE_LINES)


def filled(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def prompt_end(prompt: str) -> list[str]:
    lines = filled(prompt)
    earlier = len(lines) - PROMPT_LINES
    return [f"… {earlier} lines, then:", *lines[earlier:]] if earlier > 1 else lines


def first(lines: list[str], most: int) -> list[str]:
    more = len(lines) - most
    return [*lines[:most], f"… and {more} more lines"] if more > 1 else lines


def attempt_lines(attempts: Iterable[AttemptView], *, full: bool = False) -> Iterator[Line]:
    for attempt in attempts:
        yield Line(attempt.heading.tone, f"{attempt.heading.text} (event {attempt.position})")
        for label, lines, text in attempt.facts:
            for number, line in enumerate(lines):
                yield Line(line.tone, line.text, f"  {'' if number else label:<{LABEL_WIDTH}}")
            margin = f"  {'':<{LABEL_WIDTH}}│ "
            shown = text.splitlines() if full else prompt_end(text)
            yield from (Line("quiet", line, margin) for line in shown)


def cause_lines(explanation: Explanation) -> Iterator[Line]:
    for number, cause in enumerate(explanation.causes):
        where = f" (event {cause.position})" if cause.position else ""
        yield Line("plain", f"  {cause.text}{where}") if number else Line("heading", cause.text)
        yield from map(quoted, first_lines(cause.evidence, EVIDENCE_LINES))
    yield from attempt_lines(explanation.trail)
    if explanation.next_command:
        yield Line("plain", f"Next: {explanation.next_command}")
