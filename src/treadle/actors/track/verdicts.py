"""Treadle's answer to a claim: accepted, rejected with a correction, or held for a person."""

from treadle.actors.checks import CheckResult, Query
from treadle.actors.claims import Claim
from treadle.actors.inbox import ItemKind
from treadle.actors.rounds import MAX_ROUNDS
from treadle.actors.track import delivery, prompts
from treadle.actors.track import events as e
from treadle.actors.track.bounds import MAX_CORRECTIONS
from treadle.actors.track.state import Checking, Keeping, Track
from treadle.actors.track.steps import accept, ask, finish, queue, stuck
from treadle.actors.track.values import Breach, Outcome, Paragraph, Purpose
from treadle.engine.actor import Instant
from treadle.text.excerpts import headline, listed

NOTHING_CHANGED = "nothing was changed"
CANNOT_START = ("exit 126", "exit 127")  # As the shell says of a program that it cannot run.


def judge(track: Track, done: Checking, now: Instant) -> list[e.Event]:
    if reason := done.interruption:
        waits = [e.WaitStarted("usage_limit", now, max(now, done.reset))] if done.reset else []
        return [e.RoundVoided(reason), *waits]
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
        case Purpose.COMPARISON:
            return judge_comparison(track, done)
        case Purpose.GUARD:
            return judge_second_run(track, done)
        case Purpose.RECOVERY:
            offer = queue(track, "correction", *prompts.recovery(track, done))
            return [e.RecoveryOffered(), offer]


def judge_claim(track: Track, done: Checking) -> list[e.Event]:
    claim = track.claim
    assert claim is not None
    if done.setting_up:
        reason = f"the set-up {names(done.failures)} failed in a fresh checkout of the work"
        return reject(track, Breach("checks", reason), prompts.FRESH, *done.failures)
    if failures := blocking(track, done.results):
        if done.strays and any(one.name in commands(done) for one in failures):
            return [e.RoundStarted(track.serial + 1, Purpose.COMPARISON)]
        return reject_failures(track, failures, fresh=done.fresh)
    if claim is Claim.COMPLETE and not done.unverified and not track.changed:
        return [accept(track, claim, NOTHING_CHANGED)]
    if not done.results:
        return [accept(track, claim, unverified="there were no checks")]
    if claim is Claim.NEXT or done.unverified:
        return [accept(track, claim, done.unverified)]
    if done.moved(track.tree) and track.tries.rounds < MAX_ROUNDS:
        return [e.RoundVoided("files changed while they ran")]
    if done.moved(track.tree):
        why = "files changed while the checks ran. If a check generates them, have git ignore them"
        return [accept(track, claim, why)]
    return [e.RoundStarted(track.serial + 1, Purpose.GUARD)]


def commands(done: Checking) -> set[str]:
    return {check.name for check in done.checks if not isinstance(check.source, Query)}


def reject_failures(track: Track, failures: list[CheckResult], *, fresh: bool) -> list[e.Event]:
    complete = track.claim is Claim.COMPLETE
    verb = "failed" if complete else "passed before this iteration and now failed"
    where = [prompts.FRESH] if fresh else []
    return reject(track, Breach("checks", f"{names(failures)} {verb}"), *failures, *where)


def judge_comparison(track: Track, done: Checking) -> list[e.Event]:
    """Checks failed in a fresh checkout. Is that for want of the files that it lacks?

    In a person's own checkout those files stay where they are, so the agent is told only once.
    """
    failures = [result for result in track.latest if not result.passed]
    if done.failures:
        return reject_failures(track, done.failures, fresh=False)
    reason = (
        f"the pass of {names(failures)} rests on files that are not delivered: "
        f"{delivery.likeliest(done.strays, failures)}"
    )
    if not track.commits and "undelivered" in track.tries.breached:
        return [accept(track, Claim.COMPLETE, reason)]
    return reject(track, Breach("undelivered", reason), prompts.WITHOUT_STRAYS, *failures)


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
    if not done.suspects or not (failures := done.failures):
        return [accept(track, Claim.COMPLETE)]
    paths = listed(done.suspects.paths)
    reason = f"the pass of {names(failures)} depends on changes to {paths}"
    if "guard" not in track.tries.breached and track.tries.corrections < MAX_CORRECTIONS:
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


def conclude(track: Track, *, exact: bool = True) -> list[e.Event]:
    """Work is not complete while a person's prompt waits: that opens the next iteration."""
    kept = track.phase
    assert isinstance(kept, Keeping)
    if kept.claim is None:
        return question_checks(track)
    if kept.claim is not Claim.COMPLETE or (track.spoken_to and not track.halt):
        return []
    unverified = kept.unverified or ("" if exact else "somebody committed after the checks had run")
    return [finish(Outcome.COMPLETE, unverified or "every check passed", verified=not unverified)]


def question_checks(track: Track) -> list[e.Event]:
    """A new worktree lacks all that git ignores, and no turn should go on finding that out."""
    lacking = [result for result in track.latest if result.summary in CANNOT_START]
    if not lacking or not track.assignment.worktree or track.session.number or track.halt:
        return []
    summary = (
        f"{names(lacking)} cannot start in the worktree ({lacking[0].summary}). "
        f"To supply what it needs: treadle resume {track.name} --setup CMD --copy GLOB"
    )
    return [ask(track, ItemKind.CHECK, summary, "\n".join(one.output for one in lacking))]


def names(results: list[CheckResult]) -> str:
    return ", ".join(f"`{result.name}`" for result in results)
