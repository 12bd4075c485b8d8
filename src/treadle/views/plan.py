"""Where each item of a track's plan stands."""

from typing import Literal

from treadle.actors.plans import PlanItem
from treadle.actors.schedule import stage_needs
from treadle.actors.track import parallel
from treadle.actors.track.plan_edits import agreed_items
from treadle.actors.track.plan_rules import assigned_item, next_item
from treadle.actors.track.state import Track
from treadle.engine.actor import Value
from treadle.text.excerpts import headline

ItemState = Literal["done", "current", "to_do", "blocked", "set_aside", "skipped", "optional"]


class ItemStatus(Value, frozen=True):
    id: str
    title: str
    state: ItemState


class Items(Value, frozen=True):
    """A plan's items, as of the last accepted claim."""

    done: int
    total: int
    """Without those that are skipped or optional, unless they are done."""
    current: str | None
    list: tuple[ItemStatus, ...]


class ParsedItem(Value, frozen=True):
    """An item as its file was understood."""

    id: str
    title: str
    done: bool
    optional: bool
    after: tuple[str, ...]


def current_item(track: Track) -> PlanItem | None:
    """The one in hand, or else the next."""
    plan, progress = track.plan, track.accepted_progress
    if plan is None or progress is None:
        return None
    return assigned_item(track) or next_item(plan, progress, track.run.unanswered)


def items_of(track: Track) -> Items | None:
    plan, progress = track.plan, track.accepted_progress
    if plan is None or progress is None:
        return None
    current = current_item(track)
    states: dict[str, ItemState] = {current.key: "current"} if current else {}
    for one in track.run.blocked:
        if one.answer is None:
            states[one.key] = "set_aside" if one.failed else "blocked"
    states |= dict.fromkeys(plan.skipped, "skipped")

    def state(item: PlanItem) -> ItemState:
        if item.done:
            return "done"
        return states.get(item.key, "optional" if item.optional else "to_do")

    items = agreed_items(plan, progress).values()
    listed = tuple(ItemStatus(item.name, headline(item.title), state(item)) for item in items)
    return Items(
        done=sum(item.state == "done" for item in listed),
        total=sum(item.state not in ("skipped", "optional") for item in listed),
        current=headline(current.title) if current else None,
        list=listed,
    )


def parsed_items(track: Track) -> list[ParsedItem]:
    items = track.plan.items if track.plan else ()
    ids = {item.key: item.name for item in items}
    staged = stage_needs(parallel.open_items(track)) if track.settings.parallel else {}

    def after(item: PlanItem) -> tuple[str, ...]:
        keys = dict.fromkeys((*item.needs, *staged.get(item.key, ())))
        return tuple(ids[key] for key in keys if key in ids)

    return [
        ParsedItem(
            item.name,
            item.title,
            item.done,
            item.optional,
            after(item),
        )
        for item in items
    ]
