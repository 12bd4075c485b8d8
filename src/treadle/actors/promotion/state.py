"""The state of a track's latest promotion. It is None before the first."""

from msgspec.structs import replace

from treadle.actors.base import Value
from treadle.actors.checks import CheckResult
from treadle.actors.promotion import events as e


class Promotion(Value, frozen=True):
    request: e.PromotionRequested
    serial: int
    """Counts merges across all of the track's promotions, so that no key is used twice."""
    merges: int = 1
    merge: e.MergeMade | None = None
    results: tuple[CheckResult, ...] = ()
    end: e.Promoted | e.PromotionRefused | None = None
    closed: bool = False


def evolve(state: Promotion | None, event: e.Event) -> Promotion:
    if isinstance(event, e.PromotionRequested):
        return Promotion(event, state.serial + 1 if state else 1)
    assert state is not None
    match event:
        case e.MergeMade():
            return replace(state, merge=event)
        case e.MergeChecked(result):
            return replace(state, results=(*state.results, result))
        case e.BranchMoved():
            return Promotion(state.request, state.serial + 1, state.merges + 1)
        case e.Promoted() | e.PromotionRefused():
            return replace(state, end=event)
        case e.PromotionClosed():
            return replace(state, closed=True)
