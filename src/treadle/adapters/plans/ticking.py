"""Ticking an item in a plan's file, and changing no byte that the tick does not need.

The readers say where a tick goes, and then read the result to prove that it meant nothing else.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.plans import Plan, PlanItem
from treadle.adapters.plans import loader
from treadle.adapters.plans.items import LINE_END, Edit, in_file, occurrence
from treadle.adapters.plans.records.edits import field_edits
from treadle.adapters.plans.records.reader import fields_to_tick
from treadle.errors import TreadleError
from treadle.text.shorten import headline

_COMMENT_OR_BOX = re.compile(r"<!--.*?-->|\[([^\w\[\]]*+)\]", re.DOTALL)


class PlanText(NamedTuple):
    text: str
    items: Sequence[PlanItem]
    edits: Callable[[Sequence[int]], Iterable[Edit]]
    """Those that tick the items at these places."""


def with_tick(data: bytes, plan: Plan, key: str) -> bytes:
    """The file with this item done. Of the plan's items, only this one need be given."""
    item = next(one for one in plan.items if one.key == key)
    # Its key counts the earlier items that read alike, though their ticks may have notes by now.
    plan = replace(plan, items=(item,) * occurrence(key))
    with in_file(plan.path):
        before = read(data, plan)
        keys = (one.key for one in before.items)
        place = next((n for n, own in enumerate(keys) if key in (own, loader.added_key(own))), None)
        if place is None:
            raise TreadleError(f'"{headline(item.title)}" is missing or reworded. Put it back.')
        if before.items[place].done:
            return data
        mark = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
        return mark + ticked(before, plan, [place])


def check_tickable(plan: Plan, folder: Path) -> None:
    """Refuse a plan now, rather than once an agent has done the work of an item."""
    with in_file(plan.path):
        before = read((folder / plan.path).read_bytes(), plan)
        places = [n for n, one in enumerate(before.items) if not (one.done or one.optional)]
        ticked(before, plan, places)


def read(data: bytes, plan: Plan) -> PlanText:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TreadleError("this is not UTF-8 text. Save it as UTF-8.") from error
    suffix, plain = PurePath(plan.path).suffix.lower(), LINE_END.sub("\n", text)
    if (decode := loader.DECODERS.get(suffix)) is None:
        contents = loader.parse(plain, suffix, plan.items)
        return PlanText(text, contents.items, partial(box_edits, text, contents.open_boxes))
    document = decode(plain)

    def edits(places: Sequence[int]) -> Iterable[Edit]:
        return field_edits(text, decode, document, fields_to_tick(document, places))

    return PlanText(text, loader.read_records(document).items, edits)


def box_edits(text: str, lines: Sequence[Sequence[int]], places: Sequence[int]) -> Iterator[Edit]:
    starts = [0, *(end.end() for end in LINE_END.finditer(text))]
    for line in (line for place in places for line in lines[place]):
        found = _COMMENT_OR_BOX.finditer(text, starts[line - 1])
        if box := next((one for one in found if one[1] is not None), None):
            yield Edit(*box.span(1), "x")


def ticked(before: PlanText, plan: Plan, places: Sequence[int]) -> bytes:
    parts, position = [], 0
    for start, end, text in sorted(before.edits(places)):
        parts += [before.text[position:start], text]
        position = end
    data = "".join((*parts, before.text[position:])).encode()
    try:
        after = dict(enumerate(read(data, plan).items))
    except TreadleError:
        after = {}
    wanted = set(places)
    for place, old in enumerate(before.items):
        new = after.get(place)
        # The ticks of a record's subtasks are part of its context.
        expected = replace(old, done=True, context=new.context) if new and place in wanted else old
        if new != expected or len(after) != len(before.items):
            culprit = before.items[place if place in wanted or not places else places[0]]
            raise TreadleError(
                f'Treadle cannot tick "{headline(culprit.title)}" without changing what the plan '
                "says. Write its box or status in the plainest way, or run without --parallel."
            )
    return data
