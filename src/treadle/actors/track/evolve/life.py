"""Starting, halting, resuming and ending."""

from msgspec.structs import replace

from treadle.actors.track import events as e
from treadle.actors.track.contract import first_standing
from treadle.actors.track.evolve.table import closing, on
from treadle.actors.track.state import (
    Bench,
    Ended,
    Finishing,
    Paused,
    Ready,
    Track,
    Tries,
)


@on(e.TrackStarted)
def started(track: Track, event: e.TrackStarted) -> Track:
    return Track(
        event.assignment,
        event.settings,
        event.plan,
        event.handover,
        iteration=event.handover.iteration - 1 if event.handover else 0,
        standing=first_standing(event.plan) if event.plan else None,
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
    phase = Ready() if isinstance(track.phase, Paused) else track.phase
    return replace(track, phase=phase, halt=event.halt, revision=track.revision + 1)


@on(e.TrackPaused)
def paused(track: Track, event: e.TrackPaused) -> Track:
    return replace(closing(track), phase=Paused(), halt=None)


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
        track.plan,
        pinned=track.pinned,
        benched=track.benched,
        standing=track.agreed_standing,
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
    return replace(closing(track), phase=Finishing(event.conclusion))


@on(e.TrackEnded)
def ended(track: Track, event: e.TrackEnded) -> Track:
    """A track that is resumed tries its blocked items again."""
    answered = tuple(item for item in track.blocked if item.answer is not None)
    return replace(
        track, phase=Ended(event.conclusion), halt=None, question=None, notices=(), blocked=answered
    )
