"""Promoting a track. The caller is the host; if it dies, the daemon or the next call goes on."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path

from trio.to_thread import run_sync

from treadle.actors.fleet import FLEET
from treadle.actors.landing_protocol import Promote, PromotionRequested
from treadle.actors.promotion import (
    PROMOTION,
    MergeQueue,
    Promotion,
    PromotionRefused,
    obstacle,
    pending,
)
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt
from treadle.adapters.git.checkouts import Merger
from treadle.adapters.git.commits import conflicted_files
from treadle.adapters.git.guard.globs import users_globs
from treadle.adapters.git.paths import spelled
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing
from treadle.app import environments
from treadle.app.authority import require_person
from treadle.app.diffs import latest
from treadle.app.effects.merges import QueueGit, RealQueueGit
from treadle.app.force_stop import stop_now
from treadle.app.hosting.runtime import Runtime, open_runtime
from treadle.app.hosting.scheduler import HostedKind
from treadle.app.tracks import Tracks, command_id, require_whole
from treadle.app.worktrees import (
    linked_tree,
    require_own_repository,
    worktree_missing,
)
from treadle.engine.host import Perform
from treadle.engine.owner import Owner
from treadle.errors import Refusal
from treadle.text.excerpts import listed


async def promote(
    tracks: Tracks,
    name: str,
    by: str,
    environment: Mapping[str, str] = os.environ,
    progress: Callable[[], None] = lambda: None,
    warn: Callable[[str], None] = lambda _: None,
    force: bool = False,
) -> Promotion:
    """Give the promotion once it has ended, merged or not. `progress` is called at each step."""
    require_person(tracks.home, "promote a track")
    track, owner = promotable(tracks, name, force=force)
    saved = environments.path_of_promotion(tracks.home, track.assignment)
    save = cache(lambda: environments.write(saved, environment))

    def step() -> None:
        save()  # Only once it is owned here, or the daemon would race for it.
        progress()

    async with open_runtime(tracks) as runtime:
        git = RealQueueGit(tracks, track, runtime.launcher, environment)
        work, warnings = await run_sync(Inspection(track, git.git, git.merger).work, force)
        promoter = Promoter(runtime, track, git)
        request = promoter.request(by, work, warnings, force=force)
        for warning in request.warnings:
            warn(warning)
        try:
            await promoter.run(request, owner, step)
        finally:  # After Ctrl-C, nothing must land behind the person's back.
            if save.cache_info().currsize:
                saved.unlink(missing_ok=True)
    ended = tracks.promotion(name)
    assert ended is not None
    return ended


def promotable(tracks: Tracks, name: str, *, force: bool) -> tuple[Track, Owner | None]:
    """Give the track, and the dead owner of a promotion that was cut off. Or raise Refusal."""
    require_whole(name)
    require_own_repository(tracks.get(name).assignment, "promote it")
    track, owner = tracks.local(name, "promote it"), tracks.owners.of(PROMOTION.stream(name))
    if owner and owner.alive:
        raise Refusal(f"{name} is being promoted already, by process {owner.host.pid}.")
    if reason := obstacle(track, force=force):
        raise Refusal(reason)
    return track, owner


def conclude(tracks: Tracks, name: str, done: Promotion) -> None:
    """Wait until the rivals are gone. Raises if nothing was merged."""
    if isinstance(done.end, PromotionRefused):
        raise Refusal(f"{name} was not promoted, and keeps its branch: {done.end.reason}")
    for rival in done.request.rivals:
        if tracks.get(rival).run.halt is Halt.STOP_NOW:
            stop_now(tracks, rival, done.request.by)


class Promoter:
    def __init__(self, runtime: Runtime, track: Track, git: QueueGit) -> None:
        self.runtime, self.tracks, self.track, self.git = runtime, runtime.tracks, track, git

    def request(
        self, by: str, work: str, warnings: tuple[str, ...], *, force: bool
    ) -> PromotionRequested:
        track = self.track
        worktree, fleet = track.assignment.worktree, track.assignment.fleet
        assert worktree
        assert worktree.base_branch
        started = self.tracks.replica_of(FLEET, fleet).state.started if fleet else ()
        rivals = tuple(rival for rival in started if rival != track.name)
        into, settings, turns = worktree.base_branch, track.settings, track.run.spent.turns
        return PromotionRequested(
            by, work, into, settings, rivals, turns, track.run.number, warnings, force
        )

    async def run(
        self, request: PromotionRequested, replacing: Owner | None, progress: Callable[[], None]
    ) -> None:
        def over(queue: MergeQueue) -> bool:
            progress()
            return not pending(queue)

        stream = PROMOTION.stream(self.track.name)
        await self.runtime.host.tell(stream, Promote(request), command_id())
        perform = self.runtime.queue_performer(self.track.name, self.git)
        await self.runtime.own(stream, perform, replacing=replacing, until=over)


class HostedPromotions(HostedKind):
    """The daemon finishes a promotion whose own host was killed."""

    actor = PROMOTION

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._tracks = runtime, runtime.tracks

    def is_child(self, name: str) -> bool:
        return ITEM_MARK in name

    def needs_daemon(self, state: MergeQueue) -> bool:
        return bool(pending(state))

    def may_host(self, name: str, state: MergeQueue) -> bool:
        return self._saved(name).exists()

    def adopt(self, name: str, state: MergeQueue) -> Perform:
        environment = environments.read(self._saved(name), name, f"promote {name}")
        track, launcher = self._tracks.get(name), self._runtime.launcher
        git = RealQueueGit(self._tracks, track, launcher, environment)
        return self._runtime.queue_performer(name, git)

    def observe(self, name: str, state: MergeQueue | None) -> None:
        if state and not pending(state):
            self._saved(name).unlink(missing_ok=True)

    def _saved(self, name: str) -> Path:
        return environments.path_of_promotion(self._tracks.home, self._tracks.get(name).assignment)


class Inspection:
    """Whether a track's branch is fit to merge. Methods block."""

    def __init__(self, track: Track, git: Repository, merger: Merger) -> None:
        worktree = track.assignment.worktree
        assert worktree
        assert worktree.base_branch
        self.track, self.worktree, self.git, self.merger = track, worktree, git, merger
        self.branch, self.into = track.assignment.branch, worktree.base_branch

    def work(self, force: bool) -> tuple[str, tuple[str, ...]]:
        """Give the commit to merge, and any warnings. Raises Refusal if it is unfit to merge."""
        name = self.track.name
        work = linked_tree(self.track.assignment, self.git.environment).tip()
        if work is None or work == self.worktree.base:
            raise Refusal(
                f"{name} has committed nothing on {self.branch}. See: treadle diff {name}"
            )
        if not force and (flaw := next(self._flaws(work), None)):
            raise Refusal(f"{self.branch} {flaw}. Fix that, or add --force.")
        return work, tuple(self._warnings(work))

    def _flaws(self, work: str) -> Iterator[str]:
        """What a claim is rejected for. An agent's own commits may never have been claimed."""
        track, git, onto = self.track, self.git, self.merger.tip(self.into)
        if marked := conflicted_files(git, [self.worktree.base, onto], work):
            yield f"has conflict markers in {listed(spelled(marked))}"
        if track.settings.protect:
            globs = users_globs(git, track.settings.protect, track.assignment.subfolder)
            if changed := [path for path in git.differing(f"{onto}...{work}") if path in globs]:
                yield f"changes the protected {listed(sorted(changed))}"
        if not worktree_missing(track.assignment):
            with observing(track, git.environment) as workspace:
                workspace.peek()
                if workspace.commits.heads[:1] == [work] and (leaked := workspace.commits.leaked):
                    yield f"has private files in its commits: {listed(spelled(leaked))}"

    def _warnings(self, work: str) -> Iterator[str]:
        track, name = self.track, self.track.name
        if track.settings.checks and not (track.conclusion and track.conclusion.verified):
            yield f"{name} was not verified, so it may have changed the checks that it passes."
        left = self.git.differing(work, latest(track, self.git.environment) or work)
        if not worktree_missing(track.assignment):
            with observing(track, self.git.environment) as workspace:
                workspace.peek()
                untracked = workspace.index.files("--others", "--exclude-standard")
                left |= set(spelled(workspace.ledger.personal().intersection(untracked)))
        if left:
            files = listed(sorted(left))
            yield f"only commits are merged. Not merged, and still in {name}'s worktree: {files}"
