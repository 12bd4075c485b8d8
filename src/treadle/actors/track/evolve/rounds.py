"""Checks and verdicts."""

from hashlib import blake2b

from msgspec.structs import replace

from treadle.actors.track import events as e
from treadle.actors.track.evolve.table import charged, closing, forgiven, on
from treadle.actors.track.state import (
    Checking,
    Keeping,
    Ready,
    Rejection,
    Track,
    Tries,
)
from treadle.actors.track.values import Baseline, Purpose

# The longest back-and-forth that is recognised. With `_judged`, it is a storage format: it says
# which denials were still standing when a person granted them.
MAX_MARKS = 20
MAX_FAILED = 50


@on(e.RoundStarted)
def round_started(track: Track, event: e.RoundStarted) -> Track:
    phase, tries, last = Checking(track.settings, purpose=event.purpose), track.tries, track.phase
    if event.purpose is Purpose.GUARD:
        track = closing(track)  # What the agent left running could write to a swapped file.
        phase = replace(phase, fresh=isinstance(last, Checking) and last.fresh)
    elif event.purpose is Purpose.COMPARISON:
        phase = replace(phase, opened=True, strays=_round(track).strays)
    else:
        tries = replace(tries, rounds=tries.rounds + 1)
    latest = track.latest if track.settings.checks else ()  # Or no result would replace them.
    return replace(track, phase=phase, serial=event.serial, tries=tries, latest=latest)


@on(e.TreeRecorded)
def tree_recorded(track: Track, event: e.TreeRecorded) -> Track:
    phase = replace(
        _round(track),
        opened=True,
        breach=event.breach,
        unverified=event.unverified,
        surveying=event.surveying,
    )
    return replace(
        track,
        phase=phase,
        claim=event.claim,
        work=event.work or event.tree,
        head=event.head,
        tree=event.tree,
        standing=event.standing,
        base=event.base,
    )


@on(e.FilesWithheld)
def files_withheld(track: Track, event: e.FilesWithheld) -> Track:
    return replace(track, withheld=track.withheld.union(event.paths))


@on(e.WorkspaceSurveyed)
def workspace_surveyed(track: Track, event: e.WorkspaceSurveyed) -> Track:
    checking = replace(_round(track), surveying=False, fresh=event.fresh, strays=event.strays)
    unverified = checking.unverified or event.unverified
    needs_setup = bool(event.fresh and track.assignment.worktree and checking.settings.setup)
    return replace(track, phase=replace(checking, needs_setup=needs_setup, unverified=unverified))


@on(e.SetupFinished)
def setup_finished(track: Track, event: e.SetupFinished) -> Track:
    latest = track.latest if event.result.passed else (event.result,)
    return replace(track, phase=_round(track).after(event.result), latest=latest)


@on(e.SuspectsSwapped)
def suspects_swapped(track: Track, event: e.SuspectsSwapped) -> Track:
    return replace(track, phase=replace(_round(track), opened=True, suspects=event.suspects))


@on(e.CheckFinished)
def check_finished(track: Track, event: e.CheckFinished) -> Track:
    checking, result = _round(track).after(event.result), event.result
    purpose, failed = checking.purpose, track.failed
    latest = checking.results if purpose in (Purpose.BASELINE, Purpose.CLAIM) else track.latest
    if purpose is Purpose.CLAIM and not result.passed:
        failed = (*failed, (track.work, result.name))[-MAX_FAILED:]
    track = charged(track, result.seconds, result.tokens, result.cost)
    return replace(track, phase=checking, failed=failed, latest=latest)


@on(e.CheckCut)
def check_cut(track: Track, event: e.CheckCut) -> Track:
    phase = replace(_round(track), cut=True, reset=event.reset)
    return replace(charged(track, event.seconds, event.tokens, event.cost), phase=phase)


@on(e.RoundFinished)
def round_finished(track: Track, event: e.RoundFinished) -> Track:
    phase = replace(_round(track), tree_after=event.tree)
    if event.claimed:
        work = event.claimed if track.work == track.tree else track.work
        track = replace(track, tree=event.claimed, work=work)
    return replace(track, phase=phase, litter=track.litter + event.litter)


@on(e.RoundVoided)
def round_voided(track: Track, event: e.RoundVoided) -> Track:
    return replace(track, phase=Ready())


@on(e.BaselineRecorded)
def baseline_recorded(track: Track, event: e.BaselineRecorded) -> Track:
    if track.errand and (attempt := track.repairs.attempt):
        attempt = replace(attempt, reproduced=not all(result.passed for result in track.latest))
        track = replace(track, repairs=replace(track.repairs, attempt=attempt))
    if track.edits_left:
        baseline = Baseline(event.tree, track.latest, track.agreed_standing)
        return replace(track, phase=Ready(), baseline=baseline, edits_left=False)
    inherited = track.handover.standing if track.handover else None
    return replace(
        _judged(track),
        phase=Keeping(event.tree),
        origin=track.origin or event.tree,
        baseline=Baseline(event.tree, track.latest, inherited or track.standing),
    )


@on(e.BaselineDropped)
def baseline_dropped(track: Track, event: e.BaselineDropped) -> Track:
    origin = track.origin if track.assignment.fork or track.run > 1 else None
    return replace(track, baseline=None, origin=origin, prepared=False, marks=(), tries=Tries())


@on(e.ClaimAccepted)
def claim_accepted(track: Track, event: e.ClaimAccepted) -> Track:
    return replace(
        _judged(track),
        phase=Keeping(event.tree, event.claim, event.unverified),
        baseline=Baseline(event.tree, track.latest, track.standing),
        iteration_open=False,
        told=(),
        session=replace(track.session, retired=True),
    )


@on(e.ClaimRejected)
def claim_rejected(track: Track, event: e.ClaimRejected) -> Track:
    tries = replace(
        track.tries,
        corrections=track.tries.corrections + track.counts_corrections(event.breach),
        breached=tuple(dict.fromkeys((*track.tries.breached, event.breach.rule))),
    )
    rejected = Rejection(event.claim, event.breach) if event.claim else None
    return replace(_judged(track), phase=Ready(), tries=tries, rejected=rejected)


@on(e.ClaimHeld)
def claim_held(track: Track, event: e.ClaimHeld) -> Track:
    return replace(track, phase=Ready())


@on(e.ClaimReopened)
def claim_reopened(track: Track, event: e.ClaimReopened) -> Track:
    assert track.rejected is not None
    tries = replace(forgiven(track).tries, rounds=0)
    return replace(track, claim=track.rejected.claim, rejected=None, tries=tries, stalls=0)


@on(e.RecoveryOffered)
def recovery_offered(track: Track, event: e.RecoveryOffered) -> Track:
    tries = replace(track.tries, nudges=0, corrections=0)
    return replace(track, phase=Ready(), recovered=True, tries=tries, stalls=0)


@on(e.WorkKept)
def work_kept(track: Track, event: e.WorkKept) -> Track:
    """After each iteration a track goes to the back of the daemon's queue, so none is starved."""
    assert isinstance(track.phase, Keeping)
    has_slot = track.has_slot and not track.phase.claim
    return replace(track, phase=Ready(), has_slot=has_slot, diff_lines=event.diff_lines)


def _round(track: Track) -> Checking:
    assert isinstance(track.phase, Checking)
    return track.phase


def _judged(track: Track) -> Track:
    """Note where the work stands, and whether it has stood there before."""
    ticks = track.standing.ticks if track.standing else ""
    seen = f"{track.work} {ticks}"
    for result in track.latest:
        seen += f" {result.passed}{result.fingerprint}"
    mark = blake2b(seen.encode(), digest_size=8).hexdigest()
    stalls = track.stalls + 1 if mark in track.marks else 0
    marks = (*track.marks, mark)[-MAX_MARKS:]
    return replace(
        track,
        claim=None,
        draft="",
        marks=marks,
        stalls=stalls,
        denied=track.denied if stalls else (),
    )
