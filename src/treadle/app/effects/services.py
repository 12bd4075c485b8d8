"""The real keepers and remotes of a track, and the performer that has them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from trio.to_thread import run_sync

from treadle.actors.checks import CheckResult
from treadle.actors.outbox import Notified, Notify
from treadle.actors.repair_protocol import Trigger
from treadle.actors.session import AwaitBackground, RunTurn, TurnRan
from treadle.actors.track.messages import Checked, PullOpened
from treadle.actors.track.pending import OpenPull, RunCheck, TearDown
from treadle.actors.track.state import Track
from treadle.actors.turns import BackgroundResult
from treadle.adapters.sandbox import SandboxPaths
from treadle.app.effects.checkpoints import CheckpointSync
from treadle.app.effects.checks import reuse_result
from treadle.app.effects.context import EffectContext
from treadle.app.effects.notifications import send
from treadle.app.effects.performer import Performer
from treadle.app.effects.setups import (
    run_in_checkout,
    run_in_workspace,
    tear_down,
    undo_before_discard,
)
from treadle.app.effects.turns.turn_runner import await_background, run_turn
from treadle.app.effects.workspace_git import RealWorkspaceGit
from treadle.app.tracks import Tracks
from treadle.engine.host import Report
from treadle.engine.jobs.launcher import Launcher

if TYPE_CHECKING:
    from treadle.app.effects.repairs import Ci, RepairGit


def real_performer(
    tracks: Tracks,
    track: Track,
    launcher: Launcher,
    environment: Mapping[str, str],
    lease: Path | None,
) -> Performer:
    home, assignment = tracks.home, track.assignment
    spool = home.spool(assignment.id)
    sandbox_paths = SandboxPaths(Path(assignment.workspace), home, Path(assignment.repository))
    context = EffectContext(
        spool, launcher, environment, sandbox_paths, tracks.quota, lease, tracks.is_over
    )
    git = RealWorkspaceGit(track, home, context.environment, partial(undo_before_discard, context))
    keepers, remotes = RealKeepers(tracks, context, git), RealRemotes(tracks, context, git)
    return Performer(tracks, assignment, git, keepers, remotes, run_sync)


@dataclass(frozen=True)
class RealKeepers:
    tracks: Tracks
    context: EffectContext
    git: RealWorkspaceGit

    def has_begun(self, job: str) -> bool:
        return self.context.job(job).taken()

    def last_active(self, job: str) -> float:
        return self.context.job(job).last_active()

    def lost_lease(self, job: str) -> bool:
        exited = self.context.job(job).exit()
        return exited is not None and exited.cause == "lapsed"

    async def end(self, job: str) -> None:
        await self.context.job(job).end()

    async def run_turn(self, effect: RunTurn, report: Report) -> TurnRan:
        return await run_turn(self.context, effect, report)

    async def await_background(self, effect: AwaitBackground) -> BackgroundResult:
        return await await_background(self.context, effect)

    async def run_check(self, effect: RunCheck) -> Checked:
        return await run_in_workspace(self.context, self.git.workspace, effect)

    async def reuse_result(self, effect: RunCheck) -> Checked:
        return await run_sync(reuse_result, self.context, self.git.workspace, effect)

    async def run_check_in_checkout(self, effect: RunCheck) -> Checked:
        git = self.git
        return await run_in_checkout(self.context, git.checkout, effect, git.track.assignment)

    async def tear_down(self, effect: TearDown) -> CheckResult:
        return await tear_down(self.context, self.git.workspace, effect)

    async def notify(self, effect: Notify) -> Notified:
        from treadle.app.history.summaries import with_summary  # Few tracks notify.

        notification = with_summary(self.tracks, effect.notification)
        return await send(self.context, replace(effect, notification=notification))


@dataclass(frozen=True)
class RealRemotes:
    """Repair and pull requests need an HTTP client, so their modules are loaded late."""

    tracks: Tracks
    context: EffectContext
    git: RealWorkspaceGit

    def ci(self) -> "Ci":
        from treadle.app.effects.repairs import RealCi

        return RealCi(self.context)

    def repair_git(self, trigger: Trigger) -> "RepairGit":
        from treadle.app.effects.repairs import RealRepairGit

        return RealRepairGit(self.tracks, self.context, trigger)

    async def open_pull(self, effect: OpenPull) -> PullOpened:
        from treadle.app.pull_requests import open_pull

        track = self.tracks.get(self.git.track.name)
        return await open_pull(self.tracks, track, effect, self.context.environment)

    def checkpoints(self) -> CheckpointSync:
        return CheckpointSync(self.context, self.git.track)
