"""Treadle's answer to a claim: accepted, rejected with a correction, or held for a person.

Each round of checks has a purpose, and `RULES` says what it runs and what follows from its results.
A claim whose own round has passed goes through those of `AFTER_CLAIM` that it needs.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from treadle.actors.checks import CANNOT_START, Check, CheckResult, JudgePrompt
from treadle.actors.claims import Claim
from treadle.actors.counting import Names
from treadle.actors.inbox import ItemKind
from treadle.actors.plans import PlanItem
from treadle.actors.rounds import MAX_ROUNDS
from treadle.actors.track import delivery, evidence, giving_up, plan_rules, prompts, wording
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.event_builders import accept, ask, decide_outcome, queue_prompt
from treadle.actors.track.limits import MAX_CORRECTIONS, MAX_FAILED_REVIEWS
from treadle.actors.track.state import Checking, Saving, Track
from treadle.actors.track.values import (
    Checkpoint,
    Conclusion,
    Outcome,
    Paragraph,
    Purpose,
    Violation,
)
from treadle.engine.actor import Instant
from treadle.text.shorten import headline, listed

NOTHING_CHANGED = "nothing was changed"
LIST_LOST = "the list of tests from the start is lost, so only their totals were compared"


def decide_verdict(track: Track, done: Checking, now: Instant) -> list[e.Event]:
    if track.iteration.open and track.iteration.dropped:
        return [e.RoundVoided("a person dropped the item")]
    if reason := done.interruption:
        waits = (
            [e.WaitStarted("usage_limit", now, max(now, done.quota_reset))]
            if done.quota_reset
            else []
        )
        return [e.RoundVoided(reason), *waits]
    if done.checks != track.settings.checks or done.settings.review != track.settings.review:
        return [e.RoundVoided("a person changed them meanwhile")]
    if done.violation:
        return reject(track, done.violation)
    return RULES[done.purpose].judge(track, done)


def next_round_or_accept(track: Track, passed: Checking) -> list[e.Event]:
    """A claim goes from its own round through those of `AFTER_CLAIM`, and is then accepted."""
    claim = track.iteration.claim
    assert claim is not None
    for purpose in AFTER_CLAIM[[Purpose.CLAIM, *AFTER_CLAIM].index(passed.purpose) :]:
        if RULES[purpose].needed(track):
            return [e.RoundStarted(track.step_id + 1, purpose)]
    unchecked = "" if track.run.latest_results else "there were no checks"
    doubt = passed.unverified or unchecked or waived(track)
    return [accept(track, claim, unverified=doubt or LIST_LOST * evidence.is_uncompared(track))]


def waived(track: Track) -> str:
    """The reason, if all that a person would be asked about the tests has been allowed before."""
    if (waiver := track.work.waiver) is None:
        return ""
    names = tests_needing_approval(track)
    return waiver.reason if names and set(names.names) <= set(waiver.names) else ""


def tests_needing_approval(track: Track) -> Names:
    changes, fork = evidence.changes_to_tests(track), track.assignment.fork
    return changes.red if track.settings.review and not (fork and fork.waived) else changes.all


# Which claims need each round.


def is_complete(track: Track) -> bool:
    return track.iteration.claim is Claim.COMPLETE


def touches_tests(track: Track) -> bool:
    edited = track.iteration.findings.edited_tests
    return bool(edited or evidence.differences(track, since_start=False).gone)


def needs_guard(track: Track) -> bool:
    if not track.run.latest_results:
        return False
    return is_complete(track) or (touches_tests(track) and has_merged_base(track))


def needs_recent_guard(track: Track) -> bool:
    """It covers the tests that earlier iterations added, which the track's start did not have."""
    baseline = track.run.baseline
    if not track.run.latest_results or baseline is None or has_merged_base(track):
        return False
    if is_complete(track):
        return (
            bool(track.iteration.findings.edited_tests) and baseline.tree != track.work.start_tree
        )
    return touches_tests(track)


def has_merged_base(track: Track) -> bool:
    """Then the last accepted tree may lack changes to tests that are not the agent's."""
    return track.work.diff_base != track.work.start_tree


def needs_old_code(track: Track) -> bool:
    return is_complete(track) and bool(track.run.latest_results) and not waived(track)


def needs_review(track: Track) -> bool:
    return track.settings.review and bool(
        is_complete(track) or items_done(track) or touches_tests(track)
    )


def items_done(track: Track) -> list[PlanItem]:
    """Those that this iteration has ticked."""
    if track.item:
        return [*track.item.brief.plan.items]
    plan, before, after = track.plan, track.accepted_progress, track.work.progress
    return plan_rules.newly_done(plan, before, after) if plan and before and after else []


# What each round runs.


def usual_checks(track: Track, checking: Checking) -> list[Check]:
    return checking.due_checks(final=track.iteration.claim is Claim.COMPLETE)


def no_checks(track: Track, checking: Checking) -> list[Check]:
    return []


def recovery_checks(track: Track, checking: Checking) -> list[Check]:
    return checking.checks_with_role("recovery")


def checks_that_ran(track: Track, checking: Checking) -> list[Check]:
    ran = {result.name for result in track.run.latest_results}
    checks = without_judges(
        checking.checks_with_role("regular") + checking.checks_with_role("final")
    )
    return [check for check in checks if check.name in ran]


def checks_on_old_tests(track: Track, checking: Checking) -> list[Check]:
    if not checking.changed_files:
        return []
    unaffected = checking.changed_files.unaffected
    return [check for check in checks_that_ran(track, checking) if check.command not in unaffected]


def checks_on_old_code(track: Track, checking: Checking) -> list[Check]:
    """An uncounted check that failed at the start has shown all that it can."""
    commands = checking.new_tests.commands if checking.new_tests else ()
    counted = {result.name for result in track.run.latest_results if result.tests}
    return [
        check
        for check in checks_that_ran(track, checking)
        if check.name in counted
        or (check.command in commands and not evidence.failed_at_start(track, check.name))
        if commands
    ]


def review_check(track: Track, checking: Checking) -> list[Check]:
    brief = prompts.review(track, items_done(track))
    return [Check("review", JudgePrompt("review", brief, checking.settings.reviewer))]


def without_judges(checks: Iterable[Check]) -> list[Check]:
    """A judge reads the work, and would say the same of it anywhere."""
    return [check for check in checks if not check.is_judge]


# What follows from each round.


def record_baseline(track: Track, done: Checking) -> list[e.Event]:
    return [e.BaselineRecorded(track.work.tree)]


def propose_approach(track: Track, done: Checking) -> list[e.Event]:
    if not (draft := track.run.draft):
        return [e.RoundVoided("a person no longer asks for an approach")]
    summary = f"The agent proposes: {headline(draft)}"
    return [e.DraftChecked(), ask(track, ItemKind.APPROACH, summary, draft)]


def offer_diagnostics(track: Track, done: Checking) -> list[e.Event]:
    return [e.RecoveryOffered(), queue_prompt(track, "correction", *prompts.recovery(track, done))]


def judge_claim(track: Track, done: Checking) -> list[e.Event]:
    claim = track.iteration.claim
    assert claim is not None
    if done.setting_up:
        name = wording.check_names(done.failures)
        reason = f"the set-up {name} failed in a fresh checkout of the work"
        return reject(track, Violation("checks", reason), prompts.FRESH, *done.failures)
    if failures := blocking_failures(track, done.results):
        by_exit_code = (one for one in failures if not one.summary.startswith("exit 0,"))
        lacked_files = done.undelivered and done.fresh_checkout
        if lacked_files and any(one.name in command_check_names(done) for one in by_exit_code):
            return [e.RoundStarted(track.step_id + 1, Purpose.WORKSPACE_RECHECK)]
        return reject_failures(track, failures, fresh=done.fresh_checkout)
    if claim is Claim.COMPLETE and not done.unverified and not track.work.changed:
        return [accept(track, claim, unverified=NOTHING_CHANGED)]
    if claim is Claim.NEXT or not done.results:
        return next_round_or_accept(track, done)
    if done.unverified:
        return [accept(track, claim, unverified=done.unverified)]
    if done.tree_changed(track.work.tree) and track.iteration.tries.rounds < MAX_ROUNDS:
        return [e.RoundVoided("files changed while they ran")]
    if done.tree_changed(track.work.tree):
        files = listed(done.changed_meanwhile) or "files"
        why = f"{files} changed while the checks ran. Have git ignore what a check generates"
        return [accept(track, claim, unverified=why)]
    return next_round_or_accept(track, done)


def command_check_names(done: Checking) -> set[str]:
    return {check.name for check in without_judges(done.checks)}


def reject_failures(track: Track, failures: list[CheckResult], *, fresh: bool) -> list[e.Event]:
    broken = evidence.differences(track, since_start=False).broken
    if is_complete(track):
        reason = f"{wording.check_names(failures)} failed"
    elif broken:
        reason = f"tests that passed before this iteration now fail: {wording.named(broken)}"
    elif all(evidence.fails_worse(failure) for failure in failures):
        reason = f"{wording.check_names(failures)} no longer runs any test"
    else:
        reason = f"{wording.check_names(failures)} passed before this iteration and now failed"
    where = [prompts.FRESH] if fresh else []
    return reject(
        track, Violation("checks", reason), *prompts.name_changed_tests(track), *failures, *where
    )


def judge_workspace_recheck(track: Track, done: Checking) -> list[e.Event]:
    """Checks failed in a fresh checkout. Is that for want of the files that it lacks?

    In a person's own checkout those files stay where they are, so the agent is told only once.
    """
    failures = [result for result in track.run.latest_results if not result.passed]
    if done.failures:
        return reject_failures(track, done.failures, fresh=False)
    reason = delivery.rests_on_undelivered(done.undelivered, failures)
    if not track.commits_work and "undelivered" in track.iteration.tries.violated_rules:
        return [accept(track, Claim.COMPLETE, unverified=reason)]
    return reject(track, Violation("undelivered", reason), prompts.WITHOUT_UNDELIVERED, *failures)


def blocking_failures(track: Track, results: tuple[CheckResult, ...]) -> list[CheckResult]:
    """COMPLETE needs every check to pass. NEXT only must not break one, or a test in one."""
    failures = [result for result in results if not result.passed]
    if track.iteration.claim is Claim.COMPLETE:
        return failures
    assert track.run.baseline is not None
    passed_before = {result.name for result in track.run.baseline.results if result.passed}
    return [one for one in failures if one.name in passed_before or evidence.fails_worse(one)]


def judge_guard(track: Track, done: Checking) -> list[e.Event]:
    """The checks passed. Did every test run, and do they pass as they were written?

    The agent is told once. Then a review settles changes to passing tests, and a person the rest.
    """
    if done.purpose is Purpose.GUARD and needs_recent_guard(track):
        return next_round_or_accept(track, done)  # One verdict serves both.
    changes, findings = evidence.changes_to_tests(track), track.iteration.findings
    files, tries = findings.changed_files, track.iteration.tries
    held = tests_needing_approval(track) and not waived(track)
    gone = evidence.differences(track, since_start=False).gone
    unexplained = gone and not (findings.edited_tests or files)
    may_tell = "guard" not in tries.violated_rules and tries.corrections < MAX_CORRECTIONS
    if not (held or (unexplained and may_tell)):
        return next_round_or_accept(track, done)
    reasons = []
    if changes.not_run:
        reasons.append(f"tests that ran before no longer run: {wording.named(changes.not_run)}")
    reruns = findings.with_old_tests + findings.with_accepted_tests
    failures = list({one.name: one for one in reruns if not one.passed}.values())
    if files and changes.fail_as_written:
        checks = wording.check_names(failures or [*done.results])
        reasons.append(f"the pass of {checks} depends on changes to {listed(files.paths)}")
    reason = ", and ".join(reasons)
    if may_tell:
        as_written: list[Paragraph] = [prompts.GUARD, *failures] if failures else []
        return reject(
            track, Violation("guard", reason), *prompts.name_changed_tests(track), *as_written
        )
    return hold(track, ItemKind.GUARD, reason)


def judge_review(track: Track, done: Checking) -> list[e.Event]:
    [review], tries = done.results, track.iteration.tries
    if review.passed:
        return next_round_or_accept(track, done)
    if review.verdict is None:
        return hold(track, ItemKind.FAILED_REVIEW, f"the review came to nothing ({review.summary})")
    if tries.failed_reviews < MAX_FAILED_REVIEWS and tries.corrections < MAX_CORRECTIONS:
        return reject(track, Violation("review", "a review failed it"), review)
    reason, item = "the reviewer still fails the work", giving_up.failing_item(track)
    if escalation := giving_up.escalate(track, reason):
        return escalation
    if item and plan_rules.has_other_work(track, item):
        return [giving_up.set_aside(track, item, reason)]
    return hold(track, ItemKind.FAILED_REVIEW, reason)


def hold(track: Track, kind: ItemKind, reason: str) -> list[e.Event]:
    """A person reads the tests, the agent's reason, the reviewer's and the hunks, in that order."""
    changes, findings = evidence.changes_to_tests(track), track.iteration.findings
    failing, not_run = changes.fail_as_written, changes.not_run
    parts = {
        "These do not pass as they were written": failing and prompts.one_a_line(failing, 10),
        "These no longer run": not_run and prompts.one_a_line(not_run, 10),
        "The agent says": track.iteration.explanation,
        "The reviewer says": findings.review and findings.review.output,
        wording.CHANGES_TITLE: findings.changed_files and findings.changed_files.diff,
    }
    shown = prompts.sections(parts)
    return [e.ClaimHeld(reason), ask(track, kind, f"{reason[0].upper()}{reason[1:]}.", shown)]


class RoundRules(NamedTuple):
    checks: Callable[[Track, Checking], Iterable[Check]]
    judge: Callable[[Track, Checking], list[e.Event]]
    needed: Callable[[Track], bool] = lambda track: True
    """For a round of `AFTER_CLAIM`."""


RULES = {
    Purpose.BASELINE: RoundRules(usual_checks, record_baseline),
    Purpose.DRAFT: RoundRules(no_checks, propose_approach),
    Purpose.RECOVERY: RoundRules(recovery_checks, offer_diagnostics),
    Purpose.CLAIM: RoundRules(usual_checks, judge_claim),
    Purpose.WORKSPACE_RECHECK: RoundRules(checks_that_ran, judge_workspace_recheck),
    Purpose.GUARD: RoundRules(checks_on_old_tests, judge_guard, needs_guard),
    Purpose.RECENT_GUARD: RoundRules(checks_on_old_tests, judge_guard, needs_recent_guard),
    Purpose.OLD_CODE: RoundRules(checks_on_old_code, next_round_or_accept, needs_old_code),
    Purpose.REVIEW: RoundRules(review_check, judge_review, needs_review),
}

AFTER_CLAIM = [Purpose.GUARD, Purpose.RECENT_GUARD, Purpose.OLD_CODE, Purpose.REVIEW]


# Rejecting a claim, and what follows an accepted one.


def reject(track: Track, violation: Violation, *details: Paragraph) -> list[e.Event]:
    """The correction is queued even when none remain, for a person who resumes the track."""
    events = reject_with_correction(track, violation, *details)
    if track.iteration.tries.corrections < MAX_CORRECTIONS or not track.counts_corrections(
        violation
    ):
        return events
    reason = f"after {MAX_CORRECTIONS} corrections, {violation.reason}"
    if violation.rule == "protect":
        return [*events, decide_outcome(Outcome.TAMPERED, reason)]
    if violation.rule == "git":  # Setting edits aside would not put git right.
        return [*events, decide_outcome(Outcome.STUCK, reason)]
    # After a claim, `proceed` gives up, once the rejection is among what has been tried.
    return events if track.iteration.claim else [*events, *giving_up.stuck(track, reason)]


def reject_with_correction(
    track: Track, violation: Violation, *details: Paragraph
) -> list[e.Event]:
    return [
        e.ClaimRejected(track.iteration.claim, track.work.tree, violation),
        queue_prompt(track, "correction", *prompts.correction(track, violation, details)),
    ]


def lose_worktree(track: Track) -> list[e.Event]:
    """A claim must not outlive the work that it speaks of, or a remade worktree might pass it."""
    lost = Violation("lost", "the worktree was deleted, with this iteration's edits")
    reason = f"its worktree was deleted. `resume` remakes it from {track.assignment.branch}"
    return [
        *(reject_with_correction(track, lost) if track.iteration.claim else []),
        decide_outcome(Outcome.STUCK, reason),
    ]


def record_save(track: Track, saved: m.WorkSaved) -> list[e.Event]:
    pushed = accept_pushed(track, saved.checkpoint) if saved.checkpoint else []
    kept = e.SaveRecorded(saved.ref, saved.commit, saved.diff_lines)
    return [*pushed, kept, *conclude(track, exact=saved.exact)]


def accept_pushed(track: Track, checkpoint: Checkpoint) -> list[e.Event]:
    """Accept before pushing the branch, so that it never has an iteration that may be redone."""
    saving = track.phase
    assert isinstance(saving, Saving)
    assert saving.claim
    accepted = e.ClaimAccepted(saving.claim, saving.tree, saving.unverified)
    branch = [e.RemoteTaskRequested("push_branch")] if track.assignment.pushes == "branch" else []
    return [e.CheckpointPushed(checkpoint), accepted, *branch]


def conclude(track: Track, *, exact: bool) -> list[e.Event]:
    """End the track after a COMPLETE, unless a prompt or a merge waits for another iteration."""
    saving = track.phase
    assert isinstance(saving, Saving)
    if saving.claim is None:
        return ask_if_checks_cannot_start(track)
    if saving.claim is not Claim.COMPLETE or (track.has_requests and not track.run.halt):
        return []
    unverified = saving.unverified or (
        "" if exact else "somebody committed after the checks had run"
    )
    demonstrated = not unverified and evidence.evidence_of(track).demonstrates
    reason = unverified or "every check passed"
    return [e.OutcomeDecided(Conclusion(Outcome.COMPLETE, reason, not unverified, demonstrated))]


def ask_if_checks_cannot_start(track: Track) -> list[e.Event]:
    """Before the first turn, since a new worktree lacks all that git ignores."""
    lacking = [result for result in track.run.latest_results if result.summary in CANNOT_START]
    is_new = track.assignment.worktree and not (track.session.number or track.item)
    if not lacking or not is_new or track.run.halt:
        return []
    summary = (
        f"{wording.check_names(lacking)} cannot start in the worktree ({lacking[0].summary}). "
        f"To supply what it needs: treadle resume {track.name} --setup CMD --copy GLOB"
    )
    return [ask(track, ItemKind.CHECK, summary, "\n".join(one.output for one in lacking))]
