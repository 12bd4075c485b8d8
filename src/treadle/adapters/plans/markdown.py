"""Markdown checklists, with priority headings and ralphex's tasks and validation commands.

It goes line by line: a CommonMark parser is too slow to run at every claim, and is stricter about
indentation than people are.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from treadle.actors.plans import PlanItem
from treadle.adapters.plans.items import Contents, ItemKeys, check_item_count, gates_of
from treadle.errors import TreadleError
from treadle.text.excerpts import headline

PRIORITIES = {"critical": -2, "high": -1, "medium": 0, "low": 1}

_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
_BOX = re.compile(rf"{_MARKER}\s*+\[\s*+(?:([xX✓✔])|[-~/])?\s*+\](?![(\[])(.+)")
_BULLET = re.compile(rf"{_MARKER}\s++(.+)")
_HEADING = re.compile(r"(#{1,6})\s++(.+)")
_FENCE = re.compile(rf"(?:{_MARKER}\s++)?(`{{3,}}+(?!.*`)|~{{3,}}+)")
_CODE_OR_COMMENT = re.compile(r"(`[^`]*+`)|<!--.*?(?:-->|(\Z))")
_TASK = re.compile(r"task \d[\w.]*+ ?:", re.IGNORECASE)
_PRIORITY = re.compile(
    r"\b({0})[ -]priority\b|\bpriority\W{{1,5}}({0})\b|^\W*+({0})\W*+$".format("|".join(PRIORITIES))
)
_VALIDATION = re.compile(r"\W*+validation commands\W*+")
_COMMAND = re.compile(r"(?:[^`:]*+:[*\s]*+)?(``?+)(?!`)\s*+(.+?)\1")


@dataclass(slots=True)
class PartialItem:
    """An item whose lines are still being read."""

    key: str
    title: str
    line: int
    priority: int
    done: bool
    context: list[str]
    needs: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def item(self) -> PlanItem:
        return PlanItem(
            self.key,
            self.title,
            priority=self.priority,
            needs=tuple(self.needs),
            done=self.done,
            steps=tuple(self.steps),
            context="\n".join(self.context),
        )


class Section(NamedTuple):
    """What a heading, and those above it, say of the lines below."""

    level: int = 0
    place: tuple[str, ...] = ()
    priority: int = 0
    task: PartialItem | None = None
    validation: bool = False


def read(text: str) -> Contents:
    outline = ChecklistParser()
    for number, line in visible_lines(text):
        outline.add(number, line)
    for task in outline.tasks:
        if not task.steps:
            raise TreadleError(
                f'line {task.line}: "{headline(task.title)}" has no checkbox to tick. '
                'Add one, such as "- [ ] Do it".'
            )
    if outline.validation_line and not outline.commands:
        raise TreadleError(
            f"line {outline.validation_line}: no validation command under this heading is a "
            "bullet. Remove the heading, or write each like this: - `make test`"
        )
    return Contents(
        tuple(entry.item() for entry in outline.entries),
        'change its "[ ]" to "[x]"' + (", for each of its steps" if outline.tasks else ""),
        gates_of((command, command) for command in outline.commands),
    )


class ChecklistParser:
    def __init__(self) -> None:
        self.entries: list[PartialItem] = []
        self.tasks: list[PartialItem] = []
        self.commands: list[str] = []
        self.validation_line = 0
        self._key = ItemKeys()
        self._sections = [Section()]
        self._parents: list[tuple[int, PartialItem]] = []

    def add(self, number: int, line: str) -> None:
        text, section = line.lstrip(), self._sections[-1]
        indent = len(line[: -len(text)].expandtabs(4))
        while self._parents and self._parents[-1][0] >= indent:
            self._parents.pop()
        if box := _BOX.match(text):
            self._box(number, indent, " ".join(box[2].split()), done=bool(box[1]))
        elif indent < 4 and (heading := _HEADING.match(text)):
            self._heading(number, len(heading[1]), " ".join(heading[2].split()))
        elif self._parents:
            self._parents[-1][1].context.append(text)
        elif section.task:
            section.task.context.append(text)
        elif section.validation and (bullet := _BULLET.match(text)):
            if command := _COMMAND.match(bullet[1]):
                self.commands.append(command[2].strip())
            elif not indent:
                raise TreadleError(
                    f"line {number}: this validation command is not in backticks. "
                    "Write it like this: - `make test`"
                )

    def _box(self, number: int, indent: int, title: str, *, done: bool) -> None:
        section = self._sections[-1]
        if task := section.task:
            task.steps.append(title)
            task.done &= done
            return
        parent = self._parents[-1][1] if self._parents else None
        # No heading is part of a key, since agents move what is done to a section of its own.
        key = self._key(f"{parent.key}\n{title}" if parent else title)
        entry = self._enter(
            PartialItem(key, title, number, section.priority, done, [*section.place])
        )
        if parent:
            parent.needs.append(key)
            entry.context.append(f"Part of: {headline(parent.title)}")
        self._parents.append((indent, entry))

    def _heading(self, number: int, level: int, title: str) -> None:
        self._parents.clear()
        while self._sections[-1].level >= level:
            self._sections.pop()
        outer, words = self._sections[-1], title.lower()
        priority, task = outer.priority, outer.task
        if not task and level > 1 and _TASK.match(title):
            task = self._enter(
                PartialItem(self._key(f"# {title}"), title, number, priority, True, [])
            )
            self.tasks.append(task)
        elif named := _PRIORITY.search(words):
            priority = PRIORITIES[named[1] or named[2] or named[3]]
        place = (f"Under the heading: {headline(title)}",)
        validation = outer.validation or bool(_VALIDATION.fullmatch(words))
        if validation and not outer.validation:
            self.validation_line = number
        self._sections.append(Section(level, place, priority, task, validation))

    def _enter(self, entry: PartialItem) -> PartialItem:
        self.entries.append(entry)
        check_item_count(len(self.entries))
        return entry


def visible_lines(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines that say something outside code fences and HTML comments."""
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if ("```" in line or "~~~" in line) and (fence := _FENCE.match(line.lstrip())):
            marks = fence[1]
            rest = (later.strip() for _, later in lines)
            if not any(end.startswith(marks) and not end.strip(marks[0]) for end in rest):
                raise TreadleError(f"line {number}: this code fence never ends. Close it.")
            continue
        if "<!--" in line:
            line = without_comments(number, line, lines)
        if line := line.rstrip():
            yield number, line


def without_comments(number: int, line: str, later: Iterator[tuple[int, str]]) -> str:
    """A comment that is left open takes lines from `later`."""
    shown = []
    while True:
        shown.append(_CODE_OR_COMMENT.sub(r"\1", line))
        if all(found[2] is None for found in _CODE_OR_COMMENT.finditer(line)):
            return "".join(shown)
        closing = next((text for _, text in later if "-->" in text), None)
        if closing is None:
            raise TreadleError(f'line {number}: this comment never ends. Close it with "-->".')
        line = closing.partition("-->")[2]
