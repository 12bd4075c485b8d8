"""The part of a track's history that is about the items of a parallel plan, and their merge queue.

An `ItemRecord` is one try at an item. Each stream adds to it, so a reader may leave some out:

    the whole's     which item, its stages, what it spent, and how it ended
    the item's own  its turns, checks and rejections, and each stay in the merge queue
    the queue's     the merges and checks of each stay, and the tree that it landed on
    its sessions'   the agent's replies and latest activity. These streams are the longest.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from treadle.actors import promotion, session
from treadle.actors.checks import CheckResult
from treadle.actors.landing_protocol import LandingEnd, PromotionRequested, SentBack
from treadle.actors.plans import Plan, PlanItem
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track import events as e
from treadle.actors.track.item_protocol import ItemDone, ItemReport, ItemSetAside, ItemStage
from treadle.actors.track.plan_rules import without_id
from treadle.actors.track.values import SetAsideCause, Spent
from treadle.engine.actor import Instant
from treadle.text.shorten import headline
from treadle.views.own_history import EventMetadata, OwnHistory

ItemResult = Literal["landed", "left_behind"] | SetAsideCause
"""An item is left behind when its track moves to another workspace, and begins again there."""

OF_THE_WHOLE = (e.ItemStarted, e.ItemSteered, e.ItemReported, e.ItemFinished)


class StageChange(NamedTuple):
    """The stage lasts until the next change, or the item's end."""

    stage: ItemStage
    time: Instant


class Rejection(NamedTuple):
    at: EventMetadata
    reason: str
    by_queue: bool = False


class MergeCheck(NamedTuple):
    at: EventMetadata
    result: CheckResult


class QueueStay(Struct):
    joined: EventMetadata
    merges: list[EventMetadata] = []
    """It is merged again when an entry ahead of it fails."""
    merge: promotion.MergeMade | promotion.MergeConflicted | None = None
    """None while the next is being made."""
    checks: list[MergeCheck] = []
    left: EventMetadata | None = None
    end: LandingEnd | None = None


class ItemRecord(Struct):
    number: int
    """Its track is `NAME--number`. An item that is tried again gets another number and record."""
    id: str
    started: EventMetadata
    own: OwnHistory
    """Of its track."""
    key: str = ""
    title: str = ""
    """Without the id."""
    run: int = 1
    iteration: int = 0
    needs: tuple[str, ...] = ()
    """The ids of the items that the plan says it depends on."""
    waited_for: str = ""
    """The id of the last to land of those, and of the items of earlier stages."""
    stages: list[StageChange] = []
    report: ItemReport = ItemReport()
    """The latest."""
    activity: str = ""
    """What the agent last said or ran, while a turn lasts."""
    rejections: list[Rejection] = []
    stays: list[QueueStay] = []
    base_tree: str = ""
    """That of the plan's branch which its work is built on."""
    old_tree: str = ""
    new_tree: str = ""
    """With `old_tree`, its own change: as it landed, or else as it was last checked."""
    ended: EventMetadata | None = None
    result: ItemResult | None = None
    commit: str | None = None
    landing: int = 0
    """Its place among the commits that have landed, from 1."""
    summary: str = ""
    """The agent's, or why it was set aside."""

    @property
    def spent(self) -> Spent:
        """Its turns, tokens and cost, with those of its checks in the queue."""
        return self.report.spent

    @property
    def stay(self) -> QueueStay | None:
        """The one under way."""
        return self.stays[-1] if self.stays and self.stays[-1].left is None else None

    def seconds_by(self, now: Instant) -> float:
        """By the calendar, waits included."""
        return max(0, (self.ended.time if self.ended else now) - self.started.time)


def item_number(stream: str, event: object) -> int | None:
    """Of the item that an event is about, if it is about one."""
    if ITEM_MARK not in stream:
        return event.number if isinstance(event, OF_THE_WHOLE) else None
    name = getattr(event, "track", "") if stream.startswith("promotion/") else stream.split("/")[1]
    number = name.rpartition(ITEM_MARK)[2]
    return int(number) if number.isdigit() else 0


class ItemsHistory:
    """It holds the records of the items in hand alone."""

    def __init__(self) -> None:
        self.in_hand: dict[int, ItemRecord] = {}
        self.last_landed: ItemRecord | None = None
        self._planned: dict[str, PlanItem] = {}
        self._landed: list[PlanItem] = []

    @property
    def queue(self) -> list[ItemRecord]:
        """In the order in which they are to land."""
        waiting = (item for item in self.in_hand.values() if item.stay)
        return sorted(waiting, key=lambda item: item.stays[-1].joined.position)

    def adopt(self, plan: Plan | None) -> None:
        self._planned = {item.key: item for item in plan.items} if plan else {}

    def start(self, at: EventMetadata, event: e.ItemStarted, run: int) -> ItemRecord:
        title = without_id(event.title, event.name)
        item = ItemRecord(event.number, event.name, at, OwnHistory(), event.key, title)
        item.run, item.iteration = run, event.iteration
        item.stages.append(StageChange(item.report.stage, at.time))
        if planned := self._planned.get(event.key):
            needs = planned.needs
            item.needs = tuple(self._planned[key].name for key in needs if key in self._planned)
            before = (
                one.name
                for one in reversed(self._landed)
                if one.key in needs or one.stage < planned.stage
            )
            item.waited_for = next(before, "")
        self.in_hand[item.number] = item
        return item

    def add(self, number: int, at: EventMetadata, event: object) -> ItemRecord:
        """The last events of an item may follow its end, and then change no record."""
        item = self.in_hand.get(number) or ItemRecord(number, str(number), at, OwnHistory())
        if isinstance(event, e.ItemReported):
            if event.report.stage != item.report.stage:
                item.stages.append(StageChange(event.report.stage, at.time))
            item.report = event.report
        elif isinstance(event, e.ItemFinished):
            self._finish(item, at)
        elif at.stream.startswith("promotion/"):
            add_of_queue(item, at, event)
        else:
            item.own.add(at, event)
            add_of_track(item, at, event)
        return item

    def add_of_whole(self, at: EventMetadata, event: object) -> None:
        if isinstance(event, e.TrackStarted | e.PlanAdopted):
            self.adopt(event.plan)
        elif isinstance(event, e.TrackMoved):
            for item in self.in_hand.values():
                item.ended, item.result = at, "left_behind"
            self.in_hand = {}

    def _finish(self, item: ItemRecord, at: EventMetadata) -> None:
        self.in_hand.pop(item.number, None)
        item.ended = at
        match item.report.end:
            case ItemSetAside(cause, summary):
                item.result, item.summary = cause, summary
            case ItemDone(landed, summary):
                item.result, item.summary = "landed", summary
                item.commit, item.landing = landed.commit, landed.position
                merge = item.stays[-1].merge if item.stays else None
                item.old_tree = merge.onto_tree if merge else ""
                item.new_tree = landed.checked.tree
                self._landed += filter(None, [self._planned.get(item.key)])
                if self.last_landed is None or self.last_landed.landing < item.landing:
                    self.last_landed = item


def add_of_track(item: ItemRecord, at: EventMetadata, event: object) -> None:
    match event:
        case session.AgentActed(activity) if activity:
            act = activity[-1]
            said = act.text if act.kind == "tool" else act.text.strip().rpartition("\n")[2]
            item.activity = "$ " * (act.kind == "tool") + headline(said, 200)
        case e.TurnEnded():
            item.activity = ""
        case e.BaselineRecorded(tree):
            item.base_tree = item.base_tree or tree
        case e.TreeRecorded(tree) if item.base_tree:
            item.old_tree, item.new_tree = item.base_tree, tree
        case e.ClaimRejected(violation=violation):
            item.rejections.append(Rejection(at, violation.reason))
        case e.LandingRequested():
            item.stays.append(QueueStay(at))
        case e.LandingFinished(end):
            if stay := item.stay:
                stay.left, stay.end = at, end
            if isinstance(end, SentBack):
                item.rejections.append(Rejection(at, end.reason, by_queue=True))
                item.base_tree = end.onto_checked.tree


def add_of_queue(item: ItemRecord, at: EventMetadata, event: object) -> None:
    if (stay := item.stay) is None:
        return
    match event:
        case PromotionRequested():
            stay.joined = at
        case promotion.MergeMade() | promotion.MergeConflicted():
            stay.merge = event
            stay.merges.append(at)
        case promotion.MergeOutdated() | promotion.BranchMoved() | promotion.RoundRepeated():
            stay.merge = None
        case promotion.MergeChecked(result):
            stay.checks.append(MergeCheck(at, result))
