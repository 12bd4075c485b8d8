"""Work that a Markdown plan seems to ask for, but that no item stands for."""

import re
from collections.abc import Iterator

from treadle.adapters.plans import markdown_labels as labels
from treadle.adapters.plans.markdown_blocks import MARKER
from treadle.adapters.plans.markdown_outline import Section
from treadle.text.shorten import headline

_ODD_BOX = re.compile(
    rf"{MARKER}\s*+(\[(?:[^\w\s\]]\ufe0f?|[ov_]|xx|done|todo|wip|blocked)\])\s", re.IGNORECASE
)
_BOX_IN_TABLE = re.compile(r"\|\s*+(?:- )?\[ \]")
_FINISHED = re.compile(r"[✅✓✔]|~~|\b(?:DONE|COMPLETED?)\b|\W\W(?i:done|completed?)\W*+$")
_NOTHING_TO_DO = re.compile(
    r"\W*+(?:status\W++(?:already )?)?(?:done|completed?|skipped|none|no (?:\w++ )?tasks)"
    r"\b(?! (?!from|in|are|needed|required)\w)",
    re.IGNORECASE,
)
_MENTION = re.compile(rf"\b([a-z]{{4,9}}) ({labels.NUMBER})\b|\b({labels.CODE})", re.IGNORECASE)


def doubts_about(root: Section, items: set[Section]) -> Iterator[str]:
    for note in root.all_notes():
        if odd := _ODD_BOX.match(note.text):
            yield (
                f'line {note.line}: "{odd[1]}" is neither an open box nor a tick. '
                'Write "[ ]" or "[x]".'
            )
        elif note.text.startswith("|") and _BOX_IN_TABLE.search(note.text):
            yield f'line {note.line}: a box in a table is no item. Write it as "- [ ] Do this".'
    for section in work_without_boxes(root, items):
        yield (
            f'line {section.line}: "{headline(section.title)}" has no checkbox, so it would not be '
            'an item. Add one under each such heading, like "- [ ] Do it". If it is only '
            "background, take the number out of its heading."
        )


def work_without_boxes(root: Section, items: set[Section]) -> Iterator[Section]:
    """Numbered sections that no box stands in or mentions, and that are not marked as finished."""
    boxes = root.all_boxes()
    last = max((box.line for box in boxes), default=0)
    covered = {labels.label_of(one.title) for one in root.walk() if one.all_boxes()}
    kinds = {label.kind for label in covered if label}
    for kind, number, code in (found for box in boxes for found in _MENTION.findall(box.title)):
        covered.add(labels.Label(kind.lower() or "story", number or code))

    def search(section: Section) -> Iterator[Section]:
        title, label = section.title, labels.label_of(section.title)
        if section in items or labels.is_optional_heading(title) or _FINISHED.search(title):
            return
        if label and section.level > 1:
            is_diary = label.kind == "iteration" and 0 < last < section.line and not items
            if not section.all_boxes():
                idle = any(_NOTHING_TO_DO.match(note.text) for note in section.notes[:3])
                is_recipe = label.kind == "step" and kinds and "step" not in kinds
                if not (label in covered or is_diary or is_recipe or idle):
                    yield section
                return
        for child in section.children:
            yield from search(child)

    return search(root)
