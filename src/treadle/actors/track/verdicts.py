"""Treadle's answer to a claim: accepted, rejected with a correction, or held for a person.

Each round of checks has a purpose, and `RULES` says what it runs and what follows from its results.
A COMPLETE whose own round has passed goes through `AFTER_CLAIM` too, before it is accepted.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from treadle.actors.checks import Check, CheckResult, Query
from treadle.actors.claims import Claim
from treadle.actors.inbox import ItemKind
from treadle.actors.rounds import MAX_ROUNDS
from treadle.actors.track import delivery, prompts
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.bounds import MAX_CORRECTIONS
from treadle.actors.track.state import Checking, Saving, Track
from treadle.actors.track.steps import accept, ask, finish, queue, stuck
from treadle.actors.track.values import Breach, Checkpoint, Outcome, Paragraph, Purpose
from treadle.engine.actor import Instant
from treadle.text.excerpts import headline, listed

NOTHING_CHANGED = "nothing was changed"
CANNOT_START = ("exit 126", "exit 127")  # As the shell says of a program that it cannot run.


def decide_verdict(track: Track, done: Checking, now: Instant) -> list[e.Event]:
    if reason := done.interruption:
        waits = [e.WaitStarted("usage_limit", now, max(now, done.reset))] if done.reset else []
        return [e.RoundVoided(reason), *waits]
    if done.checks != track.settings.checks:
        return [e.RoundVoided("a person changed them meanwhile")]
    if done.breach:
        return reject(track, done.breach)
    return RULES[done.purpose].judge(track, done)


def next_round_or_accept(track: Track, passed: Checking) -> list[e.Event]:
    """A COMPLETE goes from its own round through each of `AFTER_CLAIM`, and is then accepted."""
    later = AFTER_CLAIM[[Purpose.CLAIM, *AFTER_CLAIM].index(passed.purpose) :]
    return [e.RoundStarted(track.serial + 1, later[0]) if later else accept(track, Claim.COMPLETE)]


# What each round runs.


def usual_checks(track: Track, checking: Checking) -> list[Check]:
    return checking.usual(final=track.iteration.claim is Claim.COMPLETE)


def no_checks(track: Track, checking: Checking) -> list[Check]:
    return []


def recovery_checks(track: Track, checking: Checking) -> list[Check]:
    return checking.having("recovery")


def checks_that_ran(track: Track, checking: Checking) -> list[Check]:
    ran = {result.name for result in track.run.latest}
    checks = without_judges(checking.having("regular") + checking.having("final"))
    return [check for check in checks if check.name in ran]


def checks_on_old_tests(track: Track, checking: Checking) -> list[Check]:
    if not checking.suspects:
        return []
    checks = without_judges(checking.having("regular") + checking.having("final"))
    return [check for check in checks if check.command not in checking.suspects.unaffected]


def without_judges(checks: Iterable[Check]) -> list[Check]:
    """A judge reads the work, and would say the same of it anywhere."""
    return [check for check in checks if not isinstance(check.source, Query)]


# What follows from each round.


def record_baseline(track: Track, done: Checking) -> list[e.Event]:
    return [e.BaselineRecorded(track.work.tree)]


def propose_approach(track: Track, done: Checking) -> list[e.Event]:
    if not (draft := track.run.draft):
        return [e.RoundVoided("a person no longer asks for an approach")]
    summary = f"The agent proposes: {headline(draft)}"
    return [e.DraftChecked(), ask(track, ItemKind.PLAN, summary, draft)]


def offer_diagnostics(track: Track, done: Checking) -> list[e.Event]:
    return [e.RecoveryOffered(), queue(track, "correction", *prompts.recovery(track, done))]


def judge_claim(track: Track, done: Checking) -> list[e.Event]:
    claim = track.iteration.claim
    assert claim is not None
    if done.setting_up:
        reason = f"the set-up {names(done.failures)} failed in a fresh checkout of the work"
        return reject(track, Breach("checks", reason), prompts.FRESH, *done.failures)
    if failures := blocking_failures(track, done.results):
        if done.strays and any(one.name in commands(done) for one in failures):
            return [e.RoundStarted(track.serial + 1, Purpose.COMPARISON)]
        return reject_failures(track, failures, fresh=done.fresh)
    if claim is Claim.COMPLETE and not done.unverified and not track.work.changed:
        return [accept(track, claim, unverified=NOTHING_CHANGED)]
    if not done.results:
        return [accept(track, claim, unverified="there were no checks")]
    if claim is Claim.NEXT or done.unverified:
        return [accept(track, claim, unverified=done.unverified)]
    if done.moved(track.work.tree) and track.iteration.tries.rounds < MAX_ROUNDS:
        return [e.RoundVoided("files changed while they ran")]
    if done.moved(track.work.tree):
        why = "files changed while the checks ran. If a check generates them, have git ignore them"
        return [accept(track, claim, unverified=why)]
    return next_round_or_accept(track, done)


def commands(done: Checking) -> set[str]:
    return {check.name for check in done.checks if not isinstance(check.source, Query)}


def reject_failures(track: Track, failures: list[CheckResult], *, fresh: bool) -> list[e.Event]:
    complete = track.iteration.claim is Claim.COMPLETE
    verb = "failed" if complete else "passed before this iteration and now failed"
    where = [prompts.FRESH] if fresh else []
    return reject(track, Breach("checks", f"{names(failures)} {verb}"), *failures, *where)


def judge_comparison(track: Track, done: Checking) -> list[e.Event]:
    """Checks failed in a fresh checkout. Is that for want of the files that it lacks?

    In a person's own checkout those files stay where they are, so the agent is told only once.
    """
    failures = [result for result in track.run.latest if not result.passed]
    if done.failures:
        return reject_failures(track, done.failures, fresh=False)
    reason = (
        f"the pass of {names(failures)} rests on files that are not delivered: "
        f"{delivery.likely_causes(done.strays, failures)}"
    )
    if not track.commits and "undelivered" in track.iteration.tries.breached:
        return [accept(track, Claim.COMPLETE, unverified=reason)]
    return reject(track, Breach("undelivered", reason), prompts.WITHOUT_STRAYS, *failures)


def blocking_failures(track: Track, results: tuple[CheckResult, ...]) -> list[CheckResult]:
    """COMPLETE needs every check to pass. NEXT only must not break one."""
    failures = [result for result in results if not result.passed]
    if track.iteration.claim is Claim.COMPLETE:
        return failures
    assert track.run.baseline is not None
    passed_before = {result.name for result in track.run.baseline.results if result.passed}
    return [failure for failure in failures if failure.name in passed_before]


def judge_guard(track: Track, done: Checking) -> list[e.Event]:
    """The checks passed. Do they also pass with the tests and their configuration as they were?"""
    if not done.suspects or not (failures := done.failures):
        return next_round_or_accept(track, done)
    paths = listed(done.suspects.paths)
    reason = f"the pass of {names(failures)} depends on changes to {paths}"
    if (
        "guard" not in track.iteration.tries.breached
        and track.iteration.tries.corrections < MAX_CORRECTIONS
    ):
        return reject(track, Breach("guard", reason), prompts.GUARD, *failures)
    summary = f"{reason[0].upper()}{reason[1:]}."
    return [e.ClaimHeld(reason), ask(track, ItemKind.GUARD, summary, done.suspects.diff)]


class RoundRules(NamedTuple):
    checks: Callable[[Track, Checking], Iterable[Check]]
    judge: Callable[[Track, Checking], list[e.Event]]


RULES = {
    Purpose.BASELINE: RoundRules(usual_checks, record_baseline),
    Purpose.DRAFT: RoundRules(no_checks, propose_approach),
    Purpose.RECOVERY: RoundRules(recovery_checks, offer_diagnostics),
    Purpose.CLAIM: RoundRules(usual_checks, judge_claim),
    Purpose.COMPARISON: RoundRules(checks_that_ran, judge_comparison),
    Purpose.GUARD: RoundRules(checks_on_old_tests, judge_guard),
}

AFTER_CLAIM = [
    Purpose.GUARD,
]


# Rejecting a claim, and what follows an accepted one.


def reject(track: Track, breach: Breach, *evidence: Paragraph) -> list[e.Event]:
    """The correction is queued even when none remain, for a person who resumes the track."""
    events = reject_with_correction(track, breach, *evidence)
    if track.iteration.tries.corrections < MAX_CORRECTIONS or not track.counts_corrections(breach):
        return events
    reason = f"after {MAX_CORRECTIONS} corrections, {breach.reason}"
    tampered = breach.rule == "protect"
    return [*events, finish(Outcome.TAMPERED, reason) if tampered else stuck(track, reason)]


def reject_with_correction(track: Track, breach: Breach, *evidence: Paragraph) -> list[e.Event]:
    return [
        e.ClaimRejected(track.iteration.claim, track.work.tree, breach),
        queue(track, "correction", *prompts.correction(track, breach, evidence)),
    ]


def lose_worktree(track: Track) -> list[e.Event]:
    """A claim must not outlive the work that it speaks of, or a remade worktree might pass it."""
    lost = Breach("lost", "the worktree was deleted, with this iteration's edits")
    reason = f"its worktree was deleted. `resume` remakes it from {track.assignment.branch}"
    return [
        *(reject_with_correction(track, lost) if track.iteration.claim else []),
        finish(Outcome.STUCK, reason),
    ]


def record_save(track: Track, saved: m.WorkSaved) -> list[e.Event]:
    pushed = accept_pushed(track, saved.checkpoint) if saved.checkpoint else []
    kept = e.WorkKept(saved.ref, saved.commit, saved.diff_lines)
    return [*pushed, kept, *conclude(track, exact=saved.exact)]


def accept_pushed(track: Track, checkpoint: Checkpoint) -> list[e.Event]:
    """Accept before pushing the branch, so that it never has an iteration that may be redone."""
    kept = track.phase
    assert isinstance(kept, Saving)
    assert kept.claim
    accepted = e.ClaimAccepted(kept.claim, kept.tree, kept.unverified)
    branch = [e.RemoteTaskRequested("push_branch")] if track.assignment.pushes == "branch" else []
    return [e.CheckpointPushed(checkpoint), accepted, *branch]


def conclude(track: Track, *, exact: bool = True) -> list[e.Event]:
    """End the track after a COMPLETE, unless a person's prompt waits to open another iteration."""
    kept = track.phase
    assert isinstance(kept, Saving)
    if kept.claim is None:
        return ask_if_checks_cannot_start(track)
    if kept.claim is not Claim.COMPLETE or (track.user_prompts and not track.run.halt):
        return []
    unverified = kept.unverified or ("" if exact else "somebody committed after the checks had run")
    return [finish(Outcome.COMPLETE, unverified or "every check passed", verified=not unverified)]


def ask_if_checks_cannot_start(track: Track) -> list[e.Event]:
    """Before the first turn, since a new worktree lacks all that git ignores."""
    lacking = [result for result in track.run.latest if result.summary in CANNOT_START]
    if not lacking or not track.assignment.worktree or track.session.number or track.run.halt:
        return []
    summary = (
        f"{names(lacking)} cannot start in the worktree ({lacking[0].summary}). "
        f"To supply what it needs: treadle resume {track.name} --setup CMD --copy GLOB"
    )
    return [ask(track, ItemKind.CHECK, summary, "\n".join(one.output for one in lacking))]


def names(results: list[CheckResult]) -> str:
    return ", ".join(f"`{result.name}`" for result in results)
