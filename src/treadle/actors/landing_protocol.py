"""What a track and a merge queue say to each other. Both store it, so it is a storage format."""

from treadle.actors.checks import Check, CheckResult
from treadle.actors.plans import Plan
from treadle.actors.settings import ITEM_MARK, Settings
from treadle.engine.actor import Tagged, Value


def queue_stream(whole: str) -> str:
    """The queue that lands the items of this track's plan."""
    return f"promotion/{whole}{ITEM_MARK}queue"


class CheckedTree(Value, frozen=True):
    tree: str
    checks: tuple[Check, ...] = ()
    results: tuple[CheckResult, ...] = ()

    def result_of(self, check: Check) -> CheckResult | None:
        named = (result for result in self.results if result.name == check.name)
        return next(named, None) if check in self.checks else None


class ItemWork(Value, frozen=True):
    """An item of a plan, which lands as one commit with its tick."""

    track: str
    step_id: int
    plan: Plan
    """With this item alone."""
    message: str
    base: str
    """The commit of the branch that the work is built on."""
    base_results: tuple[CheckResult, ...]
    results: tuple[CheckResult, ...]
    """Of the item's own tree."""
    results_stand: bool = True
    """They will do for a merge that gives the same tree."""
    pristine: bool = False
    """They come from a place as good as a fresh checkout, and the checks left it unchanged."""


class PromotionRequested(Tagged, frozen=True):
    by: str
    work: str
    """The commit to merge or, for an item, its tree."""
    into: str
    settings: Settings
    rivals: tuple[str, ...]
    turns: int
    """How many the track had taken. A later turn's work is no part of this promotion."""
    run: int = 0
    """In which the turns were taken, since a restart counts them anew. 0 if it is not known."""
    warnings: tuple[str, ...] = ()
    force: bool = False
    item: ItemWork | None = None
    squash: str = ""
    """If set, the work lands as one commit with this message."""
    verified_tree: str = ""
    """These very checks have passed on it, so a merge that gives it need not run them."""

    @property
    def track(self) -> str:
        """The item's. It is empty for the track that a person promotes."""
        return self.item.track if self.item else ""


class Promote(Value, frozen=True):
    request: PromotionRequested


class LeaveQueue(Value, frozen=True):
    """It comes too late once the branch is being moved."""

    track: str


# How an item's landing can end.


class ItemLanded(Tagged, frozen=True):
    commit: str
    checked: CheckedTree
    pristine: bool
    position: int
    """It rises with each landing, so the highest is the tip of the branch."""


class SentBack(Tagged, frozen=True):
    """The work conflicts with the commit `onto`, or fails once it is merged with that."""

    reason: str
    onto: str
    onto_checked: CheckedTree
    failures: tuple[CheckResult, ...] = ()


class NotLanded(Tagged, frozen=True):
    """It left the queue or, if there is an error, Treadle could not take a step."""

    error: str = ""


LandingEnd = ItemLanded | SentBack | NotLanded


class LandingCost(Value, frozen=True):
    seconds: float = 0
    tokens: int = 0
    cost: float = 0


class LandingOver(Value, frozen=True):
    step_id: int
    end: LandingEnd
    spent: LandingCost
