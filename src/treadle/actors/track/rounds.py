"""The course of a track's round: look at the tree, run checks one by one, and see what they left.

Between the first two steps, a COMPLETE finds out whether the checks need a fresh checkout. The
guard's round opens by putting the tests and their configuration back as they were, and closes by
restoring the agent's.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from treadle.actors.checks import Check, CheckResult
from treadle.actors.claims import Claim
from treadle.actors.rounds import MAX_ROUNDS
from treadle.actors.track import delivery, evidence, plan_rules, verdicts
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.state import Checking, Track
from treadle.actors.track.values import Halt, Purpose, Violation
from treadle.engine.actor import EffectResult
from treadle.text.shorten import listed

ONLY_PLAN = "only the plan changed"

NOT_RETRIED = (Purpose.RECOVERY, Purpose.OLD_CODE, Purpose.REVIEW)
"""In these rounds a failure is an answer."""


def next_check(track: Track, checking: Checking) -> tuple[Check, int] | None:
    if checking.violation:
        return None
    retries = 0 if checking.purpose in NOT_RETRIED else checking.settings.check_retries
    return checking.next_of(checks_for_round(track, checking), retries)


def checks_for_round(track: Track, checking: Checking) -> Iterable[Check]:
    return verdicts.RULES[checking.purpose].checks(track, checking)


def known_result(track: Track, checking: Checking, check: Check) -> CheckResult | None:
    """What this check said of this very tree elsewhere. A judge read other work there."""
    known, purpose = track.work.known, checking.purpose
    if not known or known.tree != track.work.tree or checking.setting_up:
        return None
    is_first_try = evidence.result_of(check.name, checking.results) is None
    fits = purpose is Purpose.BASELINE or (purpose is Purpose.CLAIM and check.command)
    return known.result_of(check) if fits and is_first_try else None


def is_over(track: Track, checking: Checking) -> bool:
    """A round in which nothing ran has nothing to clear up."""
    prepared = checking.setup or checking.changed_files or checking.new_tests
    begun = prepared or checking.results or checking.interrupted
    busy = begun or checking.finding_undelivered or next_check(track, checking)
    return checking.tree_after is not None or (checking.tree_ready and not busy)


def record(track: Track, result: EffectResult) -> list[e.Event]:
    match result:
        case m.Snapshot():
            return record_snapshot(track, result)
        case m.UndeliveredFound(_, fresh, undelivered, unverified, pristine):
            return [e.UndeliveredRecorded(fresh, undelivered, unverified, pristine)]
        case m.TestsSwapped(changed_files=changed_files):
            return [e.OldTestsSwappedIn(changed_files)]
        case m.OldCodeReady(tests=tests):
            return [e.OldCodeCheckedOut(tests)]
        case m.Checked(result=check, interrupted=True, quota_reset=reset) if voids_round(
            track, check
        ):
            return [e.CheckInterrupted(check.name, check.seconds, check.tokens, reset, check.cost)]
        case m.Checked(result=check):
            return [record_result(track, check)]
        case m.AfterChecks(_, tree, without_artifacts, saved, changed, lines):
            return [e.RoundFinished(tree, (), saved, without_artifacts, changed, lines)]
    raise TypeError(result)


def record_result(track: Track, result: CheckResult) -> e.Event:
    checking = track.phase
    assert isinstance(checking, Checking)
    if checking.setting_up:
        return e.SetupFinished(result)
    if checking.purpose is Purpose.REVIEW:  # A reviewer that gave no verdict is asked once more.
        silent = not result.passed and result.verdict is None
        return e.CheckFinished(replace(result, retry=silent and result.attempt == 1))
    result = evidence.apply_test_outcomes(track, checking, result)
    # A hook that formats the files fails once, and then passes on what it made.
    hooks = [check.name for check in track.settings.checks if check.source.kind == "hook"]
    failed_before = (
        checking.purpose is Purpose.CLAIM
        and (track.work.content_id, result.name) in track.run.recent_failures
        and result.name not in hooks
    )
    return e.CheckFinished(replace(result, failed_before=failed_before and result.passed))


def record_snapshot(track: Track, seen: m.Snapshot) -> list[e.Event]:
    """Find what is wrong before any check has run."""
    plan, baseline, claim = (
        None if track.run.repairing else track.plan,
        track.run.baseline,
        track.iteration.claim,
    )
    progress, violation = track.accepted_progress, None
    if plan and progress and seen.plan and not track.run.baseline_stale:
        reading = plan_rules.without_false_ticks(track, seen.plan)
        before, progress = progress, plan_rules.progress_after(plan, progress, reading)
        if claim and baseline:
            iteration = track.iteration
            excused = bool(iteration.user_messages or iteration.plan_edits or track.current_merge)
            claim = plan_rules.effective_claim(claim, plan, before, progress, excused=excused)
            edited = seen.tree != baseline.tree
            found = plan_rules.violations(
                claim, plan, before, reading, edited=edited, excused=excused
            )
            wrong = next(found, None)
            violation = Violation("plan", wrong) if wrong else None
    violation = (claim and delivery.violation(track, claim, seen)) or violation
    if claim and seen.protected:
        violation = Violation("protect", f"protected files were changed: {listed(seen.protected)}")
    if track.run.draft and baseline and seen.tree != baseline.tree:
        violation = Violation("draft", "files were changed before the approach was approved")
    checks = [check for check in track.settings.checks if check.role != "recovery"]
    unverified = seen.submodules.reason if seen.submodules else ONLY_PLAN * seen.only_plan
    recorded = e.TreeRecorded(
        seen.tree,
        claim,
        progress,
        violation,
        head=seen.head,
        merged_start_tree=seen.merged_start_tree,
        content_id=delivery.work_identity(track, seen),
        unverified=unverified or track.parallel.doubt,
        finding_undelivered=(claim is Claim.COMPLETE or bool(claim and track.item))
        and not violation
        and bool(verdicts.without_judges(checks)),
        edited_tests=seen.edited_tests,
        only_notes=seen.only_notes,
        lines=seen.lines,
    )
    return [recorded, *delivery.report_withheld(track, seen.withheld, violation)]


def voids_round(track: Track, check: CheckResult) -> bool:
    """A check that was cut short says nothing of the work, unless that happens every time."""
    ours = track.run.halt is Halt.STOP_NOW or check.seconds >= track.seconds_left
    return ours or track.iteration.tries.rounds < MAX_ROUNDS
