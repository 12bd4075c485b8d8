"""A person's comments on the lines of a diff, as one prompt."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from treadle.actors.track.prompts import as_quote
from treadle.engine.actor import Value
from treadle.text.shorten import clip

MAX_QUOTED = 300


class LineComment(Value, frozen=True, forbid_unknown_fields=True):
    file: str
    line: Annotated[int, Meta(ge=0, le=2**53)]
    """0 for the file as a whole."""
    text: str
    code: str = ""
    """What the line says, by which it can be found if it has moved."""
    removed: bool = False
    """The work removed the line, so its number is that of the file as it was."""


def review_prompt(comments: Sequence[LineComment], overall: str) -> str:
    opening = "I have reviewed your changes. Address each comment, or say why you have not."
    ordered = sorted(comments, key=lambda one: (one.file, one.line))
    return "\n\n".join(filter(None, [opening, overall.strip(), *map(paragraph, ordered)]))


def paragraph(comment: LineComment) -> str:
    place = comment.file + f", line {comment.line}" * bool(comment.line)
    place += ", which you removed" * comment.removed
    quoted = [as_quote(clip(comment.code, MAX_QUOTED))] * bool(comment.code.strip())
    return "\n".join([f"{place}:", *quoted, comment.text.strip()])
