"""Wires each of a track's effects, and its sessions', to the code that performs it."""

from collections.abc import Mapping
from pathlib import Path

import trio

from treadle.actors.base import Effect, Value
from treadle.actors.session.messages import JobsEnded
from treadle.actors.session.pending import Conduct, EndJobs
from treadle.actors.track.messages import Kept, Snapshot, Swept
from treadle.actors.track.pending import Keep, RunCheck, Sweep, TakeSnapshot
from treadle.actors.track.settings import Assignment
from treadle.process.launcher import Launcher
from treadle.runtime.host import Report
from treadle.service.checks import run_check
from treadle.service.home import Home
from treadle.service.site import Site
from treadle.service.turns import conduct
from treadle.workspace.snapshots import Workspace


class Performer:
    def __init__(
        self, home: Home, assignment: Assignment, launcher: Launcher, environment: Mapping[str, str]
    ) -> None:
        self.site = Site(home.spool(assignment.id), launcher, environment)
        self.workspace = Workspace(Path(assignment.workspace), self.site.spool / "git", environment)

    async def __call__(self, effect: Effect, report: Report) -> Value:
        match effect:
            case Conduct():
                return await conduct(self.site, effect, report)
            case RunCheck():
                return await run_check(self.site, effect)
            case EndJobs(jobs=jobs):
                async with trio.open_nursery() as nursery:
                    for job in jobs:
                        nursery.start_soon(self.site.job(job).end)
                return JobsEnded(jobs)
        return await trio.to_thread.run_sync(self.in_workspace, effect)

    def in_workspace(self, effect: Effect) -> Value:
        workspace = self.workspace
        match effect:
            case TakeSnapshot(key, litter):
                return Snapshot(key, workspace.snapshot(litter).tree)
            case Sweep(key, litter):
                swept = workspace.sweep(litter)
                return Swept(key, swept.tree, swept.litter)
            case Keep(key, litter, ref, tree, message):
                workspace.keep(ref, tree)
                return Kept(key, ref, workspace.commit(message, litter) if message else None)
        raise TypeError(f"nothing performs {effect}")
