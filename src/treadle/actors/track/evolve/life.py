"""Starting, halting, resuming and ending."""

from msgspec.structs import replace

from treadle.actors.inbox import ItemKind
from treadle.actors.track import events as e
from treadle.actors.track.contract import first_standing
from treadle.actors.track.evolve.table import closing, implying, on
from treadle.actors.track.news import of_end
from treadle.actors.track.state import (
    Bench,
    Ended,
    Finishing,
    Paused,
    Preparing,
    Queued,
    Ready,
    Track,
    Tries,
)
from treadle.actors.track.values import OF_FILES, OF_REPAIR


@on(e.TrackStarted)
def started(track: Track, event: e.TrackStarted) -> Track:
    return Track(
        event.assignment,
        event.settings,
        plan=event.plan,
        handover=event.handover,
        iteration=event.handover.iteration - 1 if event.handover else 0,
        standing=first_standing(event.plan) if event.plan else None,
        origin=event.assignment.fork.origin if event.assignment.fork else None,
    )


@on(e.SettingsChanged)
def settings_changed(track: Track, event: e.SettingsChanged) -> Track:
    pinned = track.pinned and "model" not in event.changed
    benched = (
        None if {"agent", "agent_command", "fallback_agent"} & set(event.changed) else track.benched
    )
    return replace(
        track, settings=event.settings, pinned=pinned, benched=benched, revision=track.revision + 1
    )


@on(e.ModelPinned)
def model_pinned(track: Track, event: e.ModelPinned) -> Track:
    settings = replace(track.settings, model=event.model, effort=event.effort)
    return replace(track, settings=settings, pinned=True)


@on(e.AgentSwitched)
def agent_switched(track: Track, event: e.AgentSwitched) -> Track:
    new, benched = event.agent, Bench(track.settings.chosen_agent, event.reset)
    settings = replace(
        track.settings,
        agent=new.name,
        agent_command=new.command,
        model=new.model,
        effort=new.effort,
    )
    return replace(track, settings=settings, pinned=new.model is not None, benched=benched)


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
    litter = tuple(dict.fromkeys(track.litter + event.litter))
    return replace(track, phase=Ready(), prepared=prepared, litter=litter)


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
        benched=track.benched,
        repairs=track.repairs,
        notices=track.notices,
        standing=track.agreed_standing,
        run=track.run + 1,
        session=replace(track.session, retired=True),
        queue=track.from_people,
        origin=track.origin,
        base=track.base,
        work=track.work,
        tree=track.tree,
        withheld=track.withheld,
        litter=track.litter,
        serial=track.serial,
        revision=track.revision,
        prompts=track.prompts,
        items=track.items,
        checkpoint=track.checkpoint,
        chore=track.chore,
        chores=track.chores,
        outbox=track.outbox,
    )


@on(e.OutcomeDecided)
def outcome_decided(track: Track, event: e.OutcomeDecided) -> Track:
    return replace(closing(track), phase=Finishing(event.conclusion))


@on(e.TrackEnded)
def ended(track: Track, event: e.TrackEnded) -> Track:
    """A track that is resumed tries its blocked items again."""
    if not track.errand:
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
