"""Moving to another workspace, and what is kept on the remote for that."""

from msgspec.structs import replace

from treadle.actors.track import events as e
from treadle.actors.track.evolve.table import closing, on
from treadle.actors.track.state import Keeping, Preparing, Queued, Ready, Shelving, Track, Tries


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
        standing=track.agreed_standing,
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
    return replace(track, chore=event.chore, chores=track.chores + 1)


@on(e.ChoreFinished)
def chore_finished(track: Track, event: e.ChoreFinished) -> Track:
    return replace(track, chore=None, chore_trouble=event.trouble)
