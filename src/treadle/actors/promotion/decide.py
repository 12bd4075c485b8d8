"""How a promotion answers each message."""

from treadle.actors.base import Faulted, Instant
from treadle.actors.checks import CheckResult
from treadle.actors.promotion import events as e
from treadle.actors.promotion import messages as m
from treadle.actors.promotion.pending import pending
from treadle.actors.promotion.state import Promotion
from treadle.actors.track.messages import Checked

MAX_MERGES = 3  # A branch that moves faster than the checks run would be chased for ever.


def decide(state: Promotion | None, message: m.Message, _: Instant) -> list[e.Event]:
    if isinstance(message, m.Promote):
        return [] if pending(state) else [message.request]  # One that was cut off goes on.
    if state is None or all(effect.key != message.key for effect in pending(state)):
        return []
    match message:
        case m.Merged(_, merge):
            return [merge]
        case Checked(_, result):
            return [e.MergeChecked(result), *judge(state, result)]
        case m.Landed():
            assert state.merge is not None
            return [e.Promoted(state.request.into, state.merge.commit)]
        case m.Overtaken():
            return [merge_again(state)]
        case m.Closed():
            return [e.PromotionClosed()]
        case Faulted(_, error):
            return [e.PromotionClosed(error) if state.end else e.PromotionRefused(error)]


def judge(state: Promotion, result: CheckResult) -> list[e.Event]:
    if result.passed or result.attempt <= state.request.settings.check_retries:
        return []
    reason = f"`{result.name}` failed on the merged tree ({result.summary})."
    return [e.PromotionRefused(reason)]


def merge_again(state: Promotion) -> e.Event:
    if state.merges < MAX_MERGES:
        return e.BranchMoved()
    return e.PromotionRefused(
        f"{state.request.into} moved during each of {MAX_MERGES} rounds of checks. "
        "Try again when it is quiet."
    )
