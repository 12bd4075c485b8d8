"""What ought to be happening for a promotion: merge, each check in turn, land, close."""

from treadle.actors.base import Effect
from treadle.actors.checks import Check, Command
from treadle.actors.promotion.events import MergeMade, Promoted, PromotionRequested
from treadle.actors.promotion.state import Promotion
from treadle.actors.track.pending import Judge, RunCheck


class Merge(Effect, frozen=True):
    """Merge the work with the branch as it is now, in a new checkout."""

    work: str
    into: str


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
        return [Merge(f"{key}-merge", request.work, request.into)]
    passed = sum(result.passed for result in state.results)
    if state.merge.commit != state.merge.onto and (left := checks(request)[passed:]):
        return [run_check(state, state.merge, left[0], key)]
    return [Land(f"{key}-land", request.into, state.merge)]


def checks(request: PromotionRequested) -> list[Check]:
    """Those that a COMPLETE must pass, after the set-up that a new checkout needs for them."""
    given, setup = request.settings.checks, request.settings.setup
    due = [check for role in ("regular", "final") for check in given if check.role == role]
    return [Check(setup, Command(setup)), *due] if setup and due else due


def run_check(state: Promotion, merge: MergeMade, check: Check, key: str) -> RunCheck:
    settings, last = state.request.settings, state.results[-1] if state.results else None
    return RunCheck(
        f"{key}-check-{len(state.results) + 1}",
        check,
        settings,
        merge.tree,
        opener=f"{key}-check-1",
        judge=Judge(settings.chosen_agent, merge.onto),
        attempt=last.attempt + 1 if last and not last.passed else 1,
    )
