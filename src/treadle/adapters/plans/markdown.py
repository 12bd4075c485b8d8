"""Markdown plans: which boxes and sections are items, and what the rest says about them.

An item's key, title and steps are matched against stored contracts, so they must not drift.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import chain, groupby
from typing import NamedTuple

from treadle.actors.plans import PlanItem
from treadle.adapters.plans import markdown_labels as labels
from treadle.adapters.plans.annotated_ticks import AgreedWording
from treadle.adapters.plans.items import Contents, ItemKeys, check_item_count, gates_of
from treadle.adapters.plans.markdown_blocks import MARKER, Block
from treadle.adapters.plans.markdown_doubts import doubts_about
from treadle.adapters.plans.markdown_needs import Dependencies
from treadle.adapters.plans.markdown_outline import Box, Section, outline_of
from treadle.errors import TreadleError
from treadle.text.shorten import clip, headline, listed

MAX_SHARED = 1_000  # Characters of its sections' text that an item repeats.

_BULLET = re.compile(rf"{MARKER}\s++(.+)")
_COMMAND = re.compile(r"(?:[^`:]*+:[*\s]*+)?(``?+)(?!`)\s*+(.+?)\1")
_NEXT_COMMAND = re.compile(r"(?>(?:[\s,;]|&&|and\b|then\b)+)`")
_VALIDATION = re.compile(r"\W*+validation commands\W*+", re.IGNORECASE)
_RULES = re.compile(r"\b(?:rules|constraints|conventions|guidelines|guardrails)\W*+$", re.I)


class Place(NamedTuple):
    """What a section, and those above it, say of the items in it."""

    section: Section
    priority: int = 0
    optional: bool = False
    shared: str = ""

    def enter(self, section: Section) -> "Place":
        priority = labels.priority_of(section.title)
        optional = self.optional or labels.is_optional_heading(section.title)
        return Place(
            section, self.priority if priority is None else priority, optional, self.shared
        )


@dataclass(slots=True, eq=False)
class Entry:
    """An item, with where it stands in the file. A section's `box` is its heading."""

    box: Box
    place: Place
    id: str
    optional: bool
    steps: list[Box] | None = None
    parent: "Entry | None" = None
    key: str = ""
    stage: int = 0
    needs: "list[Entry]" = field(default_factory=list)

    def open_boxes(self) -> tuple[int, ...]:
        boxes = [self.box] if self.steps is None else required_boxes(self.place.section)
        return tuple(box.line for box in boxes if not box.done)

    def item(self) -> PlanItem:
        heading = self.place.section.title if self.steps is None else ""
        context = (
            heading and f"Under the heading: {headline(heading)}",
            f"Part of: {headline(self.parent.box.title)}" if self.parent else "",
            text_of(self.box.notes),
            self.place.shared and f"Its section says:\n{self.place.shared}",
        )
        return PlanItem(
            self.key,
            self.box.title,
            priority=self.place.priority,
            needs=tuple(dict.fromkeys(need.key for need in self.needs)),
            done=self.box.done,
            steps=tuple(step.title for step in self.steps or ()),
            context="\n".join(filter(None, context)),
            optional=self.optional,
            id=self.id,
            stage=self.stage,
        )


def read(text: str, agreed: Sequence[PlanItem] = ()) -> Contents:
    """A tick that only annotates the wording of an `agreed` item is read as that item's."""
    root = outline_of(text)
    preamble = list(sections_around_all_items(root))
    entries = list(entries_in(Place(root), preamble))
    check_item_count(len(entries))
    restore_wording(entries, agreed)
    # No heading is part of a box's key, since agents move what is done to a section of its own.
    key = ItemKeys()
    for entry in entries:
        prefix = f"{entry.parent.key}\n" if entry.parent else "" if entry.steps is None else "# "
        entry.key = key(prefix + entry.box.title)
    link_parts(entries)
    doubt = link_dependencies(entries, root)
    set_stages(entries, root)
    if entries and all(entry.optional for entry in entries):
        doubt = f"line {entries[0].box.line}: this item and all after it are optional. Require one."
    sections = {entry.place.section for entry in entries if entry.steps is not None}
    return Contents(
        tuple(entry.item() for entry in entries),
        'change its "[ ]" to "[x]"' + (", for each of its steps" if sections else ""),
        gates_of((command, command) for command in validation_commands(root, sections)),
        rules_of(root, preamble),
        ""
        if agreed
        else doubt or next(chain(crowded_bullets(root), doubts_about(root, sections)), ""),
        tuple(entry.open_boxes() for entry in entries),
    )


# Items.


def entries_in(place: Place, preamble: Sequence[Section]) -> Iterator[Entry]:
    section = place.section
    if is_item(section):
        yield section_entry(place)
        return
    if section.notes and section not in preamble and not _VALIDATION.fullmatch(section.title):
        shared = f"{place.shared}\n{text_of(section.notes)}".lstrip()
        place = place._replace(shared=clip(shared, MAX_SHARED))
    entries: dict[Box | None, Entry] = {}
    for box in section.boxes:
        parent = entries.get(box.parent)
        own_id = labels.id_of(box.title) or ("" if parent else box.number)
        optional = (parent or place).optional or box.starred or labels.is_optional_box(box.title)
        entries[box] = Entry(box, place, own_id, optional, parent=parent)
    yield from entries.values()
    for child in section.children:
        yield from entries_in(place.enter(child), preamble)


def is_item(section: Section) -> bool:
    """A task or a story is. A phase only groups items, unless its boxes are all criteria."""
    if section.level > 1 and labels.is_ralphex_task(section.title):
        return True
    label = labels.label_of(section.title) if section.level > 1 else None
    if not (label or section.box):
        return False
    boxes = section.all_boxes()
    inner = (one for one in section.walk() if one is not section)
    if not section.box and (
        any(labels.id_of(box.title) and not box.is_criterion for box in boxes)
        or any(one.box or labels.label_of(one.title) for one in inner)
    ):
        return False
    whole = not label or section.box or label.kind in ("task", "story", "iteration")
    return bool(boxes) and bool(whole or all(box.is_criterion for box in boxes))


def section_entry(place: Place) -> Entry:
    section, boxes = place.section, place.section.all_boxes()
    if not boxes:
        raise TreadleError(
            f'line {section.line}: "{headline(section.title)}" has no checkbox to tick. '
            'Add one, such as "- [ ] Do it".'
        )
    required = required_boxes(section)
    done, label = all(box.done for box in required), labels.label_of(section.title)
    heading = Box(section.line, section.title, done, notes=section.all_notes())
    steps = [box for box in required if box is not section.box]
    heading.notes += [
        Block("text", box.line, f"Optional: {box.title}", 0) for box in boxes if box.starred
    ]
    own_id = label.id if label else labels.id_of(section.title)
    return Entry(heading, place, own_id, place.optional, steps)


def required_boxes(section: Section) -> list[Box]:
    boxes = section.all_boxes()
    return [box for box in boxes if not box.starred] or boxes


def restore_wording(entries: Sequence[Entry], agreed: Sequence[PlanItem]) -> None:
    restore_ticked([entry.box for entry in entries], [item.title for item in agreed])
    steps = {item.title: item.steps for item in agreed}
    for entry in entries:
        if entry.steps:
            restore_ticked(entry.steps, steps.pop(entry.box.title, ()))


def restore_ticked(boxes: Sequence[Box], agreed: Sequence[str]) -> None:
    known = set(agreed)
    if changed := [box for box in boxes if box.done and box.title not in known]:
        wording = AgreedWording(agreed, (box.title for box in boxes))
        for box in changed:
            box.title = wording.restore(box.title)


# Order.


def link_parts(entries: Sequence[Entry]) -> None:
    """An item needs its parts: those nested in it, and 2.1 under 2 though it is not indented."""
    numbered: dict[tuple[Section, str], Entry] = {}
    for entry in entries:
        section, (whole, dot, _) = entry.place.section, entry.id.rpartition(".")
        if dot and not entry.parent and (parent := numbered.get((section, whole))):
            entry.parent, entry.optional = parent, entry.optional or parent.optional
        if entry.parent:
            entry.parent.needs.append(entry)
        numbered[section, entry.id] = entry


def link_dependencies(entries: Sequence[Entry], root: Section) -> str:
    """Returns what is wrong with them, if anything is."""
    texts: list[tuple[str, int, int | None]] = []
    for owner, entry in enumerate(entries):
        texts += [(box.title, box.line, owner) for box in (entry.box, *(entry.steps or ()))]
        texts += [(one.text, one.line, owner) for one in entry.box.notes if one.kind == "text"]
    for section in root.walk():
        texts += [(one.text, one.line, None) for one in section.notes if one.kind == "text"]
    dependencies = Dependencies([entry.id for entry in entries])
    for text, line, about in texts:
        for subject, need in dependencies.stated(text, line, about):
            if entries[need] not in (entries[subject], entries[subject].parent):
                entries[subject].needs.append(entries[need])
    return dependencies.fault or cycle_in(entries)


def cycle_in(entries: Sequence[Entry]) -> str:
    try:
        TopologicalSorter({entry: entry.needs for entry in entries if entry.needs}).prepare()
    except CycleError as error:
        lines = sorted(entry.box.line for entry in error.args[1][1:])
        return (
            f"line {lines[0]}: the items on lines {listed([str(line) for line in lines])} depend "
            "on each other. Remove one of the dependencies."
        )
    return ""


def set_stages(entries: Sequence[Entry], root: Section) -> None:
    """Neighbours under one heading share a stage. Where "[P]" is used, only those that have it."""
    marked = {entry for entry in entries if labels.is_marked_parallel(entry.box.title)}
    above = {child: section for section in root.walk() for child in section.children}
    sections = (entry for entry in entries if entry.steps is not None)
    sections_state_order = any(need.steps is not None for one in sections for need in one.needs)

    def group_of(entry: Entry) -> object:
        if marked and entry not in marked:
            return entry
        section = entry.place.section
        joins_siblings = entry.steps is not None and (marked or sections_state_order)
        return entry.place.priority, above[section] if joins_siblings else section

    required = (entry for entry in entries if not entry.optional)
    ranked = sorted(required, key=lambda entry: entry.place.priority)
    for stage, (_, group) in enumerate(groupby(ranked, group_of)):
        for entry in group:
            entry.stage = stage


# What is said of all items.


def sections_around_all_items(section: Section) -> Iterator[Section]:
    if not is_item(section):
        yield section
        holders = [child for child in section.children if child.all_boxes()]
        if len(holders) == 1 and not section.boxes:
            yield from sections_around_all_items(holders[0])


def rules_of(root: Section, preamble: Sequence[Section]) -> str:
    """The text above the first item, and any later section that is headed as rules."""
    first = min((box.line for box in root.all_boxes()), default=0)
    blocks = [note for section in preamble for note in section.notes]
    for child in (child for section in preamble for child in section.children):
        wanted = child.line < first or _RULES.search(child.title)
        if wanted and not child.all_boxes() and not _VALIDATION.fullmatch(child.title):
            notes = child.all_notes()
            blocks += [child.heading(), *notes] if notes else []
    return text_of(sorted(blocks, key=lambda block: block.line))


def validation_commands(section: Section, items: set[Section]) -> Iterator[str]:
    if section in items:
        return
    if not _VALIDATION.fullmatch(section.title):
        for child in section.children:
            yield from validation_commands(child, items)
        return
    inner = (one for one in section.walk() if one not in items)
    if not (commands := [c for one in inner for note in one.notes if (c := command_in(note))]):
        raise TreadleError(
            f"line {section.line}: no validation command under this heading is a "
            "bullet. Remove the heading, or write each like this: - `make test`"
        )
    yield from commands


def crowded_bullets(root: Section) -> Iterator[str]:
    """Only the first would run, and the second may be a check or a part of one."""
    headed = (section for section in root.walk() if _VALIDATION.fullmatch(section.title))
    for note in (note for section in headed for note in section.notes):
        command = (bullet := _BULLET.match(note.text)) and _COMMAND.match(bullet[1])
        if command and _NEXT_COMMAND.match(command.string, command.end()):
            yield (
                f"line {note.line}: this bullet has two validation commands. "
                "Give each a bullet, or join them with && inside one pair of backticks."
            )


def command_in(note: Block) -> str:
    if not (bullet := _BULLET.match(note.text)):
        return ""
    command = _COMMAND.match(bullet[1])
    if not command and not note.depth:
        raise TreadleError(
            f"line {note.line}: this validation command is not in backticks. "
            "Write it like this: - `make test`"
        )
    return command[2].strip() if command else ""


def text_of(blocks: Iterable[Block]) -> str:
    return "\n".join(block.text for block in blocks)
