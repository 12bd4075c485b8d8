"""What ought to be happening for a promotion: merge, a round of checks, land, close."""

from treadle.actors.base import Effect
from treadle.actors.checks import Check
from treadle.actors.promotion.events import MergeMade, Promoted
from treadle.actors.promotion.state import Promotion
from treadle.actors.track.pending import Judge, RunCheck


class Merge(Effect, frozen=True):
    """Merge the work with the branch as it is now, in a new checkout."""

    work: str
    into: str


class Sweep(Effect, frozen=True):
    """Find what the checks have done to the merge."""

    merge: MergeMade


class Land(Effect, frozen=True):
    """Move the branch to the merge, if it still stands where it stood."""

    into: str
    merge: MergeMade


class Close(Effect, frozen=True):
    """Remove the checkout, and stop these tracks."""

    rivals: tuple[str, ...]


def pending(state: Promotion | None) -> list[Effect]:
    if state is None or state.closed:
        return []
    request, key = state.request, f"promotion-{state.serial}"
    if state.end:
        return [Close(f"{key}-close", request.rivals if isinstance(state.end, Promoted) else ())]
    if state.merge is None:
        return [Merge(f"{key}-merge", state.work, request.into)]
    if state.merge.commit != state.merge.onto and (upcoming := next_check(state)):
        return [run_check(state, state.merge, *upcoming, key)]
    if state.round.results and state.round.tree_after is None:
        return [Sweep(f"{key}-sweep", state.merge)]
    return [Land(f"{key}-land", request.into, state.merge)]


def next_check(state: Promotion) -> tuple[Check, int] | None:
    checks = state.round
    return checks.next_of(checks.usual(final=True), checks.settings.check_retries)


def run_check(state: Promotion, merge: MergeMade, check: Check, attempt: int, key: str) -> RunCheck:
    settings = state.request.settings
    return RunCheck(
        f"{key}-check-{state.checks_run + 1}",
        check,
        settings,
        merge.tree,
        opener=f"{key}-check-1",
        judge=Judge(settings.chosen_agent, merge.onto),
        attempt=attempt,
        fresh=True,
        setting_up=state.round.setting_up,
    )
