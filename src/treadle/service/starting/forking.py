"""Turning a `fork` into the `run --worktree` that it stands for."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.settings import Fork
from treadle.actors.track.state import Track
from treadle.errors import TreadleError
from treadle.runtime.replica import decode
from treadle.service.containment.authority import require_person
from treadle.service.settings import config
from treadle.service.starting import worktrees
from treadle.service.starting.offering import require_own_repository
from treadle.service.starting.preparation import Request, Work
from treadle.service.tracks import Tracks
from treadle.text.excerpts import headline, listed
from treadle.workspace.history import History
from treadle.workspace.worktrees import Repository

STEM = 40  # Of the parent's name, so that a fork of a fork still has a valid one.

DECIDED = {
    "worktree": "a fork always has a worktree. Leave out --no-worktree.",
    "base": "a fork starts from the tree of its --iteration. Leave out --base.",
    "plan": "a fork keeps its track's plan, or lack of one. Leave out --plan.",
    "advisory_gates": "a fork keeps its track's gates. To choose other checks, give --check.",
    "focus": "a fork keeps its track's task. Leave out --focus.",
}
"""The options of `run` that forking itself decides, and what to tell someone who gives one."""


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
    """The settings come from the log and the flags, and from no file that an agent can write."""
    require_person(tracks.home, "fork a track")  # It inherits all that the parent was granted.
    for key, refusal in DECIDED.items():
        if key in flags and (key, flags[key]) != ("worktree", True):
            raise TreadleError(refusal)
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
            f"They were under refs/treadle/{parent}/. Fetch those from a copy of the repository."
        )
    history = History(repository, tip_of(track, repository))
    message = f"{headline(assignment.task, 56)} (iteration {iteration})"
    inherited = asdict(track.settings)
    if "harness" in flags:
        del inherited["instructions"]
    given = config.overlay(inherited, flags)
    base = worktree.base if worktree else history.beneath(*start).id
    return Request(
        assignment.task,
        name_for(tracks, parent, iteration, name),
        {**given, "worktree": True, "base": base},
        folder,
        environment,
        Work(assignment.task, track.plan),
        configurable=(),
        base_branch=worktree.base_branch if worktree else assignment.branch,
        fork=Fork(parent, iteration, history.commit_of(*step, message), start.tree),
    )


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


def name_for(tracks: Tracks, parent: str, iteration: int, typed: str | None) -> str:
    """As with `run`, repeating the command finds the track that it started."""
    taken = set(tracks.names())

    def is_this_fork(name: str) -> bool:
        fork = tracks.get(name).assignment.fork
        return fork is not None and (fork.track, fork.iteration) == (parent, iteration)

    if typed is not None:
        if typed in taken and not is_this_fork(typed):
            raise TreadleError(f"the name {typed} belongs to another track. Choose another.")
        return typed
    stem = f"{parent[:STEM].rstrip('._-')}-from-{iteration}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(
        name
        for name in names
        if name not in taken or (is_this_fork(name) and not tracks.get(name).conclusion)
    )
