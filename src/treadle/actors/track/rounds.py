"""The course of a track's round: look at the tree, run checks one by one, and see what they left.

Between the first two steps, a COMPLETE finds out whether the checks need a fresh checkout. The
guard's round opens by putting the files that judge the work back as they were, and closes by
restoring the agent's.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from treadle.actors.checks import Check, CheckResult, Query
from treadle.actors.claims import Claim
from treadle.actors.rounds import MAX_ROUNDS
from treadle.actors.track import contract, delivery, verdicts, workspace_move
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.state import Checking, Track
from treadle.actors.track.values import Breach, Halt, Purpose
from treadle.text.excerpts import listed


def next_check(track: Track, checking: Checking) -> tuple[Check, int] | None:
    if checking.breach:
        return None
    retries = 0 if checking.purpose is Purpose.RECOVERY else checking.settings.check_retries
    return checking.next_of(due(track, checking), retries)


def due(track: Track, checking: Checking) -> Iterable[Check]:
    match checking.purpose:
        case Purpose.RECOVERY:
            return checking.having("recovery")
        case Purpose.GUARD if checking.suspects:
            spared = checking.suspects.unaffected
            checks = runnable(checking.having("regular") + checking.having("final"))
            return [check for check in checks if check.command not in spared]
        case Purpose.GUARD | Purpose.DRAFT:
            return []
        case Purpose.COMPARISON:
            ran = {result.name for result in track.latest}
            checks = runnable(checking.having("regular") + checking.having("final"))
            return [check for check in checks if check.name in ran]
    return checking.usual(final=track.claim is Claim.COMPLETE)


def runnable(checks: Iterable[Check]) -> list[Check]:
    """A judge reads the work, and would say the same of it anywhere."""
    return [check for check in checks if not isinstance(check.source, Query)]


def is_over(track: Track, checking: Checking) -> bool:
    """A round in which nothing ran has nothing to clear up."""
    begun = checking.results or checking.setup or checking.cut or checking.suspects
    busy = begun or checking.surveying or next_check(track, checking)
    return checking.tree_after is not None or (checking.opened and not busy)


def record(track: Track, result: m.Result) -> list[e.Event]:
    match result:
        case m.Snapshot():
            return inspect(track, result)
        case m.Surveyed(_, fresh, strays, unverified):
            return [e.WorkspaceSurveyed(fresh, strays, unverified)]
        case m.Swapped(suspects=suspects):
            return [e.SuspectsSwapped(suspects)]
        case m.Checked(result=check, cut=True, reset=reset) if excuses(track, check):
            return [e.CheckCut(check.name, check.seconds, check.tokens, reset, check.cost)]
        case m.Checked(result=check):
            return [finished(track, check)]
        case m.Swept(_, tree, claimed, saved):
            return [e.RoundFinished(tree, saved=saved, claimed=claimed)]
        case m.Kept(_, ref, commit, diff_lines, checkpoint, exact):
            pushed = workspace_move.accept_pushed(track, checkpoint) if checkpoint else []
            kept = e.WorkKept(ref, commit, diff_lines)
            return [*pushed, kept, *verdicts.conclude(track, exact=exact)]
    raise TypeError(result)


def finished(track: Track, result: CheckResult) -> e.Event:
    checking = track.phase
    assert isinstance(checking, Checking)
    if checking.setting_up:
        return e.SetupFinished(result)
    failed_before = checking.purpose is Purpose.CLAIM and (track.work, result.name) in track.failed
    return e.CheckFinished(replace(result, failed_before=failed_before and result.passed))


def inspect(track: Track, seen: m.Snapshot) -> list[e.Event]:
    """Find what is wrong before any check has run."""
    plan, baseline, claim = (
        None if track.repair_evidence else track.plan,
        track.baseline,
        track.claim,
    )
    progress, breach = track.accepted_progress, None
    if plan and progress and seen.reading and not track.edits_left:
        before, progress = progress, contract.progress_after(plan, progress, seen.reading)
        if claim and baseline:
            claim = contract.meant(claim, plan, before, progress)
            edited = seen.tree != baseline.tree
            wrong = next(contract.breaches(claim, plan, before, seen.reading, edited=edited), None)
            breach = Breach("plan", wrong) if wrong else None
    breach = (claim and delivery.breach(track, claim, seen)) or breach
    if claim and seen.protected:
        breach = Breach("protect", f"protected files were changed: {listed(seen.protected)}")
    if track.draft and baseline and seen.tree != baseline.tree:
        breach = Breach("draft", "files were changed before the approach was approved")
    checks = [check for check in track.settings.checks if check.role != "recovery"]
    recorded = e.TreeRecorded(
        seen.tree,
        claim,
        progress,
        breach,
        head=seen.head,
        base=seen.base,
        work=delivery.work_in(track, seen),
        unverified=seen.submodules.reason if seen.submodules else "",
        surveying=claim is Claim.COMPLETE and not breach and bool(runnable(checks)),
    )
    return [recorded, *delivery.report_withheld(track, seen.withheld, breach)]


def excuses(track: Track, check: CheckResult) -> bool:
    """A check that was cut short says nothing of the work, unless that happens every time."""
    ours = track.halt is Halt.STOP_NOW or check.seconds >= track.seconds_left
    return ours or track.tries.rounds < MAX_ROUNDS
