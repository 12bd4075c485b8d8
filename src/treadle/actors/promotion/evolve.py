"""How each event changes a promotion."""

from msgspec.structs import replace

from treadle.actors.promotion import events as e
from treadle.actors.promotion.state import Promotion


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
