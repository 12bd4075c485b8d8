"""Going on from an earlier job's artifacts, in a clone that has never seen the track."""

from msgspec.structs import replace

from treadle.actors.settings import Assignment
from treadle.actors.track.messages import Move, Resume
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome
from treadle.adapters.git import bundles
from treadle.adapters.git.git import Git, Location, locate
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing, peek
from treadle.adapters.home import Home
from treadle.adapters.replay import export as exports
from treadle.app import occupancy, worktrees
from treadle.app.authority import require_person
from treadle.app.ci.artifacts import Artifacts
from treadle.app.settings import config
from treadle.app.starting.request import StartRequest, new_id
from treadle.app.starting.resume import changed_settings, resume_or_restart, same_task, vet_changes
from treadle.app.starting.start import exclude_home
from treadle.app.tracks import Tracks
from treadle.engine.log.store import MemoryLog
from treadle.engine.presence import locked
from treadle.errors import TreadleError


def continue_from(tracks: Tracks, request: StartRequest, earlier: Artifacts) -> tuple[str, int]:
    """Bring the track into this log, and its work into this clone.

    Gives its name, and the position past which its events are new.
    """
    require_person(tracks.home, "continue a track from its artifacts")
    export = read(earlier)
    name, stored = export.track, Tracks(tracks.home, MemoryLog())
    exports.restore(export, stored.log)
    track = stored.get(name)
    require_same(track, request, earlier)
    location = locate(request.folder, request.environment)
    location = exclude_home(tracks.home, location, request)
    with locked(tracks.home.admission):
        move = None
        if not already_imported(tracks, export, location):
            move = unpack(tracks, export, track, location, request, earlier)
        position = tracks.log.head()
        if move:
            tracks.move(name, move)
    track = tracks.get(name)
    if (status := tracks.status(track)).host_pid:
        raise occupancy.hosted_already(status)
    if status.outcome is not Outcome.COMPLETE:
        resume = Resume(new_flags(tracks.home, track, request), by=request.by)
        resume_or_restart(tracks, name, resume, request.environment)
    return name, position


def new_flags(home: Home, track: Track, request: StartRequest) -> config.Layer:
    """A workflow gives every job the same flags, and those must change nothing."""
    keys = changed_settings(home, track, request.flags)
    return {key: value for key, value in request.flags.items() if key in keys}


def read(earlier: Artifacts) -> exports.Export:
    for path in (earlier.export, earlier.bundle):
        if not path.is_file():
            raise TreadleError(
                f"there is no {path.name} in {earlier.folder}. "
                "Give --continue-from the folder that an earlier job had as --out."
            )
    return exports.read(earlier.export)


def require_same(track: Track, request: StartRequest, earlier: Artifacts) -> None:
    """A task's file has another path in each clone, so only a typed task can be compared."""
    typed = request.task is not None and not request.task_source
    other_task = typed and not same_task(track.assignment, request)
    if other_task or request.name not in (None, track.name):
        raise TreadleError(
            f"{earlier.folder} holds {track.name}, which has another task or name. "
            "Leave out TASK and --name to continue it, or --continue-from to start afresh."
        )


def already_imported(tracks: Tracks, export: exports.Export, location: Location) -> bool:
    """Whether the same command has been typed here before, and the track has gone on since."""
    last = {record.stream: record for record in export.records}.values()
    ours = [tracks.log.at(record.stream, record.version) for record in last]
    if [record and record.hash for record in ours] != [record.hash for record in last]:
        return False
    track = tracks.get(export.track)
    moved_on = any(tracks.log.at(record.stream, record.version + 1) for record in last)
    return moved_on and track.assignment.repository == str(location.root)


def unpack(
    tracks: Tracks,
    export: exports.Export,
    track: Track,
    location: Location,
    request: StartRequest,
    earlier: Artifacts,
) -> Move:
    tips = {stream: tracks.log.last(stream) for stream in export.end.hashes}
    known = {stream: tip.hash for stream, tip in tips.items() if tip}
    if known and known != export.end.hashes:
        raise TreadleError(
            f"{tracks.home.path} has another history of {track.name}. "
            "Set TREADLE_HOME to an empty folder."
        )
    repository = Repository(location.root, request.environment)
    work = bundles.take(repository, earlier.bundle, track.name)
    assignment = replace(
        track.assignment,
        id=new_id(track.name),
        workspace=str(location.root),
        machine=tracks.home.machine,
        source=request.task_source
        if request.task and request.task_source
        else track.assignment.source,
    )
    if assignment.worktree:
        assignment = into_worktree(assignment, tracks.home, repository, work)
        put_files(replace(track, assignment=assignment), repository, work.tree)
    else:
        occupancy.require_free(tracks, replace(track, assignment=assignment))
        into_clone(replace(track, assignment=assignment), repository, work)
        assignment = replace(assignment, branch=repository.head().branch)
    flags = {} if track.conclusion else new_flags(tracks.home, track, request)
    here = replace(track, assignment=assignment)
    changes = flags and vet_changes(tracks.home, here, flags, request.environment)
    if not known:
        exports.restore(export, tracks.log)
    return Move(assignment, work.tree, changes)


def into_clone(track: Track, git: Repository, work: bundles.BundledWork) -> None:
    """Only files that are saved elsewhere are replaced."""
    now = peek(track, git.environment).tree
    if now not in (git.tree_of("HEAD"), track.work.start_tree, work.tree):
        raise TreadleError(
            f"{git.folder} has uncommitted changes, which the earlier job's work would replace. "
            "Use a fresh clone, or have git ignore them."
        )
    put_files(track, git, work.tree)
    bundles.switch(git, work.head)


def into_worktree(
    assignment: Assignment, home: Home, repository: Repository, work: bundles.BundledWork
) -> Assignment:
    assert assignment.worktree
    began = replace(assignment.worktree, repository=assignment.workspace)
    moved = worktrees.with_worktree(assignment, home, repository, work.head, None, None)
    linked = worktrees.linked_tree(moved, repository.environment)
    linked.make(work.head)
    return replace(moved, worktree=began)


def put_files(track: Track, git: Git, tree: str) -> None:
    with observing(track, git.environment) as workspace:
        workspace.revert(workspace.peek(), tree)
