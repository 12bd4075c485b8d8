"""A parallel plan's items along one axis of time. Places are percentages, to suit any width."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from treadle.actors.landing_protocol import SentBack
from treadle.adapters.pages.charts import THINNEST
from treadle.engine.actor import Instant
from treadle.text.durations import format_duration
from treadle.text.shorten import listed
from treadle.views.item_history import ItemRecord
from treadle.views.plan import STAGES

MAX_LANES = 100  # The latest.
MAX_TO_COME = 20
KEY = {"working": "working", "checking": "checking", "landing": "merge queue", "idle": "waiting"}


class Stretch(NamedTuple):
    x: float
    width: float
    tone: str
    title: str


class Lane(NamedTuple):
    id: str
    title: str
    note: str
    stretches: list[Stretch]


class Schedule(NamedTuple):
    start: Instant
    end: Instant
    lanes: list[Lane]
    left_out: int
    queue: list[Stretch]
    queued: list[str]
    """The ids in the merge queue now, in the order in which they are to land."""


def schedule_of(
    items: Sequence[ItemRecord], now: Instant, to_come: Sequence[Lane] = ()
) -> Schedule | None:
    if not (shown := items[-MAX_LANES:]):
        return None
    start, end = shown[0].started.time, max(end_of(item, now) for item in shown)

    def stretch(began: Instant, ended: Instant, tone: str, what: str) -> Stretch:
        scale, seconds = (100 - THINNEST) / max(end - start, 1e-3), max(ended - began, 0)
        place = round((began - start) * scale, 2), round(max(seconds * scale, THINNEST), 2)
        return Stretch(*place, tone, f"{what}: {format_duration(seconds)}")

    def stages(item: ItemRecord) -> Iterator[Stretch]:
        times = [*(one.time for one in item.stages), end_of(item, now)]
        for (stage, _), (began, ended) in zip(item.stages, pairwise(times), strict=True):
            yield stretch(began, ended, stage if stage in KEY else "idle", STAGES[stage])

    def stays(item: ItemRecord) -> Iterator[Stretch]:
        for stay in item.stays:
            left = stay.left.time if stay.left else end_of(item, now)
            is_back = isinstance(stay.end, SentBack)
            what = item.id + ", sent back" * is_back
            yield stretch(stay.joined.time, left, "bad" if is_back else "landing", what)

    lanes = [Lane(item.id, item.title, note_on(item), list(stages(item))) for item in shown]
    lanes += to_come[:MAX_TO_COME]
    waiting = sorted(
        (one.stay.joined.position, one.id) for one in shown if one.stay and not one.ended
    )
    queue = sorted(
        (one for item in shown for one in stays(item)), key=lambda one: one.tone == "bad"
    )
    return Schedule(
        start, end, lanes, len(items) - len(shown), queue, [name for _, name in waiting]
    )


def lane_to_come(name: str, title: str, needs: Sequence[str]) -> Lane:
    return Lane(name, title, f"waits for {listed(needs) or 'its turn'}", [])


def end_of(item: ItemRecord, now: Instant) -> Instant:
    return item.ended.time if item.ended else max(now, item.stages[-1].time)


def note_on(item: ItemRecord) -> str:
    state = item.result.replace("_", " ") if item.result else STAGES[item.stages[-1].stage]
    needs = item.needs or (item.waited_for,) * bool(item.waited_for)
    return state + f", after {listed(needs)}" * bool(needs)
