"""A promotion: merge a track's branch aside, check the result, and only then move the branch."""

from msgspec.structs import replace

from treadle.actors.checks import Check, CheckResult, JudgePrompt
from treadle.actors.rounds import MAX_ROUNDS, Round
from treadle.actors.settings import Settings
from treadle.actors.track.messages import Checked, EffectResult
from treadle.actors.track.pending import Judge, RunCheck
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome
from treadle.engine.actor import Actor, Effect, Faulted, Instant, Tagged, Value
from treadle.text.excerpts import listed

# What has happened in a track's promotions. Names and fields are a storage format.


class PromotionRequested(Tagged, frozen=True):
    by: str
    work: str
    """The commit to merge."""
    into: str
    settings: Settings
    rivals: tuple[str, ...]
    turns: int
    """How many the track had taken. A later turn's work is no part of this promotion."""
    run: int = 0
    """In which the turns were taken, since a restart counts them anew. 0 if it is not known."""
    warnings: tuple[str, ...] = ()
    force: bool = False


class MergeMade(Tagged, frozen=True):
    """`commit` holds both the work and `onto`, where the branch stood. No branch has it yet."""

    onto: str
    commit: str
    tree: str


class MergeChecked(Tagged, frozen=True):
    result: CheckResult


class MergeSwept(Tagged, frozen=True):
    """The checks have passed, and left the merge as it was."""


class RoundRepeated(Tagged, frozen=True):
    reason: str
    work: str
    """The commit to check next. It has any changes that the checks made to the merge."""


class BranchMoved(Tagged, frozen=True):
    """Someone else moved it, so what was checked is not what would be merged."""


class Promoted(Tagged, frozen=True):
    into: str
    commit: str


class PromotionRefused(Tagged, frozen=True):
    reason: str


class PromotionClosed(Tagged, frozen=True):
    error: str = ""
    """Why its checkout could not be removed, or its rivals stopped."""


Event = (
    PromotionRequested
    | MergeMade
    | MergeChecked
    | MergeSwept
    | RoundRepeated
    | BranchMoved
    | Promoted
    | PromotionRefused
    | PromotionClosed
)


# The state of a track's latest promotion. It is None before the first.


class Promotion(Value, frozen=True):
    request: PromotionRequested
    step_id: int
    """Counts merges across all of the track's promotions, so that no key is used twice."""
    work: str
    round: Round
    merges: int = 1
    rounds: int = 1
    """Since the branch last moved."""
    checks_run: int = 0
    merge: MergeMade | None = None
    end: Promoted | PromotionRefused | None = None
    closed: bool = False


# How each event changes a promotion.


def evolve(state: Promotion | None, event: Event) -> Promotion:
    if isinstance(event, PromotionRequested):
        return afresh(event, state.step_id if state else 0)
    assert state is not None
    match event:
        case MergeMade():
            return replace(state, merge=event)
        case MergeChecked(result):
            return replace(
                state, round=state.round.with_result(result), checks_run=state.checks_run + 1
            )
        case MergeSwept():
            assert state.merge is not None
            return replace(state, round=replace(state.round, tree_after=state.merge.tree))
        case RoundRepeated(work=work):
            again = afresh(state.request, state.step_id)
            return replace(again, work=work, merges=state.merges, rounds=state.rounds + 1)
        case BranchMoved():
            return replace(afresh(state.request, state.step_id), merges=state.merges + 1)
        case Promoted() | PromotionRefused():
            return replace(state, end=event)
        case PromotionClosed():
            return replace(state, closed=True)


def afresh(request: PromotionRequested, last_serial: int) -> Promotion:
    settings = request.settings
    needs_setup = bool(settings.setup) and any(one.role != "recovery" for one in settings.checks)
    return Promotion(request, last_serial + 1, request.work, Round(settings, needs_setup))


# What a promotion hears. A step that cannot be taken, such as a merge in conflict, is a fault.


class Promote(Value, frozen=True):
    request: PromotionRequested


class Merged(EffectResult, frozen=True):
    merge: MergeMade


class Swept(EffectResult, frozen=True):
    commit: str
    """The merge or, if the checks changed its files, a commit on top of it that has them so."""
    changed: tuple[str, ...] = ()


class Landed(EffectResult, frozen=True):
    pass


class Overtaken(EffectResult, frozen=True):
    pass


class PromotionCleanedUp(EffectResult, frozen=True):
    pass


Message = Promote | Merged | Checked | Swept | Landed | Overtaken | PromotionCleanedUp | Faulted


# How a promotion answers each message.


MAX_MERGES = 3  # A branch that moves faster than the checks run would be chased for ever.


def decide(state: Promotion | None, message: Message, _: Instant) -> list[Event]:
    if isinstance(message, Promote):
        return [] if pending(state) else [message.request]  # One that was cut off goes on.
    if state is None or all(effect.key != message.key for effect in pending(state)):
        return []
    match message:
        case Merged(_, merge):
            return [merge]
        case Checked(_, result, interrupted=True, quota_reset=None) if state.rounds < MAX_ROUNDS:
            return [RoundRepeated("a check was cut short", state.work)]
        case Checked(_, result):
            checked = MergeChecked(result)
            return [checked, *judge(evolve(state, checked))]
        case Swept(_, commit, changed):
            return [judge_sweep(state, commit, changed)]
        case Landed():
            assert state.merge is not None
            return [Promoted(state.request.into, state.merge.commit)]
        case Overtaken():
            return [merge_again(state)]
        case PromotionCleanedUp():
            return [PromotionClosed()]
        case Faulted(_, error):
            return [PromotionClosed(error) if state.end else PromotionRefused(error)]


def judge(state: Promotion) -> list[Event]:
    """A merge is of no use once one check has failed for good, so the rest are not run."""
    upcoming, failures = next_check(state), state.round.failures
    if not failures or (upcoming and upcoming[1] > 1):
        return []
    reason = f"`{failures[0].name}` failed on the merged tree ({failures[0].summary})."
    if not state.request.settings.setup:
        reason += " If a dependency is missing there, install it here or give the track a --setup."
    return [PromotionRefused(reason)]


def judge_sweep(state: Promotion, commit: str, changed: tuple[str, ...]) -> Event:
    """A pass vouches only for a tree that the checks left as it was."""
    if not changed or (state.rounds == MAX_ROUNDS and state.request.force):
        return MergeSwept()
    if state.rounds < MAX_ROUNDS:
        return RoundRepeated(f"they changed {listed(changed)}", commit)
    return PromotionRefused(
        f"the checks changed {listed(changed)} in each of {MAX_ROUNDS} rounds, so no tree has "
        "passed as it is. Have git ignore what they generate, or add --force."
    )


def merge_again(state: Promotion) -> Event:
    if state.merges < MAX_MERGES:
        return BranchMoved()
    return PromotionRefused(
        f"{state.request.into} moved during each of {MAX_MERGES} rounds of checks. "
        "Try again when it is quiet."
    )


# What ought to be happening for a promotion: merge, a round of checks, land, close.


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


class CleanUpPromotion(Effect, frozen=True):
    """Remove the checkout, and stop these tracks."""

    rivals: tuple[str, ...]


def pending(state: Promotion | None) -> list[Effect]:
    if state is None or state.closed:
        return []
    request, key = state.request, f"promotion-{state.step_id}"
    if state.end:
        return [
            CleanUpPromotion(
                f"{key}-close", request.rivals if isinstance(state.end, Promoted) else ()
            )
        ]
    if state.merge is None:
        return [Merge(f"{key}-merge", state.work, request.into)]
    if state.merge.commit != state.merge.onto and (upcoming := next_check(state)):
        return [run_check(state, state.merge, *upcoming, key)]
    if state.round.results and state.round.tree_after is None:
        return [Sweep(f"{key}-sweep", state.merge)]
    return [Land(f"{key}-land", request.into, state.merge)]


def next_check(state: Promotion) -> tuple[Check, int] | None:
    checks = state.round
    return checks.next_of(checks.due_checks(final=True), checks.settings.check_retries)


def run_check(state: Promotion, merge: MergeMade, check: Check, attempt: int, key: str) -> RunCheck:
    settings = state.request.settings
    spelling = check.source.agent if isinstance(check.source, JudgePrompt) else None
    return RunCheck(
        f"{key}-check-{state.checks_run + 1}",
        check,
        settings,
        merge.tree,
        first_check_key=f"{key}-check-1",
        judge=Judge(settings.agent_spelled(spelling), merge.onto),
        attempt=attempt,
        fresh_checkout=True,
        setting_up=state.round.setting_up,
    )


# What keeps a track from being promoted, as far as its own state can tell.


def obstacle(track: Track, *, force: bool = False) -> str:
    """Empty if there is none."""
    name, assignment = track.name, track.assignment
    if assignment.worktree is None or assignment.branch is None:
        return (
            f"{name} has no branch of its own: its work is in {assignment.workspace} "
            "already. Only a track that was run with --worktree can be promoted."
        )
    if assignment.worktree.base_branch is None:
        return (
            f"{name} did not start from a local branch. "
            f"Merge it where you want it: git merge {assignment.branch}"
        )
    if not track.conclusion:
        return f"{name} has not ended. Wait for it, or first: treadle stop {name} --now"
    if track.conclusion.outcome is Outcome.TAMPERED and not force:
        return (
            f"{name} ended as tampered: {track.conclusion.reason.rstrip('.')}. "
            f"Read its work with `treadle diff {name}`. To merge it all the same, add --force."
        )
    return ""


PROMOTION: Actor[Promotion | None] = Actor("promotion", Event, None, decide, evolve, pending)
