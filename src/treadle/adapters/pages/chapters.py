"""Steps, cut down to what a page can hold, with each iteration's diff."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import dropwhile, groupby, islice
from typing import NamedTuple

from msgspec.structs import replace

from treadle.text.excerpts import clip, headline
from treadle.views.timeline import IterationSteps, TimelineStep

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
MAX_WIDTH = 400  # A longer line was not written to be read.

LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
ACTS = ("said", "tool")


class PatchFile(NamedTuple):
    name: str
    added: int
    removed: int
    lines: list[tuple[str, str]]
    """Each with its kind."""
    left_out: int


class Patch(NamedTuple):
    files: list[PatchFile]
    left_out: int
    added: int
    removed: int
    remark: str


class Chapter(NamedTuple):
    iteration: IterationSteps
    steps: list[TimelineStep]
    patch: Patch | None


def abridged(steps: Iterable[TimelineStep]) -> Iterator[TimelineStep]:
    for (acting, _), run in groupby(steps, lambda step: (step.kind in ACTS, step.item)):
        limit = MAX_ACT_TEXT if acting else MAX_TEXT
        for step in both_ends(run) if acting else run:
            yield replace(step, title=headline(step.title, limit), text=clip(step.text, limit))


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
    chapters, room = [], MAX_PAGE_DIFF_LINES
    for iteration in reversed(iterations):
        steps = [step for turn in iteration.turns for step in turn.steps]
        patch = None
        if (diff := diffs.get(iteration.chapter)) is not None:
            most = max(0, min(room, MAX_DIFF_LINES))
            patch = patch_of(diff, most, min(most, MAX_FILES))
            room -= sum(len(file.lines) + 1 for file in patch.files)
        chapters.append(Chapter(iteration, steps, patch))
    return chapters[::-1]


# A patch as files and lines, for a page to colour


def patch_of(diff: str, most_lines: int, most_files: int) -> Patch:
    """Whatever follows a diff's last newline is a remark on what it lacks."""
    whole, _, remark = diff.rpartition("\n")
    files = files_of(whole, most_lines)
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return Patch(files[:most_files], len(files[most_files:]), added, removed, cut(remark))


def files_of(patch: str, most: int) -> list[PatchFile]:
    """Every file that the patch names, and at most so many of their lines in all."""
    files = []
    for part in filter(None, re.split(r"^diff --git ", patch, flags=re.MULTILINE)):
        heading, *rest = part.rstrip("\n").split("\n")
        hunks = list(dropwhile(lambda line: not line.startswith("@@"), rest))
        marks = [line[:1] for line in hunks]
        body = hunks or [line for line in rest if not line.startswith("index ")]
        shown = [(LINE_KINDS.get(line[:1], "same"), cut(line)) for line in body[:most]]
        most -= len(shown)
        counts = marks.count("+"), marks.count("-")
        files.append(PatchFile(cut(name_in(heading)), *counts, shown, len(body) - len(shown)))
    return files


def name_in(heading: str) -> str:
    """Unless the file was renamed, each half of the heading is its name."""
    old = re.fullmatch(r'"?a/(.+?)"?', half := heading[: len(heading) // 2])
    if old and heading == f"{half} {half.replace('a/', 'b/', 1)}":
        return old[1]
    return heading.removeprefix("a/").replace(" b/", " → ", 1)


def cut(line: str) -> str:
    return line if len(line) <= MAX_WIDTH else f"{line[:MAX_WIDTH]}…"
