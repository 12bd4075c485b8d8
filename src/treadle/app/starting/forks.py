"""Turning a `fork` into the `run --worktree` that it stands for."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import asdict, replace

from treadle.actors.commit_messages import subject_in
from treadle.actors.plans import Plan
from treadle.actors.settings import Assignment, Fork
from treadle.actors.track.actor import TRACK
from treadle.actors.track.events import ClaimAccepted
from treadle.actors.track.plan_edits import agreed_items
from treadle.actors.track.plan_rules import initial_progress
from treadle.actors.track.state import Track
from treadle.adapters.git.git import BRANCHES, Git, text
from treadle.adapters.git.repository import FirstParents, Repository
from treadle.adapters.git.trees import Tree
from treadle.adapters.plans.loader import load_plan
from treadle.app import worktrees
from treadle.app.authority import require_person
from treadle.app.settings import config
from treadle.app.starting.request import StartRequest, TrackWork, numbered
from treadle.app.starting.start import harness_of, task_of
from treadle.app.tracks import Tracks, require_not_item
from treadle.app.worktrees import require_own_repository
from treadle.engine.replica import decode
from treadle.errors import TreadleError
from treadle.text.git import private_ref
from treadle.text.shorten import headline, listed
from treadle.views.history import Events, TrackHistory, history_of
from treadle.views.item_history import ItemRecord
from treadle.views.own_history import DatedTree, IterationRecord

MAX_STEM = 40  # Of the parent's name, so that a fork of a fork still has a valid one.


def request(
    tracks: Tracks,
    parent: str,
    iteration: int,
    name: str | None,
    flags: config.Layer,
    environment: Mapping[str, str],
) -> StartRequest:
    require_person(tracks.home, "fork a track")  # It inherits all that the parent was granted.
    if flags.get("worktree") is False:
        raise TreadleError("a fork always has a worktree. Leave out --no-worktree.")
    require_own_repository(tracks.get(parent).assignment, "fork it")
    require_not_item(parent)
    track = tracks.local(parent, "fork it")
    assignment, worktree = track.assignment, track.assignment.worktree
    events = [(one, decode(TRACK, one)) for one in tracks.log.read(TRACK.stream(parent))]
    start, accepted = fork_trees(events, track, iteration)
    then = as_accepted(events, track.run.number, iteration)
    folder = Path(assignment.repository, assignment.subfolder)
    if not folder.is_dir():
        raise TreadleError(f"{parent} was started in {folder}, which has gone. Put it back first.")
    repository = Repository(folder, environment)
    if any(
        repository.run("cat-file", "-e", tree, allow=(0, 1)).returncode
        for tree, _ in (start, accepted)
    ):
        raise TreadleError(
            f"{assignment.repository} no longer has the snapshots of {parent}. "
            f"They were under {private_ref(parent)}. Fetch those from a copy of the repository."
        )
    history = FirstParents(repository, tip_of(track, repository))
    message = subject_in(assignment.commit_style, headline(assignment.task, 300))
    waived = bool(track.work.waiver or (assignment.fork and assignment.fork.waived))
    commit = history.commit_of(*accepted, message)
    standing = tuple(prompt.text for prompt in track.standing_prompts)
    fork = Fork(parent, iteration, commit, start.tree, waived, then.memory.lessons, standing)
    if "base" in flags:
        base = common_ancestor(repository, flags["base"], fork)
        base_branch = repository.local_branch(flags["base"])
    elif worktree:
        base, base_branch = worktree.base, worktree.base_branch
    else:
        base, base_branch = history.beneath(*start).id, assignment.branch
    work = inherited_work(track, then, fork, flags, environment)
    return StartRequest(
        work.task,
        name_for(tracks, fork, work, name),
        {**inherited_settings(track, work, flags), "worktree": True, "base": base},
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


def fork_trees(events: Events, track: Track, iteration: int) -> tuple[DatedTree, DatedTree]:
    """The tree that the guard compares with, and the one accepted in the latest run."""
    history = history_of(events, IterationRecord, ItemRecord)
    landed = {
        one.iteration: DatedTree(one.new_tree, one.ended.time)
        for one in history.all(ItemRecord)
        if one.commit and one.ended and one.run == history.run.number
    }
    accepted = landed | {
        one.number: one.accepted
        for one in history.all(IterationRecord)
        if one.accepted and one.run == history.run.number
    }
    if not accepted or track.work.start_tree is None:
        raise TreadleError(
            f"{track.name} has no accepted iteration to fork from. "
            "To start afresh, use `treadle run --worktree`."
        )
    if iteration not in accepted:
        newest_first = listed([str(number) for number in sorted(accepted, reverse=True)])
        raise TreadleError(
            f"{track.name} has no accepted iteration {iteration}. Choose from: {newest_first}."
        )
    return DatedTree(track.work.start_tree, history.origin_time), accepted[iteration]


def as_accepted(events: Events, run: int, iteration: int) -> Track:
    """The track when the work of that iteration was last accepted, or its item landed."""
    track = found = TRACK.initial
    history, landing = TrackHistory(ItemRecord), 0
    for _, event in history.follow(events):
        track, item = TRACK.evolve(track, event), history.item
        there = (track.run.number, track.iteration.number) == (run, iteration)
        if there and isinstance(event, ClaimAccepted):
            found, landing = track, 0
        elif item and item.commit and (item.run, item.iteration) == (run, iteration):
            found, landing = track, item.landing
    return with_ticks_of(landing, found, history.all(ItemRecord)) if landing else found


def with_ticks_of(landing: int, track: Track, items: list[ItemRecord]) -> Track:
    """A track can hear of landings in another order than that of their commits."""
    assert track.plan
    assert track.accepted_progress
    done = {one.key: one.landing <= landing for one in items if one.commit}
    agreed = agreed_items(track.plan, track.accepted_progress).values()
    ticked = tuple(replace(one, done=done.get(one.key, one.done)) for one in agreed)
    plan = replace(track.plan, items=ticked)
    run, work = (
        replace(track.run, baseline=None),
        replace(track.work, progress=initial_progress(plan)),
    )
    return replace(track, plan=plan, run=run, work=work)


def tip_of(track: Track, repository: Repository) -> str:
    assignment = track.assignment
    if assignment.worktree:
        tip = worktrees.linked_tree(assignment, repository.environment).tip()
        return tip or assignment.worktree.base
    branch = assignment.branch and repository.commit(BRANCHES + assignment.branch)
    if tip := branch or repository.commit("HEAD"):
        return tip
    raise TreadleError(f"{assignment.repository} has no commit to branch from. Make one first.")


def name_for(tracks: Tracks, fork: Fork, work: TrackWork, typed: str | None) -> str:
    """As with `run`, repeating the command finds the track that it started."""

    def is_this_fork(name: str) -> bool:
        other = tracks.get(name)
        theirs, paths = other.assignment.fork, {one and one.path for one in (work.plan, other.plan)}
        same_work = work.task == other.assignment.task and len(paths) == 1
        point = theirs and (theirs.track, theirs.iteration)
        return same_work and point == (fork.track, fork.iteration)

    if typed is not None:
        if typed in tracks and not is_this_fork(typed):
            raise TreadleError(f"the name {typed} belongs to another track. Choose another.")
        return typed
    stem = f"{fork.track[:MAX_STEM].rstrip('._-')}-from-{fork.iteration}"
    return next(
        name
        for name in numbered(stem)
        if name not in tracks or (is_this_fork(name) and not tracks.get(name).conclusion)
    )


# What a fork inherits: its parent's work and settings as the log has them, but for the flags


def inherited_work(
    parent: Track, then: Track, fork: Fork, flags: config.Layer, environment: Mapping[str, str]
) -> TrackWork:
    assignment, plan = parent.assignment, inherited_plan(parent, then)
    task, folder = assignment.task, Path(assignment.repository, assignment.subfolder)
    if "plan" in flags:
        from_plan = plan and (plan.bundle or task == task_of(plan, folder))
        plan, its_task = read_plan(flags["plan"], assignment, fork, environment)
        task = its_task if from_plan or plan.bundle else task
    if "focus" in flags:
        task = harness_of(flags, folder, environment).focus(flags["focus"]).strip()
    return TrackWork(task, plan)


def inherited_plan(parent: Track, then: Track) -> Plan | None:
    """The fork's files lack a person's later edits of the plan, but what was skipped stays so."""
    if not (parent.plan and then.plan and then.accepted_progress):
        return None
    items = tuple(agreed_items(then.plan, then.accepted_progress).values())
    return replace(then.plan, items=items, skipped=parent.plan.skipped)


def read_plan(
    typed: str, parent: Assignment, fork: Fork, environment: Mapping[str, str]
) -> tuple[Plan, str]:
    """The plan and its own task, from the tree in which the agent will be held to them."""
    here = Path(parent.repository, parent.subfolder)
    path = os.path.relpath(here / os.path.expanduser(typed), here)  # noqa: PTH111  Path's raises.
    tree = Tree(Git(Path(parent.repository), environment), fork.commit)
    with TemporaryDirectory() as scratch:
        root = Path(scratch, "tree").resolve()
        tree.check_out(tree.entries, Path(scratch), into=root)
        try:
            plan = load_plan(path, root / parent.subfolder, root)
            return plan, task_of(plan, root / parent.subfolder)
        except TreadleError as error:
            problem = str(error).replace(str(root), parent.repository)
            raise TreadleError(
                f"in the files as iteration {fork.iteration} of {fork.track} left them: {problem}"
            ) from None


def inherited_settings(parent: Track, work: TrackWork, flags: config.Layer) -> config.Layer:
    """As flags of `run`. `treadle.toml` gives none, since an agent may have written it."""
    inherited = asdict(parent.settings)
    if "harness" in flags:
        del inherited["instructions"]
    if "advisory_gates" in flags and not (work.plan and work.plan.gates):
        raise TreadleError("--advisory-gates needs a plan that has gates. Leave it out.")
    if flags.keys() & {"plan", "advisory_gates"}:
        old = {gate.name for gate in parent.plan.gates} if parent.plan else set()
        inherited["checks"] = tuple(one for one in parent.settings.checks if one.name not in old)
    else:
        inherited["advisory_gates"] = True  # Any that it enforced are among its checks already.
    return config.overlay(inherited, flags)
