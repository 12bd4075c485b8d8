"""A patch as files and lines, for a page to colour."""

import re
from itertools import dropwhile
from typing import NamedTuple

MAX_WIDTH = 400  # A longer line was not written to be read.
KINDS = {"+": "added", "-": "removed", "@": "hunk"}


class File(NamedTuple):
    name: str
    added: int
    removed: int
    lines: list[tuple[str, str]]
    """Each with its kind."""
    left_out: int


class Patch(NamedTuple):
    files: list[File]
    left_out: int
    added: int
    removed: int
    remark: str


def patch_of(diff: str, most_lines: int, most_files: int) -> Patch:
    """Whatever follows a diff's last newline is a remark on what it lacks."""
    whole, _, remark = diff.rpartition("\n")
    files = files_of(whole, most_lines)
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return Patch(files[:most_files], len(files[most_files:]), added, removed, cut(remark))


def files_of(patch: str, most: int) -> list[File]:
    """Every file that the patch names, and at most so many of their lines in all."""
    files = []
    for part in filter(None, re.split(r"^diff --git ", patch, flags=re.MULTILINE)):
        heading, *rest = part.rstrip("\n").split("\n")
        hunks = list(dropwhile(lambda line: not line.startswith("@@"), rest))
        marks = [line[:1] for line in hunks]
        body = hunks or [line for line in rest if not line.startswith("index ")]
        shown = [(KINDS.get(line[:1], "same"), cut(line)) for line in body[:most]]
        most -= len(shown)
        counts = marks.count("+"), marks.count("-")
        files.append(File(cut(name_in(heading)), *counts, shown, len(body) - len(shown)))
    return files


def name_in(heading: str) -> str:
    """Unless the file was renamed, each half of the heading is its name."""
    old = re.fullmatch(r'"?a/(.+?)"?', half := heading[: len(heading) // 2])
    if old and heading == f"{half} {half.replace('a/', 'b/', 1)}":
        return old[1]
    return heading.removeprefix("a/").replace(" b/", " → ", 1)


def cut(line: str) -> str:
    return line if len(line) <= MAX_WIDTH else f"{line[:MAX_WIDTH]}…"
