"""How a promotion answers each message."""

from treadle.actors.base import Faulted, Instant
from treadle.actors.promotion import events as e
from treadle.actors.promotion import messages as m
from treadle.actors.promotion.evolve import evolve
from treadle.actors.promotion.pending import next_check, pending
from treadle.actors.promotion.state import Promotion
from treadle.actors.rounds import MAX_ROUNDS
from treadle.actors.track.messages import Checked
from treadle.text.excerpts import listed

MAX_MERGES = 3  # A branch that moves faster than the checks run would be chased for ever.


def decide(state: Promotion | None, message: m.Message, _: Instant) -> list[e.Event]:
    if isinstance(message, m.Promote):
        return [] if pending(state) else [message.request]  # One that was cut off goes on.
    if state is None or all(effect.key != message.key for effect in pending(state)):
        return []
    match message:
        case m.Merged(_, merge):
            return [merge]
        case Checked(_, result, cut=True, reset=None) if state.rounds < MAX_ROUNDS:
            return [e.RoundRepeated("a check was cut short", state.work)]
        case Checked(_, result):
            checked = e.MergeChecked(result)
            return [checked, *judge(evolve(state, checked))]
        case m.Swept(_, commit, changed):
            return [judge_sweep(state, commit, changed)]
        case m.Landed():
            assert state.merge is not None
            return [e.Promoted(state.request.into, state.merge.commit)]
        case m.Overtaken():
            return [merge_again(state)]
        case m.Closed():
            return [e.PromotionClosed()]
        case Faulted(_, error):
            return [e.PromotionClosed(error) if state.end else e.PromotionRefused(error)]


def judge(state: Promotion) -> list[e.Event]:
    """A merge is of no use once one check has failed for good, so the rest are not run."""
    upcoming, failures = next_check(state), state.round.failures
    if not failures or (upcoming and upcoming[1] > 1):
        return []
    reason = f"`{failures[0].name}` failed on the merged tree ({failures[0].summary})."
    if not state.request.settings.setup:
        reason += " If a dependency is missing there, install it here or give the track a --setup."
    return [e.PromotionRefused(reason)]


def judge_sweep(state: Promotion, commit: str, changed: tuple[str, ...]) -> e.Event:
    """A pass vouches only for a tree that the checks left as it was."""
    if not changed or (state.rounds == MAX_ROUNDS and state.request.force):
        return e.MergeSwept()
    if state.rounds < MAX_ROUNDS:
        return e.RoundRepeated(f"they changed {listed(changed)}", commit)
    return e.PromotionRefused(
        f"the checks changed {listed(changed)} in each of {MAX_ROUNDS} rounds, so no tree has "
        "passed as it is. Have git ignore what they generate, or add --force."
    )


def merge_again(state: Promotion) -> e.Event:
    if state.merges < MAX_MERGES:
        return e.BranchMoved()
    return e.PromotionRefused(
        f"{state.request.into} moved during each of {MAX_MERGES} rounds of checks. "
        "Try again when it is quiet."
    )
