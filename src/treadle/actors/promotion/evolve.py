"""How each event changes a promotion."""

from msgspec.structs import replace

from treadle.actors.promotion import events as e
from treadle.actors.promotion.state import Promotion
from treadle.actors.rounds import Round


def evolve(state: Promotion | None, event: e.Event) -> Promotion:
    if isinstance(event, e.PromotionRequested):
        return afresh(event, state.serial if state else 0)
    assert state is not None
    match event:
        case e.MergeMade():
            return replace(state, merge=event)
        case e.MergeChecked(result):
            return replace(state, round=state.round.after(result), checks_run=state.checks_run + 1)
        case e.MergeSwept():
            assert state.merge is not None
            return replace(state, round=replace(state.round, tree_after=state.merge.tree))
        case e.RoundRepeated(work=work):
            again = afresh(state.request, state.serial)
            return replace(again, work=work, merges=state.merges, rounds=state.rounds + 1)
        case e.BranchMoved():
            return replace(afresh(state.request, state.serial), merges=state.merges + 1)
        case e.Promoted() | e.PromotionRefused():
            return replace(state, end=event)
        case e.PromotionClosed():
            return replace(state, closed=True)


def afresh(request: e.PromotionRequested, last_serial: int) -> Promotion:
    settings = request.settings
    needs_setup = bool(settings.setup) and any(one.role != "recovery" for one in settings.checks)
    return Promotion(request, last_serial + 1, request.work, Round(settings, needs_setup))
