"""A round of checks, and the verdict that it gives on a claim."""

from treadle.actors.claims import Claim
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track import prompts
from treadle.actors.track.bounds import MAX_CORRECTIONS, MAX_ROUNDS
from treadle.actors.track.settings import Check
from treadle.actors.track.state import Checking, Keeping, Track
from treadle.actors.track.steps import finish, queue
from treadle.actors.track.values import CheckResult, Halt, Outcome


def next_check(track: Track, checking: Checking) -> tuple[Check, int] | None:
    """The check that is to run now, and which attempt that is."""
    if checking.cut:
        return None
    results = {result.name: result for result in checking.results}
    for check in checking.checks:
        result = results.get(check.name)
        if result is None:
            return check, 1
        if not result.passed and result.attempt <= checking.retries:
            return check, result.attempt + 1
    return None


def is_over(checking: Checking) -> bool:
    nothing_to_run = checking.tree is not None and not checking.checks
    return nothing_to_run or checking.tree_after is not None


def record(track: Track, result: m.Result) -> list[e.Event]:
    match result:
        case m.Snapshot(tree=tree):
            return [e.TreeRecorded(tree)]
        case m.Checked(result=check, cut=True) if excuses(track, check):
            return [e.CheckCut(check.name, check.seconds)]
        case m.Checked(result=check):
            return [e.CheckFinished(check)]
        case m.Swept(tree=tree, litter=litter):
            return [e.RoundFinished(tree, litter)]
        case m.Kept(ref=ref, commit=commit):
            return [e.WorkKept(ref, commit), *conclude(track)]
    raise TypeError(result)


def excuses(track: Track, check: CheckResult) -> bool:
    """A check that was cut short says nothing of the work, unless that happens every time."""
    ours = track.halt is Halt.STOP_NOW or check.seconds >= track.seconds_left
    return ours or track.tries.rounds < MAX_ROUNDS


def judge(track: Track, checking: Checking) -> list[e.Event]:
    """Accept the claim, or tell the agent what is still wrong while corrections remain."""
    claim, tree = track.claim, checking.tree
    assert tree is not None
    if checking.cut:
        return [e.RoundVoided("a check was cut short")]
    if checking.checks != track.settings.checks:
        return [e.RoundVoided("the checks were changed")]
    if claim is None:
        return [e.BaselineRecorded(tree)]
    if failures := blocking(track, checking.results):
        names = ", ".join(f"`{failure.name}`" for failure in failures)
        verb = (
            "failed" if claim is Claim.COMPLETE else "passed before this iteration and now failed"
        )
        return reject(track, tree, f"{names} {verb}", prompts.failures(failures))
    if not checking.results:
        return [e.ClaimAccepted(claim, tree, unverified="there were no checks")]
    if checking.tree_after == tree:
        return [e.ClaimAccepted(claim, tree)]
    moved = "tracked files changed while the checks ran"
    if claim is Claim.COMPLETE and track.tries.rounds < MAX_ROUNDS:
        return [e.RoundVoided(moved)]
    return [e.ClaimAccepted(claim, tree, unverified=moved)]


def blocking(track: Track, results: tuple[CheckResult, ...]) -> list[CheckResult]:
    """COMPLETE needs every check to pass. NEXT only must not break one."""
    failures = [result for result in results if not result.passed]
    if track.claim is Claim.COMPLETE:
        return failures
    assert track.baseline is not None
    passed_before = {result.name for result in track.baseline.results if result.passed}
    return [failure for failure in failures if failure.name in passed_before]


def reject(track: Track, tree: str, reason: str, evidence: str) -> list[e.Event]:
    """The correction is queued even when none remain, for a person who resumes the track."""
    assert track.claim is not None
    events: list[e.Event] = [
        e.ClaimRejected(track.claim, tree, reason),
        queue(track, "correction", prompts.correction(track, reason, evidence)),
    ]
    if track.settings.loop == "ralph" and track.tries.corrections >= MAX_CORRECTIONS:
        events.append(finish(Outcome.STUCK, f"after {MAX_CORRECTIONS} corrections, {reason}"))
    return events


def conclude(track: Track) -> list[e.Event]:
    kept = track.phase
    assert isinstance(kept, Keeping)
    if kept.claim is not Claim.COMPLETE:
        return []
    reason = kept.unverified or "every check passed"
    return [finish(Outcome.COMPLETE, reason, verified=not kept.unverified)]
