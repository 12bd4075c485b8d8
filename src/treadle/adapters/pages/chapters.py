"""Steps, cut down to what a page can hold, with each iteration's diff."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.turns import REPLY_CHARACTERS
from treadle.adapters.pages.diffs import Changes, changes_of, within
from treadle.text.shorten import clip, headline
from treadle.views.timeline import IterationSteps, TimelineStep

# Together these keep a page to a few megabytes, which a phone can open, however long the track.
MAX_CHARACTERS = 2_000_000
MARKUP_CHARACTERS = 200  # What a step costs besides its text.
MAX_TEXT = 4_000
MAX_ACTS = 15  # From each end of a turn's tool calls and remarks.
MAX_ACT_TEXT = 400
MAX_ATTEMPTS = 50
MAX_DIFFS = 600_000  # Characters of all the diffs' lines.

ACTS = ("said", "tool")


class Chapter(NamedTuple):
    iteration: IterationSteps
    steps: list[TimelineStep]
    changes: Changes | None

    @property
    def rejections(self) -> int:
        return len({step.position for step in self.steps if step.is_rejection})


def abridged(steps: Iterable[TimelineStep]) -> Iterator[TimelineStep]:
    for (acting, _), run in groupby(steps, lambda step: (step.kind in ACTS, step.item)):
        limit = MAX_ACT_TEXT if acting else MAX_TEXT
        for step in both_ends(run) if acting else run:
            text = clip(step.text, REPLY_CHARACTERS if step.kind == "reply" else limit)
            yield replace(step, title=headline(step.title, limit), text=text)


def both_ends(acts: Iterator[TimelineStep]) -> Iterator[TimelineStep]:
    yield from islice(acts, MAX_ACTS)
    last = deque(enumerate(acts), MAX_ACTS)
    if last and (skipped := last[0][0]):
        yield replace(last[0][1], kind="said", tone="quiet", text=f"… {skipped:,} left out …")
    yield from (step for _, step in last)


def latest(steps: Iterable[TimelineStep]) -> tuple[deque[TimelineStep], int]:
    """As many of the last steps as there is room for, and how many came before them."""
    kept: deque[TimelineStep] = deque()
    size = left_out = 0

    def cost(step: TimelineStep) -> int:
        return len(step.title) + len(step.text) + MARKUP_CHARACTERS

    for step in steps:
        kept.append(step)
        size += cost(step)
        while size > MAX_CHARACTERS:
            size -= cost(kept.popleft())
            left_out += 1
    return kept, left_out


def chapters_of(iterations: tuple[IterationSteps, ...], diffs: Mapping[str, str]) -> list[Chapter]:
    """The latest iterations get the room for diffs first."""
    chapters, room = [], MAX_DIFFS
    for iteration in reversed(iterations):
        steps = [step for turn in iteration.turns for step in turn.steps]
        changes = None
        if (diff := diffs.get(iteration.chapter)) is not None:
            changes = within(changes_of(diff), room)
            room -= sum(len(file.patch.hunks) for file in changes.files)
        chapters.append(Chapter(iteration, steps, changes))
    return chapters[::-1]
