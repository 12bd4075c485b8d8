"""Wires each of a track's effects, and its sessions', to the code that performs it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import trio
from msgspec.structs import replace

from treadle.actors.base import Effect, Value
from treadle.actors.ci import Observe
from treadle.actors.outbox import Notify
from treadle.actors.repair.pending import Step
from treadle.actors.session.messages import JobsEnded
from treadle.actors.session.pending import AwaitBackground, Conduct, EndJobs
from treadle.actors.track.messages import (
    ChoreDone,
    Kept,
    Shelved,
    Snapshot,
    Swapped,
    Swept,
    Vanished,
)
from treadle.actors.track.pending import (
    DoChore,
    InWorkspace,
    Keep,
    Prepare,
    Restore,
    RunCheck,
    SetAside,
    Swap,
    Sweep,
    TakeSnapshot,
)
from treadle.actors.track.state import Track
from treadle.plans.loading import read_plan
from treadle.process.launcher import Launcher
from treadle.runtime.host import Report
from treadle.service.checks import run_check
from treadle.service.cleanup.ended import retire
from treadle.service.containment.grounds import Grounds
from treadle.service.effects.checkpoints import Courier
from treadle.service.effects.readying import make_ready
from treadle.service.effects.site import Site
from treadle.service.notifications.sending import send
from treadle.service.starting.worktrees import is_absent
from treadle.service.tracks import Tracks
from treadle.service.turns.background import await_background
from treadle.service.turns.conducting import conduct
from treadle.workspace.git import GitError
from treadle.workspace.guard import Guard
from treadle.workspace.snapshots import Workspace


class Performer:
    def __init__(
        self,
        tracks: Tracks,
        track: Track,
        launcher: Launcher,
        environment: Mapping[str, str],
        lease: Path | None = None,
    ) -> None:
        self.assignment = assignment = track.assignment
        self.tracks, self.home, self.plan = tracks, tracks.home, track.plan
        self.checkpoint, self.litter = track.checkpoint, track.litter
        spool = self.home.spool(assignment.id)
        grounds = Grounds(Path(assignment.workspace), self.home, Path(assignment.repository))
        self.site = Site(spool, launcher, environment, grounds, tracks.quota, lease)
        self.open_workspace()

    @property
    def courier(self) -> Courier:
        return Courier(self.site, self.assignment)

    def open_workspace(self) -> None:
        root, site = Path(self.assignment.workspace), self.site
        self.workspace = Workspace(root, site.spool / "git", site.environment)
        self.guard = Guard(root, self.assignment.subfolder, site.spool / "guard", site.environment)

    async def __call__(self, effect: Effect, report: Report) -> Value:
        match effect:
            case Conduct():
                return await conduct(self.site, effect, report)
            case AwaitBackground():
                return await await_background(self.site, effect)
            case Prepare():
                if self.assignment.anywhere:
                    await self.courier.bring(effect.checkpoint, effect.litter)
                # What was learnt of an earlier worktree does not hold for a new one.
                self.open_workspace()
                return await make_ready(self.site, self.assignment, self.workspace, effect)
            case InWorkspace() | RunCheck() if is_absent(self.assignment):
                if isinstance(effect, RunCheck):
                    await self.site.job(effect.key).end()
                return Vanished(effect.key)
            case Keep(push=True):
                kept = await trio.to_thread.run_sync(self.keep, effect)
                return replace(kept, checkpoint=await self.courier.keep(effect))
            case DoChore(key, "push_branch", checkpoint) if checkpoint:
                await self.courier.push_branch(checkpoint)
                return ChoreDone(key)
            case DoChore(key, "hand_in"):
                return ChoreDone(key, await self.courier.hand_in(effect))
            case DoChore(key, "clean_up"):
                where = self.home, self.assignment.name, self.site.environment
                return ChoreDone(key, trouble=await trio.to_thread.run_sync(retire, *where))
            case Observe() | Step():
                return await self.repair(effect, report)
            case RunCheck():
                return await run_check(self.site, self.assignment, effect)
            case Notify():
                return await send(self.site, self.home, effect)
            case EndJobs(jobs=jobs):
                async with trio.open_nursery() as nursery:
                    for job in jobs:
                        nursery.start_soon(self.site.job(job).end)
                return JobsEnded(jobs)
        return await trio.to_thread.run_sync(self.in_workspace, effect)

    async def repair(self, effect: Observe | Step, report: Report) -> Value:
        from treadle.service.repairs import performing  # Only repair needs an HTTP client.

        if self.assignment.anywhere and not self.courier.arrived:
            await self.courier.bring(self.checkpoint, self.litter)
        return await performing.perform(self.tracks, self.site, effect, report)

    def in_workspace(self, effect: Effect) -> Value:
        workspace = self.workspace
        match effect:
            case TakeSnapshot(key, litter, origin, protect, progress_size, message, ref):
                if message:
                    with suppress(GitError):
                        workspace.commit(message, litter)
                tree, head, _ = workspace.snapshot(litter)
                if ref:
                    workspace.keep(ref, tree)
                folder = Path(self.assignment.folder)
                reading = read_plan(self.plan, folder, head, progress_size) if self.plan else None
                return Snapshot(key, tree, reading, self.guard.protected(origin, tree, protect))
            case Swap():
                return Swapped(effect.key, self.guard.swap(effect))
            case Restore(key, litter, swap):
                saved = self.guard.restore(swap)
                swept = workspace.sweep(litter)
                return Swept(key, swept.tree, swept.litter, saved)
            case Sweep(key, litter):
                swept = workspace.sweep(litter)
                return Swept(key, swept.tree, swept.litter)
            case SetAside(key, litter, ref, base):
                tree = workspace.snapshot(litter).tree
                begun = self.site.spool / f"{key}.kept"
                if not begun.exists():  # After a kill, the tree may be half put back.
                    workspace.keep(ref, tree)
                    begun.touch()
                workspace.revert(tree, base)
                return Shelved(key, ref)
            case Keep():
                return self.keep(effect)
        raise TypeError(f"nothing performs {effect}")

    def keep(self, effect: Keep) -> Kept:
        workspace, message = self.workspace, effect.commit_message
        workspace.keep(effect.ref, effect.tree)
        commit = workspace.commit(message, effect.litter) if message else None
        worktree = self.assignment.worktree if message else None
        size = workspace.lines_changed(worktree.base, effect.tree) if worktree else None
        return Kept(effect.key, effect.ref, commit, size)
