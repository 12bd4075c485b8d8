"""Where each item of a track's plan stands."""

from datetime import UTC, datetime
from typing import Literal

from treadle.actors.plans import PlanItem
from treadle.actors.schedule import stage_needs
from treadle.actors.track.item_protocol import ItemStage
from treadle.actors.track.parallel import open_items, startable
from treadle.actors.track.plan_edits import agreed_items
from treadle.actors.track.plan_rules import assigned_item, next_item, without_id
from treadle.actors.track.state import ItemInHand, Track
from treadle.engine.actor import Value
from treadle.text.shorten import headline

ItemState = Literal["done", "current", "to_do", "blocked", "set_aside", "skipped", "optional"]

STAGES: dict[ItemStage, str] = {
    "preparing": "preparing",
    "working": "working",
    "checking": "checking",
    "landing": "in the merge queue",
    "waiting": "waiting",
    "needs_turn": "waiting for a turn",
    "needs_you": "needs you",
    "halted": "paused",
}


class ItemStatus(Value, frozen=True):
    id: str
    title: str
    state: ItemState


class RunningItem(Value, frozen=True):
    """An item of a parallel plan that has started, and has neither landed nor been set aside."""

    id: str
    title: str
    track: str
    """The name under which `status`, `log` and `diff` show it alone."""
    stage: ItemStage
    turns: int
    tokens: int
    cost: float | None
    wake_at: datetime | None

    @property
    def doing(self) -> str:
        return "waiting for the usage limit" if self.wake_at else STAGES[self.stage]


class Items(Value, frozen=True, omit_defaults=False):
    """A plan's items, as of the last accepted claim."""

    done: int
    total: int
    """Without those that are skipped or optional, unless they are done."""
    current: str | None
    list: tuple[ItemStatus, ...]
    running: tuple[RunningItem, ...] = ()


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
    if track.settings.parallel and not track.iteration.open:
        in_hand = {one.key for one in track.parallel.items}
        running = (item for item in agreed_items(plan, progress).values() if item.key in in_hand)
        return next(running, None) or next(iter(startable(track)), None)
    return assigned_item(track) or next_item(plan, progress, track.run.unanswered)


def items_of(track: Track) -> Items | None:
    plan, progress = track.plan, track.accepted_progress
    if plan is None or progress is None:
        return None
    current = current_item(track)
    states: dict[str, ItemState] = {current.key: "current"} if current else {}
    states |= {item.key: "current" for item in track.parallel.items}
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
        running=tuple(map(running_item, track.parallel.items)),
    )


def running_item(one: ItemInHand) -> RunningItem:
    report, spent = one.report, one.report.spent
    wake_at = datetime.fromtimestamp(report.wake_at, UTC) if report.wake_at else None
    title = without_id(one.title, one.name)
    figures = spent.turns, spent.tokens, round(spent.cost, 6) or None
    return RunningItem(one.name, title, one.worker.track, report.stage, *figures, wake_at)


def parsed_items(track: Track) -> list[ParsedItem]:
    items = track.plan.items if track.plan else ()
    ids = {item.key: item.name for item in items}
    staged = stage_needs(open_items(track)) if track.settings.parallel else {}

    def after(item: PlanItem) -> tuple[str, ...]:
        keys = dict.fromkeys((*item.needs, *staged.get(item.key, ())))
        return tuple(ids[key] for key in keys if key in ids)

    return [ParsedItem(one.name, one.title, one.done, one.optional, after(one)) for one in items]
