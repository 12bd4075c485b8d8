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
)
from treadle.actors.track.values import Baseline, Purpose

# The longest back-and-forth that is recognised. With `_judged`, it is a storage format: it says
# which denials were still standing when a person granted them.
MAX_MARKS = 20


@on(e.RoundStarted)
def round_started(track: Track, event: e.RoundStarted) -> Track:
    phase, tries = Checking(event.purpose, track.settings), track.tries
    if event.purpose is Purpose.GUARD:
        track = closing(track)  # What the agent left running could write to a swapped file.
    else:
        tries = replace(tries, rounds=tries.rounds + 1)
    latest = track.latest if track.settings.checks else ()  # Or no result would replace them.
    return replace(track, phase=phase, serial=event.serial, tries=tries, latest=latest)


@on(e.TreeRecorded)
def tree_recorded(track: Track, event: e.TreeRecorded) -> Track:
    phase = replace(_round(track), opened=True, breach=event.breach)
    return replace(track, phase=phase, tree=event.tree, claim=event.claim, standing=event.standing)


@on(e.SuspectsSwapped)
def suspects_swapped(track: Track, event: e.SuspectsSwapped) -> Track:
    return replace(track, phase=replace(_round(track), opened=True, suspects=event.suspects))


@on(e.CheckFinished)
def check_finished(track: Track, event: e.CheckFinished) -> Track:
    checking, result = _round(track), event.result
    results = (*(other for other in checking.results if other.name != result.name), result)
    latest = results if checking.purpose in (Purpose.BASELINE, Purpose.CLAIM) else track.latest
    track = charged(track, result.seconds, result.tokens, result.cost)
    return replace(track, phase=replace(checking, results=results), latest=latest)


@on(e.CheckCut)
def check_cut(track: Track, event: e.CheckCut) -> Track:
    phase = replace(_round(track), cut=True, reset=event.reset)
    return replace(charged(track, event.seconds, event.tokens, event.cost), phase=phase)


@on(e.RoundFinished)
def round_finished(track: Track, event: e.RoundFinished) -> Track:
    phase = replace(_round(track), tree_after=event.tree)
    return replace(track, phase=phase, litter=track.litter + event.litter)


@on(e.RoundVoided)
def round_voided(track: Track, event: e.RoundVoided) -> Track:
    return replace(track, phase=Ready())


@on(e.BaselineRecorded)
def baseline_recorded(track: Track, event: e.BaselineRecorded) -> Track:
    if track.errand and (attempt := track.repairs.attempt):
        attempt = replace(attempt, reproduced=not all(result.passed for result in track.latest))
        track = replace(track, repairs=replace(track.repairs, attempt=attempt))
    inherited = track.handover.standing if track.handover else None
    return replace(
        _judged(track),
        phase=Keeping(event.tree),
        origin=track.origin or event.tree,
        baseline=Baseline(event.tree, track.latest, inherited or track.standing),
    )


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
        warned=track.tries.warned or event.breach.rule == "guard",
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
    seen = f"{track.tree} {ticks}"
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
