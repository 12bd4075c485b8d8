"""Wires each of a track's effects, and its sessions', to the code that performs it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import trio
from msgspec.structs import replace
from trio.to_thread import run_sync

from treadle.actors.checks import JUDGED, Reports
from treadle.actors.ci import Observe
from treadle.actors.outbox import Notify
from treadle.actors.repair import Step
from treadle.actors.session import AwaitBackground, EndJobs, JobsEnded, RunTurn, TurnRan
from treadle.actors.track.messages import Checked, RemoteTaskDone, WorktreeGone
from treadle.actors.track.pending import DoRemoteTask, InWorkspace, Prepare, RunCheck, SaveWork
from treadle.actors.track.state import Track
from treadle.adapters.sandbox import SandboxPaths
from treadle.app.cleanup import retire
from treadle.app.effects.checkpoints import CheckpointSync
from treadle.app.effects.checks import run_check
from treadle.app.effects.checks.fresh import run_in_checkout
from treadle.app.effects.context import EffectContext
from treadle.app.effects.files import Files
from treadle.app.effects.notifications import send
from treadle.app.effects.setup import make_ready
from treadle.app.effects.turns.turn_runner import await_background, run_turn
from treadle.app.tracks import Tracks
from treadle.app.worktrees import worktree_missing
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Report
from treadle.engine.jobs.launcher import Launcher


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
        self.tracks, self.home, self.track = tracks, tracks.home, track
        spool = self.home.spool(assignment.id)
        sandbox_paths = SandboxPaths(
            Path(assignment.workspace), self.home, Path(assignment.repository)
        )
        self.context = EffectContext(
            spool, launcher, environment, sandbox_paths, tracks.quota, lease
        )
        self.files = Files(track, self.home, self.context.environment)

    @property
    def checkpoint_sync(self) -> CheckpointSync:
        return CheckpointSync(self.context, self.track)

    async def __call__(self, effect: Effect, report: Report) -> Value:
        match effect:
            case RunTurn():
                return await self.turn(effect, report)
            case AwaitBackground():
                return await await_background(self.context, effect)
            case Prepare():
                return await self.prepare(effect)
            case InWorkspace() | RunCheck() if worktree_missing(self.assignment):
                if isinstance(effect, RunCheck):
                    await self.context.job(effect.key).end()
                return WorktreeGone(effect.key)
            case SaveWork(push=True):
                kept = await run_sync(self.files.keep, effect)
                return replace(kept, checkpoint=await self.checkpoint_sync.keep(effect))
            case DoRemoteTask(key, "push_branch", checkpoint) if checkpoint:
                await self.checkpoint_sync.push_branch(checkpoint)
                return RemoteTaskDone(key)
            case DoRemoteTask(key, "hand_in"):
                return RemoteTaskDone(key, await self.checkpoint_sync.hand_in(effect))
            case DoRemoteTask(key, "clean_up"):
                where = self.home, self.assignment.name, self.context.environment
                return RemoteTaskDone(key, trouble=await run_sync(retire, *where))
            case Observe() | Step():
                return await self.repair(effect, report)
            case RunCheck():
                return await self.check(effect)
            case Notify():
                return await send(self.context, self.home, effect)
            case EndJobs(jobs=jobs):
                async with trio.open_nursery() as nursery:
                    for job in jobs:
                        nursery.start_soon(self.context.job(job).end)
                if not worktree_missing(self.assignment):
                    await run_sync(self.files.agent_gone)
                return JobsEnded(jobs)
        return await run_sync(self.files.perform, effect)

    async def repair(self, effect: Observe | Step, report: Report) -> Value:
        from treadle.app.effects import repairs  # Only repair needs an HTTP client.

        if self.assignment.anywhere and not self.checkpoint_sync.arrived:
            await self.checkpoint_sync.bring(self.track.remote.checkpoint)
        git_for = partial(repairs.RealRepairGit, self.tracks, self.context)
        ci = repairs.RealCi(self.context)
        return await repairs.perform(self.tracks, ci, git_for, effect, report)

    async def prepare(self, effect: Prepare) -> Value:
        if self.assignment.anywhere:
            await self.checkpoint_sync.bring(effect.checkpoint)
        # What was learnt of an earlier worktree does not hold for a new one.
        self.track = replace(self.track, settings=replace(self.track.settings, copy=effect.copy))
        self.files = Files(self.track, self.home, self.context.environment)
        return await make_ready(self.context, self.files.workspace, effect)

    async def turn(self, effect: RunTurn, report: Report) -> TurnRan:
        if worktree_missing(self.assignment):
            return await run_turn(self.context, effect, report)
        if not (effect.bounds.interrupt or self.context.job(effect.key).taken()):
            await run_sync(self.files.before_turn)
        ran = await run_turn(self.context, effect, report)
        finish, names = ran.finish, (effect.key, *effect.jobs)
        ended = None if finish.jobs else max(self.context.job(name).last_active() for name in names)
        if lost := await run_sync(self.files.after_turn, effect.key, ended):
            finish = replace(finish, result=replace(finish.result, overwritten=lost))
        return replace(ran, finish=finish)

    async def check(self, effect: RunCheck) -> Checked:
        """In a person's checkout, a judge's edits could not be told from theirs and undone."""
        files, source = self.files, effect.check.source
        begun = self.context.job(effect.key).taken()
        if effect.key == effect.opener and not (begun or effect.setting_up or effect.guarding):
            await run_sync(lambda: files.before_checks(fresh=effect.fresh))
        if source.kind in JUDGED:  # Its snapshots read every file that has changed.
            await run_sync(lambda: files.after_checks(fresh=effect.fresh))
        apart = source.kind in JUDGED and not self.assignment.worktree
        if apart and not (files.checkout.exists or begun):
            await run_sync(
                lambda: files.make_checkout(effect.tree, files.outside(), leftovers=True)
            )
        if effect.fresh or (apart and files.checkout.exists):
            checked = await run_in_checkout(self.context, files.checkout, effect, self.assignment)
            # A report that no check writes may be the agent's, which no checkout has.
            if checked.result.passed or not isinstance(source, Reports) or source.command:
                return checked
            if checked.result.summary not in ("no report", "stale report"):
                return checked
        return await run_check(self.context, files.workspace, effect)
