"""How each event changes a track. The sections follow those of `events`.

A fold applies facts, and must give an old log the meaning that it had. So it reads no bound and no
rule that may change: a decision does that, and records its result in the event.
"""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from treadle.actors import implied_notifications as implied
from treadle.actors import repair_protocol
from treadle.actors.claims import Claim
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.outbox import Notification, OutboxEvent
from treadle.actors.track import events as e
from treadle.actors.track.attempts import Attempt, Repairs
from treadle.actors.track.contract import initial_progress
from treadle.actors.track.notifications import of_end, of_item
from treadle.actors.track.state import (
    Blocked,
    Checking,
    Ended,
    Finishing,
    Keeping,
    Paused,
    Preparing,
    Queued,
    Ready,
    Rejection,
    SessionView,
    Shelving,
    Spent,
    StandbyAgent,
    Track,
    Tries,
    Waiting,
    Working,
)
from treadle.actors.track.values import (
    OF_FILES,
    OF_REPAIR,
    Baseline,
    Conclusion,
    Outcome,
    Prompt,
    Purpose,
)
from treadle.actors.turns import Delivery, Ending

# The table from each kind of event to its fold, and the changes that several folds make.


E = TypeVar("E")
Fold = Callable[[Track, E], Track]

_FOLDS: dict[type, Fold[Any]] = {}


def evolve(track: Track, event: e.Event) -> Track:
    track = _FOLDS[type(event)](track, event)
    if not track.outbox.unsent or track.outbox.opened:
        return track
    return replace(track, outbox=implied.without_late_retries(track.outbox, track.open_items))


def implying(track: Track, news: Callable[[], Notification]) -> Track:
    """Only for the events that notified in 0.1.0. Any other notification is `decide`'s to queue."""
    if not implied.apply_to(track.outbox, track.settings):
        return track
    outbox = implied.queued(track.outbox, news(), track.settings, track.sandboxed_folder)
    return replace(track, outbox=outbox)


def on(kind: type[E]) -> Callable[[Fold[E]], Fold[E]]:
    return lambda fold: _FOLDS.setdefault(kind, fold)


def closing(track: Track) -> Track:
    return replace(track, session=replace(track.session, closing=True))


def charged(track: Track, seconds: float, tokens: int = 0, cost: float = 0) -> Track:
    old = track.spent
    spent = replace(
        old, seconds=old.seconds + seconds, tokens=old.tokens + tokens, cost=old.cost + cost
    )
    return replace(track, spent=spent)


def forgiven(track: Track) -> Track:
    """A correction that the agent never saw is not held against it."""
    if track.rejected is None:
        return track
    breach = track.rejected.breach
    tries = replace(
        track.tries,
        corrections=max(0, track.tries.corrections - track.counts_corrections(breach)),
        breached=tuple(rule for rule in track.tries.breached if rule != breach.rule),
    )
    return replace(track, tries=tries)


# Starting, halting, resuming and ending.


@on(e.TrackStarted)
def started(track: Track, event: e.TrackStarted) -> Track:
    return Track(
        event.assignment,
        event.settings,
        plan=event.plan,
        handover=event.handover,
        iteration=event.handover.iteration - 1 if event.handover else 0,
        progress=initial_progress(event.plan) if event.plan else None,
        origin=event.assignment.fork.origin if event.assignment.fork else None,
    )


@on(e.SettingsChanged)
def settings_changed(track: Track, event: e.SettingsChanged) -> Track:
    pinned = track.pinned and "model" not in event.changed
    switched_from = (
        None
        if {"agent", "agent_command", "fallback_agent"} & set(event.changed)
        else track.switched_from
    )
    return replace(
        track,
        settings=event.settings,
        pinned=pinned,
        switched_from=switched_from,
        revision=track.revision + 1,
    )


@on(e.ModelPinned)
def model_pinned(track: Track, event: e.ModelPinned) -> Track:
    settings = replace(track.settings, model=event.model, effort=event.effort)
    return replace(track, settings=settings, pinned=True)


@on(e.AgentSwitched)
def agent_switched(track: Track, event: e.AgentSwitched) -> Track:
    new, switched_from = event.agent, StandbyAgent(track.settings.chosen_agent, event.reset)
    settings = replace(
        track.settings,
        agent=new.name,
        agent_command=new.command,
        model=new.model,
        effort=new.effort,
    )
    return replace(
        track, settings=settings, pinned=new.model is not None, switched_from=switched_from
    )


@on(e.HaltRequested)
def halt_requested(track: Track, event: e.HaltRequested) -> Track:
    phase = Ready() if isinstance(track.phase, Paused | Queued) else track.phase
    return replace(
        track, phase=phase, halt=event.halt, stop_with=event.conclusion, revision=track.revision + 1
    )


@on(e.SlotRequested)
def slot_requested(track: Track, event: e.SlotRequested) -> Track:
    return replace(track, phase=Queued(event.since), serial=event.serial)


@on(e.SlotGranted)
def slot_granted(track: Track, event: e.SlotGranted) -> Track:
    return replace(track, phase=Ready(), has_slot=True)


@on(e.PreparationStarted)
def preparation_started(track: Track, event: e.PreparationStarted) -> Track:
    return replace(track, phase=Preparing(), serial=event.serial)


@on(e.PreparationFinished)
def preparation_finished(track: Track, event: e.PreparationFinished) -> Track:
    prepared = event.setup is None or event.setup.passed
    check_artifacts = tuple(dict.fromkeys(track.check_artifacts + event.check_artifacts))
    return replace(track, phase=Ready(), prepared=prepared, check_artifacts=check_artifacts)


@on(e.TrackPaused)
def paused(track: Track, event: e.TrackPaused) -> Track:
    return replace(closing(track), phase=Paused(), halt=None, has_slot=False)


@on(e.TrackResumed)
def resumed(track: Track, event: e.TrackResumed) -> Track:
    track = replace(track, halt=None, revision=track.revision + 1)
    if isinstance(track.phase, Ended):
        # `gc` may have removed its worktree meanwhile.
        return replace(track, phase=Ready(), tries=Tries(), stalls=0, prepared=False)
    return replace(track, phase=Ready()) if isinstance(track.phase, Paused) else track


@on(e.TrackRestarted)
def restarted(track: Track, event: e.TrackRestarted) -> Track:
    return afresh(track)


def afresh(track: Track) -> Track:
    return Track(
        track.assignment,
        track.settings,
        plan=track.plan,
        pinned=track.pinned,
        switched_from=track.switched_from,
        repairs=track.repairs,
        notices=track.notices,
        progress=track.accepted_progress,
        run=track.run + 1,
        session=replace(track.session, retired=True),
        queue=track.from_people,
        origin=track.origin,
        base=track.base,
        work=track.work,
        tree=track.tree,
        withheld=track.withheld,
        check_artifacts=track.check_artifacts,
        serial=track.serial,
        revision=track.revision,
        prompts=track.prompts,
        items=track.items,
        checkpoint=track.checkpoint,
        remote_task=track.remote_task,
        remote_tasks=track.remote_tasks,
        outbox=track.outbox,
    )


@on(e.OutcomeDecided)
def outcome_decided(track: Track, event: e.OutcomeDecided) -> Track:
    return replace(closing(track), phase=Finishing(event.conclusion))


@on(e.TrackEnded)
def ended(track: Track, event: e.TrackEnded) -> Track:
    """A track that is resumed tries its blocked items again."""
    if not track.repair_evidence:
        track = implying(track, lambda: of_end(track, event.conclusion))
    lasting = *OF_REPAIR, *OF_FILES, ItemKind.UNPUSHED
    answered = tuple(item for item in track.blocked if item.answer is not None)
    return replace(
        track,
        phase=Ended(event.conclusion),
        halt=None,
        has_slot=False,
        question=None,
        displaced=None,
        notices=tuple(item for item in track.notices if item.kind in lasting),
        blocked=answered,
    )


# Prompts, turns and waits.


_ERRORS = (Ending.FAILED, Ending.FATAL, Ending.KILLED)
_JUDGED = (Claim.NEXT, Claim.COMPLETE)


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
    if prompt.kind == "person":
        tries, stalls = replace(tries, nudges=0, failures=0), 0
        queue = _people_first(*track.queue, prompt)
    else:  # Treadle only ever has one thing to say, and its latest stands.
        queue = (*track.from_people, prompt) if track.queue else (prompt,)
        if prompt.kind == "nudge":
            tries = replace(tries, nudges=tries.nudges + 1)
    return replace(track, queue=queue, prompts=track.prompts + 1, tries=tries, stalls=stalls)


@on(e.PromptReturned)
def prompt_returned(track: Track, event: e.PromptReturned) -> Track:
    others = (prompt for prompt in track.queue if prompt.id != event.prompt.id)
    return replace(track, queue=_people_first(event.prompt, *others))


def _people_first(*prompts: Prompt) -> tuple[Prompt, ...]:
    return tuple(sorted(prompts, key=lambda prompt: prompt.kind != "person"))


@on(e.PromptWithdrawn)
def prompt_withdrawn(track: Track, event: e.PromptWithdrawn) -> Track:
    return replace(track, queue=tuple(prompt for prompt in track.queue if prompt.id != event.id))


@on(e.TurnStarted)
def turn_started(track: Track, event: e.TurnStarted) -> Track:
    rest, overtaken = track.queue[1:], False
    if rest:  # Treadle's own prompts answer the previous turn, so this one makes them obsolete.
        overtaken = any(prompt.kind == "correction" for prompt in rest)
        rest = tuple(prompt for prompt in rest if prompt.kind == "person")
    return replace(
        forgiven(track) if overtaken else track,
        phase=Working(event.prompt, track.settings.chosen_agent, event.since),
        serial=event.serial,
        rejected=None,
        told=(*track.told, event.prompt.text) if event.prompt.kind == "person" else track.told,
        session=replace(track.session, serial=event.serial, running=True, closing=False),
        spent=replace(track.spent, turns=track.spent.turns + 1),
        queue=rest,
    )


@on(e.UsageCounted)
def usage_counted(track: Track, event: e.UsageCounted) -> Track:
    assert isinstance(track.phase, Working)
    counted = replace(track, phase=replace(track.phase, tokens=event.tokens, cost=event.cost))
    over = counted.out_of_tokens or counted.out_of_money
    return replace(counted, revision=track.revision + 1) if over else counted


@on(e.TurnCounted)
def turn_counted(track: Track, event: e.TurnCounted) -> Track:
    spent, delivered = track.spent, event.delivery is Delivery.DELIVERED
    limited = event.ending is Ending.LIMITED
    failed = event.ending in _ERRORS
    return replace(
        track,
        phase=Ready(),
        claim=event.claim if event.claim in _JUDGED else None,
        session=replace(
            track.session, briefed=track.session.briefed or delivered, running=event.running
        ),
        tries=_tries_after(track.tries, event),
        denied=tuple(dict.fromkeys(track.denied + event.denied)) if event.denied else track.denied,
        spent=Spent(
            spent.turns - limited,
            spent.tokens + event.tokens,
            spent.seconds + event.seconds,
            spent.errors + failed,
            spent.cost + event.cost,
            spent.free_turns + (limited and delivered),
        ),
    )


def _tries_after(tries: Tries, turn: e.TurnCounted) -> Tries:
    match turn.ending:
        case Ending.REPLIED if turn.claim is Claim.WAIT:
            return replace(tries, nudges=0, failures=0, usage_waits=0, waits=tries.waits + 1)
        case Ending.REPLIED:
            return replace(tries, rounds=0, failures=0, usage_waits=0)
        case Ending.INTERRUPTED:
            return tries
        case Ending.LIMITED:
            return replace(tries, usage_waits=tries.usage_waits + 1)
    return replace(tries, nudges=0, failures=tries.failures + 1)


@on(e.WaitStarted)
def wait_started(track: Track, event: e.WaitStarted) -> Track:
    track = closing(track) if event.reason == "usage_limit" else track
    return replace(track, phase=Waiting(event.reason, event.since, event.until), has_slot=False)


@on(e.WaitEnded)
def wait_ended(track: Track, event: e.WaitEnded) -> Track:
    notices = tuple(item for item in track.notices if item.kind is not ItemKind.LONG_WAIT)
    return replace(charged(track, event.seconds), phase=Ready(), notices=notices)


# Checks and verdicts.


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
        progress=event.progress,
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
    return replace(
        track, phase=phase, check_artifacts=track.check_artifacts + event.check_artifacts
    )


@on(e.RoundVoided)
def round_voided(track: Track, event: e.RoundVoided) -> Track:
    return replace(track, phase=Ready())


@on(e.BaselineRecorded)
def baseline_recorded(track: Track, event: e.BaselineRecorded) -> Track:
    if track.repair_evidence and (attempt := track.repairs.attempt):
        attempt = replace(attempt, reproduced=not all(result.passed for result in track.latest))
        track = replace(track, repairs=replace(track.repairs, attempt=attempt))
    if track.edits_left:
        baseline = Baseline(event.tree, track.latest, track.accepted_progress)
        return replace(track, phase=Ready(), baseline=baseline, edits_left=False)
    inherited = track.handover.progress if track.handover else None
    return replace(
        _judged(track),
        phase=Keeping(event.tree),
        origin=track.origin or event.tree,
        baseline=Baseline(event.tree, track.latest, inherited or track.progress),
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
        baseline=Baseline(event.tree, track.latest, track.progress),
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
    ticks = track.progress.ticks if track.progress else ""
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


# Approaches and inbox items.


@on(e.ApproachDrafted)
def approach_drafted(track: Track, event: e.ApproachDrafted) -> Track:
    return replace(track, draft=event.text)


@on(e.DraftChecked)
def draft_checked(track: Track, event: e.DraftChecked) -> Track:
    return replace(track, phase=Ready(), draft="", drafts=track.drafts + 1)


@on(e.ApproachApproved)
def approach_approved(track: Track, event: e.ApproachApproved) -> Track:
    session = replace(track.session, retired=True)
    track = replace(track, approach=event.text, on_approach=track.spent)
    return replace(track, session=session, tries=Tries(), stalls=0)


@on(e.PersonAsked)
def person_asked(track: Track, event: e.PersonAsked) -> Track:
    displaced = track.displaced if track.fault else track.question
    track = track if event.item.kind is ItemKind.PERMISSION else closing(track)
    track = replace(track, has_slot=track.has_slot and not isinstance(track.phase, Ready))
    track = replace(track, question=event.item, displaced=displaced, items=track.items + 1)
    return implying(track, lambda: of_item(track, event.item))


@on(e.PersonNotified)
def person_notified(track: Track, event: e.PersonNotified) -> Track:
    track = replace(track, notices=(*track.notices, event.item), items=track.items + 1)
    return implying(track, lambda: of_item(track, event.item))


@on(e.PermissionAsked)
def permission_asked(track: Track, event: e.PermissionAsked) -> Track:
    assert isinstance(track.phase, Working)
    phase = replace(track.phase, asking=(event.request, event.since))
    return replace(track, phase=phase, revision=track.revision + 1)


@on(e.PermissionAnswered)
def permission_answered(track: Track, event: e.PermissionAnswered) -> Track:
    turn = track.phase
    assert isinstance(turn, Working)
    assert turn.asking is not None
    answers = (*turn.answers, (turn.asking[0], event.allowed))
    phase = replace(turn, asking=None, answers=answers, waited=event.waited)
    return replace(track, phase=phase, revision=track.revision + 1)


@on(e.DenialsSettled)
def denials_settled(track: Track, event: e.DenialsSettled) -> Track:
    granted = track.granted + track.denied if event.granted else track.granted
    return replace(track, granted=granted, denied=(), tries=replace(track.tries, corrections=0))


@on(e.PlanItemBlocked)
def plan_item_blocked(track: Track, event: e.PlanItemBlocked) -> Track:
    phase = Shelving(event.key, event.title, event.summary, event.question)
    return replace(track, phase=phase, session=replace(track.session, retired=True))


@on(e.WorkSetAside)
def work_set_aside(track: Track, event: e.WorkSetAside) -> Track:
    item = track.phase
    assert isinstance(item, Shelving)
    assert track.baseline is not None
    base, left = track.baseline.tree, event.left
    blocked = Blocked(item.key, item.title, item.question, base, event.ref, event.item, left=left)
    others = (other for other in track.blocked if other.key != item.key)
    track = replace(track, blocked=(*others, blocked), edits_left=left)
    return replace(track, phase=Ready(), iteration_open=False, has_slot=False)


@on(e.PlanItemUnblocked)
def plan_item_unblocked(track: Track, event: e.PlanItemUnblocked) -> Track:
    blocked = (
        replace(one, answer=event.answer) if one.item == event.item else one
        for one in track.blocked
    )
    return replace(track, blocked=tuple(blocked))


def outbox_changed(track: Track, event: OutboxEvent) -> Track:
    return replace(track, outbox=track.outbox.evolve(event))


for kind in get_args(OutboxEvent):
    on(kind)(outbox_changed)


@on(e.ItemSettled)
def item_settled(track: Track, event: e.ItemSettled) -> Track:
    if track.question is None or track.question.id != event.id:
        return notice_settled(track, event)
    sent_back = track.question.kind is ItemKind.GUARD and event.action is Action.ANSWER
    if track.question.kind is ItemKind.USAGE_LIMIT:  # A person may have topped up either agent.
        switched_from = track.switched_from and replace(track.switched_from, free_at=0)
        track = replace(
            track, switched_from=switched_from, tries=replace(track.tries, usage_waits=0)
        )
    claim = None if sent_back else track.claim
    return replace(track, question=track.displaced, displaced=None, claim=claim)


def notice_settled(track: Track, event: e.ItemSettled) -> Track:
    """A blocked item that is rejected can get no answer, so it is tried again if work goes on."""
    if event.action is Action.REJECT:
        track = replace(track, blocked=tuple(one for one in track.blocked if one.item != event.id))
    return replace(track, notices=tuple(item for item in track.notices if item.id != event.id))


# Moving to another workspace, and what is kept on the remote for that.


@on(e.TrackMoved)
def moved(track: Track, event: e.TrackMoved) -> Track:
    """`tree` stays what the latest round saw, since an open question may be about that."""
    return replace(
        track,
        assignment=event.assignment,
        phase=Ready() if isinstance(track.phase, Preparing | Queued) else track.phase,
        session=replace(track.session, retired=True, running=False),
        prepared=False,
        has_slot=False,
    )


@on(e.RepositoryMoved)
def repository_moved(track: Track, event: e.RepositoryMoved) -> Track:
    return replace(track, assignment=event.assignment)


@on(e.IterationAbandoned)
def iteration_abandoned(track: Track, event: e.IterationAbandoned) -> Track:
    """The iteration keeps its number, and all that it spent stays spent."""
    kept, baseline = track.checkpoint, track.baseline
    return replace(
        track,
        phase=Ready() if isinstance(track.phase, Keeping | Shelving) else track.phase,
        claim=None,
        rejected=None,
        draft="",
        queue=track.from_people,
        tries=Tries(),
        progress=track.accepted_progress,
        origin=track.origin if kept else None,
        base=None,
        baseline=baseline if kept and baseline and baseline.tree == kept.tree else None,
        marks=(),
        stalls=0,
    )


@on(e.CheckpointStarted)
def checkpoint_started(track: Track, event: e.CheckpointStarted) -> Track:
    phase = Keeping(event.tree, event.claim, event.unverified, accepted=False)
    return replace(closing(track), phase=phase)


@on(e.CheckpointPushed)
def checkpoint_pushed(track: Track, event: e.CheckpointPushed) -> Track:
    return replace(track, checkpoint=event.checkpoint)


@on(e.ChoreRequested)
def chore_requested(track: Track, event: e.ChoreRequested) -> Track:
    return replace(track, remote_task=event.remote_task, remote_tasks=track.remote_tasks + 1)


@on(e.ChoreFinished)
def chore_finished(track: Track, event: e.ChoreFinished) -> Track:
    return replace(track, remote_task=None, remote_task_error=event.trouble)


# CI repair.


MAX_HISTORY = 50  # Superseded attempts are free, so nothing else bounds their number.


@on(e.TrackStoodBy)
def track_stood_by(track: Track, event: e.TrackStoodBy) -> Track:
    return replace(track, phase=Ended(Conclusion(Outcome.COMPLETE, "CI gave it nothing to mend")))


@on(e.RepairEnabled)
def repair_enabled(track: Track, event: e.RepairEnabled) -> Track:
    old = track.repairs
    return replace(track, repairs=Repairs(event.policy, old.enabled + 1, old.number))


@on(e.RepairDisabled)
def repair_disabled(track: Track, event: e.RepairDisabled) -> Track:
    notices = tuple(item for item in track.notices if item.kind is not ItemKind.ACCESS)
    repairs = replace(track.repairs, disabled=(event.result, event.summary))
    return replace(track, repairs=repairs, notices=notices)


@on(e.AttemptOpened)
def attempt_opened(track: Track, event: e.AttemptOpened) -> Track:
    attempt = Attempt(event.number, event.sha, event.failures)
    return replace(track, repairs=replace(track.repairs, number=event.number, attempt=attempt))


@on(e.RepairAsked)
def repair_asked(track: Track, event: e.RepairAsked) -> Track:
    attempt = replace(_attempt(track), step=event.step, want=event.want, answer=None)
    track = replace(track, repairs=replace(track.repairs, attempt=attempt))
    return (
        track
        if isinstance(event.want, repair_protocol.Work)
        else replace(track, repair_evidence=None)
    )


@on(e.RepairAnswered)
def repair_answered(track: Track, event: e.RepairAnswered) -> Track:
    attempt = replace(_attempt(track), answer=event.answer)
    return replace(track, repairs=replace(track.repairs, attempt=attempt))


@on(e.ErrandStarted)
def errand_started(track: Track, event: e.ErrandStarted) -> Track:
    """The loop begins again with its limits reset, and the red commit is the guard's baseline."""
    repairs = replace(track.repairs, attempt=replace(_attempt(track), dispatched=True))
    return replace(
        afresh(track), repairs=repairs, repair_evidence=event.evidence, origin=None, base=None
    )


@on(e.AttemptClosed)
def attempt_closed(track: Track, event: e.AttemptClosed) -> Track:
    old, attempt = track.repairs, _attempt(track)
    line = f"{attempt.number}. {attempt.sha[:8]}: {event.result.words}. {event.summary}"
    hopeless = event.result is repair_protocol.Result.UNREPAIRABLE
    tried = event.charged or not (hopeless or event.result is repair_protocol.Result.SUPERSEDED)
    repairs = replace(
        old,
        attempt=None,
        used=old.used + event.charged,
        seen=(*old.seen, attempt.sha) if tried else old.seen,
        hopeless=attempt.sha if hopeless else None,
        history=(*old.history, line)[-MAX_HISTORY:],
        latest=event.result,
    )
    return replace(track, repairs=repairs, repair_evidence=None)


def _attempt(track: Track) -> Attempt:
    assert track.repairs.attempt is not None
    return track.repairs.attempt
