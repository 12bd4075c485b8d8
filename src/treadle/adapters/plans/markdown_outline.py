"""A Markdown file as a tree of sections, each with its checkboxes and its other text."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

from treadle.adapters.plans.markdown_blocks import MARKER, Block, blocks_of

_BOX = re.compile(
    rf"(?P<marker>{MARKER})?\s*+\[\s*+(?:(?P<tick>[xX✓✔✅☑]\ufe0f?)|[-~/])?\s*+\]"
    r"(?![(:]|\[(?!P\]))(?P<star>\\?\*\s)?(?P<title>.+)"
)
_CRITERIA = re.compile(
    r"\W*+(?:(?:acceptance|success|exit) criteria|definition of done|done when)\W*+", re.IGNORECASE
)
_CRITERION = re.compile(r"\W{0,3}AC-?\d")


@dataclass(slots=True, eq=False)
class Box:
    line: int
    title: str
    done: bool
    starred: bool = False
    """Kiro's mark for an optional task."""
    number: str = ""
    """Its number in an ordered list."""
    indent: int = 0
    parent: "Box | None" = None
    is_criterion: bool = False
    notes: list[Block] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Section:
    """The whole file is the section of level 0."""

    line: int = 0
    title: str = ""
    level: int = 0
    box: Box | None = None
    """The one in the heading itself, as in "### [ ] Sign in"."""
    boxes: list[Box] = field(default_factory=list)
    notes: list[Block] = field(default_factory=list)
    """The text that belongs to none of its boxes."""
    children: "list[Section]" = field(default_factory=list)

    def walk(self) -> "Iterator[Section]":
        yield self
        for child in self.children:
            yield from child.walk()

    def all_boxes(self) -> list[Box]:
        return [box for one in self.walk() for box in (one.box, *one.boxes) if box]

    def all_notes(self) -> list[Block]:
        """Everything under the heading but the boxes' own lines, in the file's order."""
        notes = [note for one in self.walk() for note in one.notes]
        notes += [note for box in self.all_boxes() for note in box.notes]
        notes += [one.heading() for one in self.walk() if one is not self and not one.box]
        return sorted(notes, key=lambda note: note.line)

    def heading(self) -> Block:
        return Block("heading", self.line, f"{'#' * self.level} {self.title}", self.level)


def outline_of(text: str) -> Section:
    sections = [Section()]
    parents: list[Box] = []
    owner: Box | None = None  # Of the line before.
    previous, criteria = 0, False
    for block in blocks_of(text):
        section = sections[-1]
        if block.kind == "heading":
            while sections[-1].level >= block.depth:
                sections.pop()
            box = box_in(block)
            section = Section(block.line, box.title if box else block.text, block.depth, box)
            sections[-1].children.append(section)
            sections.append(section)
            parents, owner, criteria = [], None, bool(_CRITERIA.fullmatch(block.text))
            continue
        enclosing = bisect_left(parents, block.depth, key=lambda box: box.indent)
        if block.kind == "text":
            del parents[enclosing:]
        if block.kind == "text" and (box := box_in(block)):
            box.parent = parents[-1] if parents else None
            box.is_criterion = criteria or bool(_CRITERION.match(box.title))
            section.boxes.append(box)
            parents.append(owner := box)
        else:
            if enclosing:
                owner = parents[enclosing - 1]
            elif block.kind == "text" and block.line > previous + 1:
                owner = None
            (owner or section).notes.append(block)
            criteria = criteria or bool(_CRITERIA.fullmatch(block.text))
        previous = block.line + block.text.count("\n")
    return sections[0]


def box_in(block: Block) -> Box | None:
    if not (found := _BOX.match(block.text)):
        return None
    title, number = " ".join(found["title"].split()), (found["marker"] or "")[:-1]
    return Box(block.line, title, bool(found["tick"]), bool(found["star"]), number, block.depth)
