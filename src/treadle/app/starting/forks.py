"""Turning a `fork` into the `run --worktree` that it stands for."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from treadle.actors.settings import Fork
from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.adapters.git.git import text
from treadle.adapters.git.history import History
from treadle.adapters.git.repository import Repository
from treadle.app import worktrees
from treadle.app.authority import require_person
from treadle.app.settings import config
from treadle.app.starting import inheritance
from treadle.app.starting.anywhere_tracks import require_own_repository
from treadle.app.starting.preparation import Request, Work
from treadle.app.starting.track_names import numbered
from treadle.app.tracks import Tracks
from treadle.engine.replica import decode
from treadle.errors import TreadleError
from treadle.text.excerpts import listed
from treadle.text.git_names import iteration_message, private_ref

STEM = 40  # Of the parent's name, so that a fork of a fork still has a valid one.


class Step(NamedTuple):
    tree: str
    time: float


def request(
    tracks: Tracks,
    parent: str,
    iteration: int,
    name: str | None,
    flags: config.Layer,
    environment: Mapping[str, str],
) -> Request:
    require_person(tracks.home, "fork a track")  # It inherits all that the parent was granted.
    if flags.get("worktree") is False:
        raise TreadleError("a fork always has a worktree. Leave out --no-worktree.")
    require_own_repository(tracks.get(parent).assignment, "fork it")
    track = tracks.local(parent, "fork it")
    assignment, worktree = track.assignment, track.assignment.worktree
    start, step = steps_of(tracks, track, iteration)
    folder = Path(assignment.repository, assignment.subfolder)
    if not folder.is_dir():
        raise TreadleError(f"{parent} was started in {folder}, which has gone. Put it back first.")
    repository = Repository(folder, environment)
    if any(
        repository.run("cat-file", "-e", tree, allow=(0, 1)).returncode for tree, _ in (start, step)
    ):
        raise TreadleError(
            f"{assignment.repository} no longer has the snapshots of {parent}. "
            f"They were under {private_ref(parent)}. Fetch those from a copy of the repository."
        )
    history = History(repository, tip_of(track, repository))
    message = iteration_message(assignment.task, iteration)
    fork = Fork(parent, iteration, history.commit_of(*step, message), start.tree)
    if "base" in flags:
        base = common_ancestor(repository, flags["base"], fork)
        base_branch = repository.local_branch(flags["base"])
    elif worktree:
        base, base_branch = worktree.base, worktree.base_branch
    else:
        base, base_branch = history.beneath(*start).id, assignment.branch
    work = inheritance.work(track, fork, flags, environment)
    return Request(
        work.task,
        name_for(tracks, fork, work, name),
        {**inheritance.settings(track, work, flags), "worktree": True, "base": base},
        folder,
        environment,
        work,
        configurable=(),
        base_branch=base_branch,
        fork=fork,
    )


def common_ancestor(repository: Repository, base: str, fork: Fork) -> str:
    """A fork's files are its iteration's, so `--base` can only say which branch it has left."""
    commit = worktrees.base_commit(repository, base)
    found = repository.run("merge-base", commit, fork.commit, allow=(0, 1)).stdout
    if not found:
        raise TreadleError(
            f"{base} shares no history with {fork.track}. Choose another --base, or leave it out."
        )
    return text(found).strip()


def steps_of(tracks: Tracks, track: Track, iteration: int) -> tuple[Step, Step]:
    """The tree that the guard compares with, and the one accepted in the latest run."""
    accepted: dict[int, Step] = {}
    current, began = 0, 0.0
    for record in tracks.log.read(TRACK.stream(track.name)):
        match decode(TRACK, record):
            case e.BaselineRecorded():
                began = began or record.time
            case e.TrackRestarted():
                accepted.clear()
            case e.ErrandStarted():  # It has a baseline of its own.
                accepted, began = {}, 0.0
            case e.IterationStarted(number):
                current = number
            case e.ClaimAccepted(tree=tree):
                accepted[current] = Step(tree, record.time)
    if not accepted or track.origin is None:
        raise TreadleError(
            f"{track.name} has no accepted iteration to fork from. "
            "To start afresh, use `treadle run --worktree`."
        )
    if iteration not in accepted:
        newest_first = listed([str(number) for number in reversed(accepted)])
        raise TreadleError(
            f"{track.name} has no accepted iteration {iteration}. Choose from: {newest_first}."
        )
    return Step(track.origin, began), accepted[iteration]


def tip_of(track: Track, repository: Repository) -> str:
    assignment = track.assignment
    if assignment.worktree:
        tip = worktrees.linked_tree(assignment, repository.environment).tip()
        return tip or assignment.worktree.base
    branch = assignment.branch and repository.commit(f"refs/heads/{assignment.branch}")
    if tip := branch or repository.commit("HEAD"):
        return tip
    raise TreadleError(f"{assignment.repository} has no commit to branch from. Make one first.")


def name_for(tracks: Tracks, fork: Fork, work: Work, typed: str | None) -> str:
    """As with `run`, repeating the command finds the track that it started."""

    def is_this_fork(name: str) -> bool:
        other = tracks.get(name)
        theirs, same_work = other.assignment.fork, work == Work(other.assignment.task, other.plan)
        point = theirs and (theirs.track, theirs.iteration)
        return same_work and point == (fork.track, fork.iteration)

    if typed is not None:
        if typed in tracks and not is_this_fork(typed):
            raise TreadleError(f"the name {typed} belongs to another track. Choose another.")
        return typed
    stem = f"{fork.track[:STEM].rstrip('._-')}-from-{fork.iteration}"
    return next(
        name
        for name in numbered(stem)
        if name not in tracks or (is_this_fork(name) and not tracks.get(name).conclusion)
    )
