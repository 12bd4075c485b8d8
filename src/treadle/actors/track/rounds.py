"""The course of a round: look at the tree, run checks one by one, and see what they left.

The guard's round has the same three steps. It opens by putting the files that judge the work back
as they were, and closes by restoring the agent's.
"""

from collections.abc import Iterable

from treadle.actors.checks import Check, CheckResult, Query
from treadle.actors.claims import Claim
from treadle.actors.track import contract, moving, verdicts
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.bounds import MAX_ROUNDS
from treadle.actors.track.state import Checking, Track
from treadle.actors.track.values import Breach, Halt, Purpose
from treadle.text.excerpts import listed


def next_check(track: Track, checking: Checking) -> tuple[Check, int] | None:
    """The check that is to run now, and which attempt that is."""
    if checking.cut or checking.breach:
        return None
    results = {result.name: result for result in checking.results}
    retries = 0 if checking.purpose is Purpose.RECOVERY else checking.settings.check_retries
    for check in due(track, checking):
        result = results.get(check.name)
        if result is None:
            return check, 1
        if not result.passed and result.attempt <= retries:
            return check, result.attempt + 1
    return None


def due(track: Track, checking: Checking) -> Iterable[Check]:
    def having(role: str) -> list[Check]:
        return [check for check in checking.checks if check.role == role]

    match checking.purpose:
        case Purpose.RECOVERY:
            return having("recovery")
        case Purpose.GUARD if checking.suspects:
            spared = checking.suspects.unaffected
            checks = having("regular") + having("final")
            runnable = (check for check in checks if not isinstance(check.source, Query))
            return [check for check in runnable if check.command not in spared]
        case Purpose.GUARD | Purpose.DRAFT:
            return []
    regular = having("regular")
    passed = {result.name for result in checking.results if result.passed}
    finishing = track.claim is Claim.COMPLETE and all(check.name in passed for check in regular)
    return regular + having("final") if finishing else regular


def is_over(track: Track, checking: Checking) -> bool:
    """A round in which nothing ran has nothing to clear up."""
    busy = checking.results or checking.cut or checking.suspects or next_check(track, checking)
    return checking.tree_after is not None or (checking.opened and not busy)


def record(track: Track, result: m.Result) -> list[e.Event]:
    match result:
        case m.Snapshot():
            return [inspect(track, result)]
        case m.Swapped(suspects=suspects):
            return [e.SuspectsSwapped(suspects)]
        case m.Checked(result=check, cut=True, reset=reset) if excuses(track, check):
            return [e.CheckCut(check.name, check.seconds, check.tokens, reset, check.cost)]
        case m.Checked(result=check):
            return [e.CheckFinished(check)]
        case m.Swept(tree=tree, litter=litter, saved=saved):
            return [e.RoundFinished(tree, litter, saved)]
        case m.Kept(_, ref, commit, diff_lines, checkpoint):
            pushed = moving.accept_pushed(track, checkpoint) if checkpoint else []
            return [*pushed, e.WorkKept(ref, commit, diff_lines), *verdicts.conclude(track)]
    raise TypeError(result)


def inspect(track: Track, seen: m.Snapshot) -> e.TreeRecorded:
    """Find what is wrong before any check has run."""
    plan, baseline, claim = None if track.errand else track.plan, track.baseline, track.claim
    standing, breach = track.agreed_standing, None
    if plan and standing and seen.reading:
        before, standing = standing, contract.standing_after(plan, standing, seen.reading)
        if claim and baseline:
            claim = contract.meant(claim, plan, before, standing)
            edited = seen.tree != baseline.tree
            wrong = next(contract.breaches(claim, plan, before, seen.reading, edited=edited), None)
            breach = Breach("plan", wrong) if wrong else None
    if claim and seen.protected:
        breach = Breach("protect", f"protected files were changed: {listed(seen.protected)}")
    if track.draft and baseline and seen.tree != baseline.tree:
        breach = Breach("draft", "files were changed before the approach was approved")
    return e.TreeRecorded(seen.tree, claim, standing, breach)


def excuses(track: Track, check: CheckResult) -> bool:
    """A check that was cut short says nothing of the work, unless that happens every time."""
    ours = track.halt is Halt.STOP_NOW or check.seconds >= track.seconds_left
    return ours or track.tries.rounds < MAX_ROUNDS
