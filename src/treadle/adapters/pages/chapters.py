"""Steps, cut down to what a page can hold, with each iteration's diff."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from treadle.adapters.pages.patches import Patch, patch_of
from treadle.text.excerpts import clip, headline
from treadle.views.timeline import Iteration, Step

# Together these keep a page to a few megabytes, which a phone can open, however long the track.
MAX_CHARACTERS = 2_000_000
MARKUP_CHARACTERS = 200  # What a step costs besides its text.
MAX_TEXT = 4_000
MAX_ACTS = 15  # From each end of a turn's tool calls and remarks.
MAX_ACT_TEXT = 400
MAX_DIFF_LINES = 1_000
MAX_ATTEMPTS = 50
MAX_FILES = 100
MAX_PAGE_DIFF_LINES = 15_000

ACTS = ("said", "tool")


class Chapter(NamedTuple):
    iteration: Iteration
    steps: list[Step]
    patch: Patch | None


def abridged(steps: Iterable[Step]) -> Iterator[Step]:
    for acting, run in groupby(steps, lambda step: step.kind in ACTS):
        limit = MAX_ACT_TEXT if acting else MAX_TEXT
        for step in both_ends(run) if acting else run:
            yield replace(step, title=headline(step.title, limit), text=clip(step.text, limit))


def both_ends(acts: Iterator[Step]) -> Iterator[Step]:
    yield from islice(acts, MAX_ACTS)
    last = deque(enumerate(acts), MAX_ACTS)
    if last and (skipped := last[0][0]):
        yield replace(last[0][1], kind="said", tone="quiet", text=f"… {skipped:,} left out …")
    yield from (step for _, step in last)


def latest(steps: Iterable[Step]) -> tuple[deque[Step], int]:
    """As many of the last steps as there is room for, and how many came before them."""
    kept: deque[Step] = deque()
    size = left_out = 0

    def cost(step: Step) -> int:
        return len(step.title) + len(step.text) + MARKUP_CHARACTERS

    for step in steps:
        kept.append(step)
        size += cost(step)
        while size > MAX_CHARACTERS:
            size -= cost(kept.popleft())
            left_out += 1
    return kept, left_out


def chapters_of(
    iterations: tuple[Iteration, ...], diffs: Mapping[tuple[int, int], str]
) -> list[Chapter]:
    """The latest have first call on the room for diffs."""
    chapters, room = [], MAX_PAGE_DIFF_LINES
    for iteration in reversed(iterations):
        steps = [step for turn in iteration.turns for step in turn.steps]
        patch = None
        if (diff := diffs.get((iteration.run, iteration.number))) is not None:
            most = max(0, min(room, MAX_DIFF_LINES))
            patch = patch_of(diff, most, min(most, MAX_FILES))
            room -= sum(len(file.lines) + 1 for file in patch.files)
        chapters.append(Chapter(iteration, steps, patch))
    return chapters[::-1]
