"""`prd.json`, as snarktank/ralph and ralph-tui write it."""

import sys

import msgspec

from treadle.actors.plans import PlanItem
from treadle.adapters.plans.items import Contents, Words, conform
from treadle.errors import TreadleError
from treadle.text.excerpts import headline

LAST = sys.float_info.max  # The log is JSON, which has no infinity.


class Story(msgspec.Struct, rename="camel"):
    id: Words | int
    title: Words
    passes: bool = False
    description: str | None = None
    acceptance_criteria: list[str] | None = None
    priority: float | None = None
    depends_on: list[str | int] | None = None


class Prd(msgspec.Struct, rename="camel"):
    user_stories: list[Story]


def read(document: object) -> Contents:
    items: dict[str, PlanItem] = {}
    for index, story in enumerate(conform(document, Prd).user_stories):
        key = str(story.id)
        if key in items:
            raise TreadleError(
                f'userStories[{index}].id: an earlier story has the id "{headline(key)}" too. '
                "Give each its own."
            )
        items[key] = PlanItem(
            key,
            f"{key}: {story.title.strip()}",
            "\n- ".join([story.description or "", *(story.acceptance_criteria or ())]).strip(),
            priority=LAST if story.priority is None else story.priority,
            needs=tuple(map(str, story.depends_on or ())),
            done=story.passes,
        )
    return Contents(tuple(items.values()), 'set its "passes" to true')
