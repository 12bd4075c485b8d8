"""Treadle's answer to a claim: accepted, rejected with a correction, or held for a person."""

from treadle.actors.base import Instant
from treadle.actors.checks import CheckResult
from treadle.actors.claims import Claim
from treadle.actors.inbox import ItemKind
from treadle.actors.track import events as e
from treadle.actors.track import prompts
from treadle.actors.track.bounds import MAX_CORRECTIONS, MAX_ROUNDS
from treadle.actors.track.state import Checking, Keeping, Track
from treadle.actors.track.steps import accept, ask, finish, queue, stuck
from treadle.actors.track.values import Breach, Outcome, Paragraph, Purpose
from treadle.text.excerpts import headline, listed


def judge(track: Track, done: Checking, now: Instant) -> list[e.Event]:
    if done.reset:
        wait = e.WaitStarted("usage_limit", now, max(now, done.reset))
        return [e.RoundVoided("a judge met a usage limit"), wait]
    if done.cut:
        return [e.RoundVoided("a check was cut short")]
    if done.checks != track.settings.checks:
        return [e.RoundVoided("a person changed them meanwhile")]
    if done.breach:
        return reject(track, done.breach)
    match done.purpose:
        case Purpose.BASELINE:
            return [e.BaselineRecorded(track.tree)]
        case Purpose.DRAFT:
            summary = f"The agent proposes: {headline(track.draft)}"
            return [e.DraftChecked(), ask(track, ItemKind.PLAN, summary, track.draft)]
        case Purpose.CLAIM:
            return judge_claim(track, done)
        case Purpose.GUARD:
            return judge_second_run(track, done)
        case Purpose.RECOVERY:
            offer = queue(track, "correction", *prompts.recovery(track, done))
            return [e.RecoveryOffered(), offer]


def judge_claim(track: Track, done: Checking) -> list[e.Event]:
    claim = track.claim
    assert claim is not None
    if failures := blocking(track, done.results):
        verb = (
            "failed" if claim is Claim.COMPLETE else "passed before this iteration and now failed"
        )
        return reject(track, Breach("checks", f"{names(failures)} {verb}"), *failures)
    if not done.results:
        return [accept(track, claim, unverified="there were no checks")]
    if claim is Claim.NEXT:
        return [accept(track, claim)]
    if done.tree_after != track.tree and track.tries.rounds < MAX_ROUNDS:
        return [e.RoundVoided("files changed while they ran")]
    if done.tree_after != track.tree:
        why = "files changed while the checks ran. If a check generates them, have git ignore them"
        return [accept(track, claim, why)]
    return [e.RoundStarted(track.serial + 1, Purpose.GUARD)]


def blocking(track: Track, results: tuple[CheckResult, ...]) -> list[CheckResult]:
    """COMPLETE needs every check to pass. NEXT only must not break one."""
    failures = [result for result in results if not result.passed]
    if track.claim is Claim.COMPLETE:
        return failures
    assert track.baseline is not None
    passed_before = {result.name for result in track.baseline.results if result.passed}
    return [failure for failure in failures if failure.name in passed_before]


def judge_second_run(track: Track, done: Checking) -> list[e.Event]:
    """The checks passed. Do they also pass with the files that judge the work as they were?"""
    failures = [result for result in done.results if not result.passed]
    if not done.suspects or not failures:
        return [accept(track, Claim.COMPLETE)]
    paths = listed(done.suspects.paths)
    reason = f"the pass of {names(failures)} depends on changes to {paths}"
    if not track.tries.warned and track.tries.corrections < MAX_CORRECTIONS:
        return reject(track, Breach("guard", reason), prompts.GUARD, *failures)
    summary = f"{reason[0].upper()}{reason[1:]}."
    return [e.ClaimHeld(reason), ask(track, ItemKind.GUARD, summary, done.suspects.diff)]


def reject(track: Track, breach: Breach, *evidence: Paragraph) -> list[e.Event]:
    """The correction is queued even when none remain, for a person who resumes the track."""
    events = correct(track, breach, *evidence)
    if track.tries.corrections < MAX_CORRECTIONS or not track.counts_corrections(breach):
        return events
    reason = f"after {MAX_CORRECTIONS} corrections, {breach.reason}"
    tampered = breach.rule == "protect"
    return [*events, finish(Outcome.TAMPERED, reason) if tampered else stuck(track, reason)]


def correct(track: Track, breach: Breach, *evidence: Paragraph) -> list[e.Event]:
    return [
        e.ClaimRejected(track.claim, track.tree, breach),
        queue(track, "correction", *prompts.correction(track, breach, evidence)),
    ]


def lose_worktree(track: Track) -> list[e.Event]:
    """A claim must not outlive the work that it speaks of, or a remade worktree might pass it."""
    lost = Breach("lost", "the worktree was deleted, with this iteration's edits")
    reason = f"its worktree was deleted. `resume` remakes it from {track.assignment.branch}"
    return [*(correct(track, lost) if track.claim else []), finish(Outcome.STUCK, reason)]


def conclude(track: Track) -> list[e.Event]:
    """Work is not complete while a person's prompt waits: that opens the next iteration."""
    kept = track.phase
    assert isinstance(kept, Keeping)
    if kept.claim is not Claim.COMPLETE or (track.spoken_to and not track.halt):
        return []
    reason = kept.unverified or "every check passed"
    return [finish(Outcome.COMPLETE, reason, verified=not kept.unverified)]


def names(results: list[CheckResult]) -> str:
    return ", ".join(f"`{result.name}`" for result in results)
