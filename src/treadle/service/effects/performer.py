"""Wires each of a track's effects, and its sessions', to the code that performs it."""

from collections.abc import Mapping
from pathlib import Path

import trio
from msgspec.structs import replace
from trio.to_thread import run_sync

from treadle.actors.base import Effect, Value
from treadle.actors.checks import Reports
from treadle.actors.ci import Observe
from treadle.actors.outbox import Notify
from treadle.actors.repair.pending import Step
from treadle.actors.session.messages import Conducted, JobsEnded
from treadle.actors.session.pending import AwaitBackground, Conduct, EndJobs
from treadle.actors.track.messages import Checked, ChoreDone, Vanished
from treadle.actors.track.pending import DoChore, InWorkspace, Keep, Prepare, RunCheck
from treadle.actors.track.state import Track
from treadle.process.launcher import Launcher
from treadle.runtime.host import Report
from treadle.service.checks import run_check
from treadle.service.checks.fresh import run_in_checkout
from treadle.service.cleanup.ended import retire
from treadle.service.containment.grounds import Grounds
from treadle.service.effects.checkpoints import Courier
from treadle.service.effects.files import Files
from treadle.service.effects.readying import make_ready
from treadle.service.effects.site import Site
from treadle.service.notifications.sending import send
from treadle.service.starting.worktrees import is_absent
from treadle.service.tracks import Tracks
from treadle.service.turns.background import await_background
from treadle.service.turns.conducting import conduct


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
        grounds = Grounds(Path(assignment.workspace), self.home, Path(assignment.repository))
        self.site = Site(spool, launcher, environment, grounds, tracks.quota, lease)
        self.files = Files(track, self.home, self.site.environment)

    @property
    def courier(self) -> Courier:
        return Courier(self.site, self.track)

    async def __call__(self, effect: Effect, report: Report) -> Value:
        match effect:
            case Conduct():
                return await self.turn(effect, report)
            case AwaitBackground():
                return await await_background(self.site, effect)
            case Prepare():
                return await self.prepare(effect)
            case InWorkspace() | RunCheck() if is_absent(self.assignment):
                if isinstance(effect, RunCheck):
                    await self.site.job(effect.key).end()
                return Vanished(effect.key)
            case Keep(push=True):
                kept = await run_sync(self.files.keep, effect)
                return replace(kept, checkpoint=await self.courier.keep(effect))
            case DoChore(key, "push_branch", checkpoint) if checkpoint:
                await self.courier.push_branch(checkpoint)
                return ChoreDone(key)
            case DoChore(key, "hand_in"):
                return ChoreDone(key, await self.courier.hand_in(effect))
            case DoChore(key, "clean_up"):
                where = self.home, self.assignment.name, self.site.environment
                return ChoreDone(key, trouble=await run_sync(retire, *where))
            case Observe() | Step():
                return await self.repair(effect, report)
            case RunCheck():
                return await self.check(effect)
            case Notify():
                return await send(self.site, self.home, effect)
            case EndJobs(jobs=jobs):
                async with trio.open_nursery() as nursery:
                    for job in jobs:
                        nursery.start_soon(self.site.job(job).end)
                if not is_absent(self.assignment):
                    await run_sync(self.files.agent_gone)
                return JobsEnded(jobs)
        return await run_sync(self.files.perform, effect)

    async def repair(self, effect: Observe | Step, report: Report) -> Value:
        from treadle.service.repairs import performing  # Only repair needs an HTTP client.

        if self.assignment.anywhere and not self.courier.arrived:
            await self.courier.bring(self.track.checkpoint)
        return await performing.perform(self.tracks, self.site, effect, report)

    async def prepare(self, effect: Prepare) -> Value:
        if self.assignment.anywhere:
            await self.courier.bring(effect.checkpoint)
        # What was learnt of an earlier worktree does not hold for a new one.
        self.track = replace(self.track, settings=replace(self.track.settings, copy=effect.copy))
        self.files = Files(self.track, self.home, self.site.environment)
        return await make_ready(self.site, self.files.workspace, effect)

    async def turn(self, effect: Conduct, report: Report) -> Conducted:
        if is_absent(self.assignment):
            return await conduct(self.site, effect, report)
        if not (effect.bounds.interrupt or self.site.job(effect.key).taken()):
            await run_sync(self.files.before_turn)
        conducted = await conduct(self.site, effect, report)
        finish, names = conducted.finish, (effect.key, *effect.jobs)
        ended = None if finish.jobs else max(self.site.job(name).last_active() for name in names)
        if lost := await run_sync(self.files.after_turn, effect.key, ended):
            finish = replace(finish, result=replace(finish.result, overwritten=lost))
        return replace(conducted, finish=finish)

    async def check(self, effect: RunCheck) -> Checked:
        """In a person's checkout, a judge's edits could not be told from theirs and undone."""
        files, source = self.files, effect.check.source
        begun = self.site.job(effect.key).taken()
        if effect.key == effect.opener and not (begun or effect.setting_up or effect.guarding):
            await run_sync(lambda: files.before_checks(fresh=effect.fresh))
        if source.kind == "judge":  # Its snapshots read every file that has changed.
            await run_sync(lambda: files.after_checks(fresh=effect.fresh))
        apart = source.kind == "judge" and not self.assignment.worktree
        if apart and not (files.checkout.stands or begun):
            await run_sync(
                lambda: files.make_checkout(effect.tree, files.outside(), leftovers=True)
            )
        if effect.fresh or (apart and files.checkout.stands):
            checked = await run_in_checkout(self.site, files.checkout, effect, self.assignment)
            # A report that no check writes may be the agent's, which no checkout has.
            if checked.result.passed or not isinstance(source, Reports) or source.command:
                return checked
            if checked.result.summary not in ("no report", "stale report"):
                return checked
        return await run_check(self.site, files.workspace, effect)
