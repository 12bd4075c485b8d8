"""How each event changes a track."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, TypeVar

from msgspec.structs import replace

from treadle.actors.claims import Claim
from treadle.actors.track import events as e
from treadle.actors.track.bounds import MAX_MARKS
from treadle.actors.track.state import (
    Checking,
    Ended,
    Finishing,
    Keeping,
    Paused,
    Ready,
    SessionView,
    Spent,
    Track,
    Tries,
    Waiting,
    Working,
)
from treadle.actors.track.values import Baseline
from treadle.actors.turns import Delivery, Ending

E = TypeVar("E")
Fold = Callable[[Track, E], Track]

_FOLDS: dict[type, Fold[Any]] = {}


def evolve(track: Track, event: e.Event) -> Track:
    return _FOLDS[type(event)](track, event)


def on(kind: type[E]) -> Callable[[Fold[E]], Fold[E]]:
    return lambda fold: _FOLDS.setdefault(kind, fold)


# Life


@on(e.TrackStarted)
def started(track: Track, event: e.TrackStarted) -> Track:
    return Track(event.assignment, event.settings)


@on(e.SettingsChanged)
def settings_changed(track: Track, event: e.SettingsChanged) -> Track:
    pinned = track.pinned and "model" not in event.changed
    return replace(track, settings=event.settings, pinned=pinned, revision=track.revision + 1)


@on(e.ModelPinned)
def model_pinned(track: Track, event: e.ModelPinned) -> Track:
    settings = replace(track.settings, model=event.model, effort=event.effort)
    return replace(track, settings=settings, pinned=True)


@on(e.HaltRequested)
def halt_requested(track: Track, event: e.HaltRequested) -> Track:
    phase = Ready() if isinstance(track.phase, Paused) else track.phase
    return replace(track, phase=phase, halt=event.halt, revision=track.revision + 1)


@on(e.TrackPaused)
def paused(track: Track, event: e.TrackPaused) -> Track:
    return replace(_close(track), phase=Paused(), halt=None)


@on(e.TrackResumed)
def resumed(track: Track, event: e.TrackResumed) -> Track:
    track = replace(track, halt=None, revision=track.revision + 1)
    if isinstance(track.phase, Ended):
        return replace(track, phase=Ready(), tries=Tries(), stalls=0)
    return replace(track, phase=Ready()) if isinstance(track.phase, Paused) else track


@on(e.TrackRestarted)
def restarted(track: Track, event: e.TrackRestarted) -> Track:
    return Track(
        track.assignment,
        track.settings,
        track.pinned,
        run=track.run + 1,
        session=replace(track.session, retired=True),
        origin=track.origin,
        litter=track.litter,
        serial=track.serial,
        revision=track.revision,
        prompts=track.prompts,
        items=track.items,
    )


@on(e.OutcomeDecided)
def outcome_decided(track: Track, event: e.OutcomeDecided) -> Track:
    return replace(_close(track), phase=Finishing(event.conclusion))


@on(e.TrackEnded)
def ended(track: Track, event: e.TrackEnded) -> Track:
    return replace(track, phase=Ended(event.conclusion), halt=None, question=None)


def _close(track: Track) -> Track:
    return replace(track, session=replace(track.session, closing=True))


# Prompts and turns


@on(e.IterationStarted)
def iteration_started(track: Track, event: e.IterationStarted) -> Track:
    return replace(track, iteration=event.iteration, iteration_open=True, tries=Tries())


@on(e.SessionOpened)
def session_opened(track: Track, event: e.SessionOpened) -> Track:
    return replace(track, session=SessionView(event.number, retired=False))


@on(e.SessionRetired)
def session_retired(track: Track, event: e.SessionRetired) -> Track:
    tries = replace(track.tries, nudges=0, failures=0, fallback=True)
    session = replace(track.session, retired=True)
    return replace(track, session=session, tries=tries if event.fallback else track.tries)


@on(e.AgentGone)
def agent_gone(track: Track, event: e.AgentGone) -> Track:
    return replace(track, session=replace(track.session, running=False))


@on(e.PromptQueued)
def prompt_queued(track: Track, event: e.PromptQueued) -> Track:
    prompt, tries, stalls = event.prompt, track.tries, track.stalls
    if prompt.kind == "nudge":
        tries = replace(tries, nudges=tries.nudges + 1)
    elif prompt.kind == "person":
        tries, stalls = replace(tries, nudges=0, failures=0), 0
    queue = sorted((*track.queue, prompt), key=lambda queued: queued.kind != "person")
    return replace(track, queue=tuple(queue), prompts=track.prompts + 1, tries=tries, stalls=stalls)


@on(e.PromptReturned)
def prompt_returned(track: Track, event: e.PromptReturned) -> Track:
    others = (prompt for prompt in track.queue if prompt.id != event.prompt.id)
    return replace(track, queue=(event.prompt, *others))


@on(e.PromptWithdrawn)
def prompt_withdrawn(track: Track, event: e.PromptWithdrawn) -> Track:
    return replace(track, queue=tuple(prompt for prompt in track.queue if prompt.id != event.id))


@on(e.TurnStarted)
def turn_started(track: Track, event: e.TurnStarted) -> Track:
    return replace(
        track,
        phase=Working(event.prompt, track.agent),
        serial=event.serial,
        session=replace(track.session, serial=event.serial, running=True, closing=False),
        spent=replace(track.spent, turns=event.number),
        # Treadle's own prompts answer the previous turn, so this one makes the rest obsolete.
        queue=tuple(prompt for prompt in track.queue[1:] if prompt.kind == "person"),
    )


@on(e.TokensCounted)
def tokens_counted(track: Track, event: e.TokensCounted) -> Track:
    assert isinstance(track.phase, Working)
    counted = replace(track, phase=replace(track.phase, tokens=event.tokens))
    return replace(counted, revision=track.revision + 1) if counted.out_of_tokens else counted


@on(e.TurnCounted)
def turn_counted(track: Track, event: e.TurnCounted) -> Track:
    spent, tries = track.spent, track.tries
    failed = event.ending not in (Ending.REPLIED, Ending.INTERRUPTED)
    if failed:
        tries = replace(tries, nudges=0, failures=tries.failures + 1)
    elif event.ending is Ending.REPLIED:
        tries = replace(tries, rounds=0, failures=0)
    if event.claim is Claim.WAIT:
        tries = replace(tries, nudges=0, waits=tries.waits + 1)
    briefed = track.session.briefed or event.delivery is Delivery.DELIVERED
    return replace(
        track,
        phase=Ready(),
        claim=event.claim if event.claim in (Claim.NEXT, Claim.COMPLETE) else None,
        session=replace(track.session, briefed=briefed, running=event.running),
        tries=tries,
        spent=Spent(
            spent.turns,
            spent.tokens + event.tokens,
            spent.seconds + event.seconds,
            spent.errors + failed,
        ),
    )


@on(e.WaitStarted)
def wait_started(track: Track, event: e.WaitStarted) -> Track:
    return replace(track, phase=Waiting(event.reason, event.since, event.until))


@on(e.WaitEnded)
def wait_ended(track: Track, event: e.WaitEnded) -> Track:
    return replace(_charge(track, event.seconds), phase=Ready())


def _charge(track: Track, seconds: float) -> Track:
    return replace(track, spent=replace(track.spent, seconds=track.spent.seconds + seconds))


# Checks and verdicts


@on(e.RoundStarted)
def round_started(track: Track, event: e.RoundStarted) -> Track:
    tries = replace(track.tries, rounds=track.tries.rounds + 1)
    checking = Checking(track.settings.checks, track.settings.check_retries)
    return replace(track, phase=checking, serial=event.serial, tries=tries)


@on(e.TreeRecorded)
def tree_recorded(track: Track, event: e.TreeRecorded) -> Track:
    assert isinstance(track.phase, Checking)
    return replace(track, phase=replace(track.phase, tree=event.tree))


@on(e.CheckFinished)
def check_finished(track: Track, event: e.CheckFinished) -> Track:
    assert isinstance(track.phase, Checking)
    result = event.result
    results = (*(other for other in track.phase.results if other.name != result.name), result)
    phase = replace(track.phase, results=results)
    return replace(_charge(track, result.seconds), phase=phase, latest=results)


@on(e.CheckCut)
def check_cut(track: Track, event: e.CheckCut) -> Track:
    assert isinstance(track.phase, Checking)
    return replace(_charge(track, event.seconds), phase=replace(track.phase, cut=True))


@on(e.RoundFinished)
def round_finished(track: Track, event: e.RoundFinished) -> Track:
    assert isinstance(track.phase, Checking)
    litter = track.litter + event.litter
    return replace(track, phase=replace(track.phase, tree_after=event.tree), litter=litter)


@on(e.RoundVoided)
def round_voided(track: Track, event: e.RoundVoided) -> Track:
    return replace(track, phase=Ready())


@on(e.BaselineRecorded)
def baseline_recorded(track: Track, event: e.BaselineRecorded) -> Track:
    track = _judged(track, event.tree)
    baseline = Baseline(event.tree, track.latest)
    origin = track.origin or event.tree
    return replace(track, phase=Keeping(event.tree), origin=origin, baseline=baseline)


@on(e.ClaimAccepted)
def claim_accepted(track: Track, event: e.ClaimAccepted) -> Track:
    track = _judged(track, event.tree)
    return replace(
        track,
        phase=Keeping(event.tree, event.claim, event.unverified),
        baseline=Baseline(event.tree, track.latest),
        iteration_open=False,
        session=replace(track.session, retired=True),
    )


@on(e.ClaimRejected)
def claim_rejected(track: Track, event: e.ClaimRejected) -> Track:
    tries = replace(track.tries, corrections=track.tries.corrections + 1)
    return replace(_judged(track, event.tree), phase=Ready(), tries=tries)


@on(e.WorkKept)
def work_kept(track: Track, event: e.WorkKept) -> Track:
    return replace(track, phase=Ready())


def _judged(track: Track, tree: str) -> Track:
    """Note where the work stands, and whether it has stood there before."""
    assert isinstance(track.phase, Checking)
    results = track.phase.results
    seen = [tree, *(f"{result.passed}{result.fingerprint}" for result in results)]
    mark = blake2b(" ".join(seen).encode(), digest_size=8).hexdigest()
    stalls = track.stalls + 1 if mark in track.marks else 0
    marks = (*track.marks, mark)[-MAX_MARKS:]
    return replace(track, claim=None, latest=results, marks=marks, stalls=stalls)


# People


@on(e.PersonAsked)
def person_asked(track: Track, event: e.PersonAsked) -> Track:
    shelved = track.question if track.question and not track.fault else None
    return replace(_close(track), question=event.item, shelved=shelved, items=track.items + 1)


@on(e.ItemSettled)
def item_settled(track: Track, event: e.ItemSettled) -> Track:
    return replace(track, question=track.shelved, shelved=None)
