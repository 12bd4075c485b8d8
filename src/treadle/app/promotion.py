"""Promoting a track. The caller is the host; if it dies, the next call continues from there."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from trio.to_thread import run_sync

from treadle.actors.fleet import FLEET
from treadle.actors.promotion import (
    PROMOTION,
    CleanUpPromotion,
    Land,
    Landed,
    Merge,
    Merged,
    MergeMade,
    Overtaken,
    Promote,
    Promotion,
    PromotionCleanedUp,
    PromotionRefused,
    PromotionRequested,
    Sweep,
    Swept,
    obstacle,
    pending,
)
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Checked, RequestHalt
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt
from treadle.adapters.git.checkouts import Checkout, Conflict, Merger
from treadle.adapters.git.commits import conflicted_files
from treadle.adapters.git.guard import MAX_PATHS
from treadle.adapters.git.guard.globs import users_globs
from treadle.adapters.git.paths import spelled
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing
from treadle.adapters.git.trees import Tree
from treadle.adapters.sandbox import SandboxPaths
from treadle.app import occupancy
from treadle.app.authority import require_person
from treadle.app.diffs import latest
from treadle.app.effects.checkouts import stand_in_for_setup
from treadle.app.effects.checks import run_in_checkout
from treadle.app.effects.context import EffectContext
from treadle.app.force_stop import stop_now
from treadle.app.hosting.runtime import Runtime, open_runtime
from treadle.app.tracks import Tracks, command_id
from treadle.app.worktrees import (
    linked_tree,
    merge_checkout,
    require_own_repository,
    worktree_missing,
)
from treadle.engine.actor import Effect, Tell, Value
from treadle.engine.host import Report
from treadle.engine.owner import Owner
from treadle.errors import Refusal
from treadle.text.excerpts import headline, listed


class PromotionGit(Protocol):
    """A track's branch, the branch that it is merged into, and a checkout of the merge.

    Each method is safe to repeat. One that cannot do its step raises, with a reason for a person.
    """

    async def inspect(self, *, force: bool) -> tuple[str, tuple[str, ...]]:
        """Give the commit to merge, and any warnings. Raises Refusal if it is unfit to merge."""

    async def merge(self, work: str, into: str) -> MergeMade:
        """Merge with the branch as it is now, in a new checkout. No branch moves."""

    async def check(self, effect: RunCheck) -> Checked:
        """Run a check in that checkout, or adopt the job that runs it."""

    async def sweep(self, merge: MergeMade) -> tuple[str, tuple[str, ...]]:
        """Give a commit of the checkout as the checks left it, and the files that they changed."""

    async def checked_out(self, branch: str) -> Path | None:
        """The folder whose files would change with the branch."""

    async def land(self, into: str, merge: MergeMade) -> bool:
        """Fast-forward the branch, unless it has moved. Says whether it now holds the merge."""

    async def discard(self) -> None:
        """Remove the checkout, if there is one."""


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
    async with open_runtime(tracks) as runtime:
        promoter = Promoter(runtime, track, RealPromotionGit(runtime, track, environment))
        request = await promoter.request(by, force=force)
        for warning in request.warnings:
            warn(warning)
        await promoter.run(request, owner, progress)
    ended = tracks.promotion(name)
    assert ended is not None
    return ended


def promotable(tracks: Tracks, name: str, *, force: bool) -> tuple[Track, Owner | None]:
    """Give the track, and the dead owner of a promotion that was cut off. Or raise Refusal."""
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
    def __init__(self, runtime: Runtime, track: Track, git: PromotionGit) -> None:
        self.runtime, self.tracks, self.track, self.git = runtime, runtime.tracks, track, git

    async def request(self, by: str, *, force: bool) -> PromotionRequested:
        track, worktree, fleet = (
            self.track,
            self.track.assignment.worktree,
            self.track.assignment.fleet,
        )
        assert worktree
        assert worktree.base_branch
        work, warnings = await self.git.inspect(force=force)
        started = self.tracks.replica_of(FLEET, fleet).state.started if fleet else ()
        rivals = tuple(rival for rival in started if rival != track.name)
        into, settings, turns = worktree.base_branch, track.settings, track.run.spent.turns
        return PromotionRequested(
            by, work, into, settings, rivals, turns, track.run.number, warnings, force
        )

    async def run(
        self, request: PromotionRequested, replacing: Owner | None, progress: Callable[[], None]
    ) -> None:
        def over(state: Promotion | None) -> bool:
            progress()
            return not pending(state)

        stream = PROMOTION.stream(self.track.name)
        await self.runtime.host.tell(stream, Promote(request), command_id())
        await self.runtime.own(stream, self.perform, replacing=replacing, until=over)

    async def perform(self, effect: Effect, _: Report) -> Value:
        match effect:
            case Merge(key, work, into):
                return Merged(key, await self.git.merge(work, into))
            case RunCheck():
                return await self.git.check(effect)
            case Sweep(key, merge):
                return Swept(key, *await self.git.sweep(merge))
            case Land(key, into, merge):
                self.require_idle(await self.git.checked_out(into))
                return Landed(key) if await self.git.land(into, merge) else Overtaken(key)
            case CleanUpPromotion(key, rivals):
                stop, name = RequestHalt(Halt.STOP_NOW), self.track.name
                tells = [Tell(f"{name}/{key}", TRACK.stream(rival), stop) for rival in rivals]
                await self.runtime.messenger(PROMOTION.stream(name)).deliver(tells, None)
                await self.git.discard()
                return PromotionCleanedUp(key)
        raise TypeError(f"nothing performs {effect}")

    def require_idle(self, folder: Path | None) -> None:
        """Files must not change under another track's agent or checks."""
        if folder and (occupant := occupancy.occupant_of(self.tracks, str(folder))):
            raise Refusal(
                f"the track {occupant.name} is running in {folder}. "
                f"Wait for it, or first: treadle stop {occupant.name} --now"
            )


class RealPromotionGit:
    def __init__(self, runtime: Runtime, track: Track, environment: Mapping[str, str]) -> None:
        assignment, tracks = track.assignment, runtime.tracks
        worktree = assignment.worktree
        assert worktree
        assert worktree.base_branch
        self.track, self.worktree = track, worktree
        self.branch, self.into = assignment.branch, worktree.base_branch
        spool = tracks.home.spool(assignment.id)
        self.git = Repository(Path(worktree.repository), environment)
        self.checkout = Checkout(assignment, merge_checkout(tracks.home, assignment), environment)
        self.merger = Merger(self.git, self.checkout)
        sandbox_paths = SandboxPaths(self.checkout.root, tracks.home, Path(assignment.repository))
        self.context = EffectContext(
            spool, runtime.launcher, environment, sandbox_paths, tracks.quota
        )

    async def inspect(self, *, force: bool) -> tuple[str, tuple[str, ...]]:
        return await run_sync(self._inspect, force)

    async def merge(self, work: str, into: str) -> MergeMade:
        return await run_sync(self._merge, work, into)

    async def check(self, effect: RunCheck) -> Checked:
        return await run_in_checkout(self.context, self.checkout, effect, self.track.assignment)

    async def sweep(self, merge: MergeMade) -> tuple[str, tuple[str, ...]]:
        return await run_sync(self._sweep, merge)

    async def checked_out(self, branch: str) -> Path | None:
        return await run_sync(self.merger.checked_out, branch)

    async def land(self, into: str, merge: MergeMade) -> bool:
        return await run_sync(self.merger.land, into, merge.onto, merge.commit)

    async def discard(self) -> None:
        await run_sync(self.checkout.discard)

    def _inspect(self, force: bool) -> tuple[str, tuple[str, ...]]:
        name = self.track.name
        work = linked_tree(self.track.assignment, self.context.environment).tip()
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

    def _merge(self, work: str, into: str) -> MergeMade:
        onto, assignment = self.merger.tip(into), self.track.assignment
        environment = self.context.environment
        message = f"Merge {self.branch}: {headline(assignment.task, 56)}"
        try:
            commit, tree = self.merger.merge(onto, work, message)
        except Conflict as files:
            raise Refusal(
                f"{self.branch} conflicts with {into} in {files}. "
                f'To have that resolved: treadle say {assignment.name} "Merge {into} in"'
            ) from None
        self.merger.require_room(into, onto, commit)  # Now, and not only after long checks.
        if not (self.track.settings.setup or worktree_missing(assignment)):
            with observing(self.track, environment) as workspace:
                stand_in_for_setup(self.checkout, workspace, workspace.outside())
        source = Repository(Path(assignment.repository, assignment.subfolder), environment)
        there = linked_tree(self.checkout.assignment, environment)
        there.copy(source.untracked(self.track.settings.copy))
        self.checkout.mark_ready()
        return MergeMade(onto, commit, tree)

    def _sweep(self, merge: MergeMade) -> tuple[str, tuple[str, ...]]:
        if not (edits := self.checkout.edits()):
            return merge.commit, ()
        tree = Tree(self.git, merge.tree).amended(edits, self.checkout.scratch).name
        message = "Update the files that the checks rewrite"
        commit = self.git.signed(self.git.commit_tree(tree, message, merge.commit))
        return commit, spelled(edits)[:MAX_PATHS]
