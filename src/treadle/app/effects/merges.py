"""Performing a merge queue's effects, for `promote` and for the items of a parallel plan."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import trio
from msgspec.structs import replace
from trio.to_thread import run_sync

from treadle.actors import promotion as p
from treadle.actors.commit_messages import with_agents_commits
from treadle.actors.counting import NONE, MergedLists, Names, lost_in_merge
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Checked, RequestHalt
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt
from treadle.adapters.git.checkouts import Checkout, Conflict, Merger
from treadle.adapters.git.git import BRANCHES
from treadle.adapters.git.guard import MAX_PATHS
from treadle.adapters.git.lanes import Lane
from treadle.adapters.git.paths import spelled
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing
from treadle.adapters.git.trees import Tree
from treadle.adapters.isolation import forget_lender
from treadle.adapters.plans.notes import is_notes
from treadle.adapters.sandbox import SandboxPaths
from treadle.app import occupancy
from treadle.app.effects.checkouts import stand_in_for_setup
from treadle.app.effects.context import EffectContext
from treadle.app.effects.setups import run_in_checkout, undo_before_discard
from treadle.app.effects.ticks import ticked_plan
from treadle.app.kept_lists import KeptLists
from treadle.app.tracks import Tracks
from treadle.app.worktrees import lane_checkouts, linked_tree, merge_checkout, worktree_missing
from treadle.engine.actor import Effect, Tell, Value
from treadle.engine.host import Report
from treadle.engine.jobs.launcher import Launcher
from treadle.errors import Refusal
from treadle.text.shorten import headline


class QueueGit(Protocol):
    """The branch that work is merged into, and the checkouts in which merges are checked.

    Each method is safe to repeat. One that cannot do its step raises, with a reason for a person.
    """

    async def merge(self, effect: p.Merge) -> p.MergeMade | p.MergeConflicted:
        """Merge with the branch as it is now, in a new checkout. No branch moves."""

    async def merge_item(self, effect: p.MergeItem) -> p.MergeMade | p.MergeConflicted:
        """If all of it is there already, the merge is that very commit."""

    async def check(self, effect: p.CheckMerge) -> Checked:
        """Run a check in the merge's checkout, or adopt the job that runs it."""

    async def end_check(self, job: str) -> None: ...

    async def sweep(self, effect: p.Sweep) -> p.Swept: ...

    async def checked_out(self, branch: str) -> Path | None:
        """The folder whose files would change with the branch."""

    async def land(self, into: str, merge: p.MergeMade) -> bool:
        """Fast-forward the branch, unless it has moved. Says whether it now holds the merge."""

    async def discard(self) -> None:
        """Remove the checkouts, if there are any."""


@dataclass(frozen=True)
class QueuePerformer:
    tracks: Tracks
    name: str
    git: QueueGit
    deliver: Callable[[Sequence[Tell], None], Awaitable[object]]

    async def __call__(self, effect: Effect, _: Report) -> Value:
        match effect:
            case p.Merge(key):
                return p.Merged(key, await self.git.merge(effect))
            case p.MergeItem(key):
                return p.Merged(key, await self.git.merge_item(effect))
            case p.CheckMerge():
                return await self.git.check(effect)
            case p.EndCheck(key, job):
                await self.git.end_check(job)
                return p.CheckEnded(key)
            case p.Sweep():
                return await self.git.sweep(effect)
            case p.Land(key, into, merge):
                if not merge.track:  # Items land in the worktree of their own whole.
                    self.require_idle(await self.git.checked_out(into))
                return p.Landed(key) if await self.git.land(into, merge) else p.Overtaken(key)
            case p.CleanUpPromotion(key, rivals):
                stop, key_there = RequestHalt(Halt.STOP_NOW), f"{self.name}/{key}"
                await self.deliver(
                    [Tell(key_there, TRACK.stream(one), stop) for one in rivals], None
                )
                await self.git.discard()
                return p.PromotionCleanedUp(key)
        raise TypeError(f"nothing performs {effect}")

    def require_idle(self, folder: Path | None) -> None:
        """Files must not change under another track's agent or checks."""
        if folder and (occupant := occupancy.occupant_of(self.tracks, str(folder))):
            raise Refusal(
                f"the track {occupant.name} is running in {folder}. "
                f"Wait for it, or first: treadle stop {occupant.name} --now"
            )


class RealQueueGit:
    """`track` is the one that is promoted, or the whole whose items land."""

    def __init__(
        self, tracks: Tracks, track: Track, launcher: Launcher, environment: Mapping[str, str]
    ) -> None:
        assignment, home = track.assignment, tracks.home
        self.tracks, self.track, self.environment = tracks, track, environment
        self.git = Repository(Path(assignment.repository), environment)
        place, spool = merge_checkout(home, assignment), home.spool(assignment.id)
        sandbox_paths = SandboxPaths(place, home, Path(assignment.repository))
        self.context = EffectContext(
            spool, launcher, environment, sandbox_paths, tracks.quota, is_over=tracks.is_over
        )
        self.checkout = self._checkout(place)
        self.merger = Merger(self.git, self.checkout)
        self._lanes: dict[Path, Lane] = {}

    def _checkout(self, place: Path) -> Checkout:
        undo_setup = partial(undo_before_discard, self.context)
        return Checkout(self.track.assignment, place, self.environment, undo_setup)

    def _lane(self, place: Path) -> Lane:
        if place not in self._lanes:
            self._lanes[place] = Lane(self.git, self._checkout(place))
        return self._lanes[place]

    def lane(self, number: int) -> Lane:
        return self._lane(merge_checkout(self.tracks.home, self.track.assignment, number + 1))

    async def merge(self, effect: p.Merge) -> p.MergeMade | p.MergeConflicted:
        return await run_sync(self._merge, effect)

    async def merge_item(self, effect: p.MergeItem) -> p.MergeMade | p.MergeConflicted:
        return await run_sync(self._merge_item, effect, self.tracks.get(effect.request.track))

    async def check(self, effect: p.CheckMerge) -> Checked:
        check = effect.check
        if not effect.track:
            return await run_in_checkout(self.context, self.checkout, check, self.track.assignment)
        lane, item = self.lane(effect.lane), self.tracks.get(effect.track).assignment
        checked = await run_in_checkout(self.context, lane.checkout, check, item, own_ports=True)
        if check.setting_up and checked.result.passed:
            lane.mark_set_up(check.settings)
        return checked

    async def end_check(self, job: str) -> None:
        await self.context.job(job).end()

    async def sweep(self, effect: p.Sweep) -> p.Swept:
        return await run_sync(self._sweep, effect)

    async def checked_out(self, branch: str) -> Path | None:
        return await run_sync(self.merger.checked_out, branch)

    async def land(self, into: str, merge: p.MergeMade) -> bool:
        return await run_sync(self.merger.land, into, merge.onto, merge.commit)

    async def discard(self) -> None:
        lanes = map(self._lane, lane_checkouts(self.tracks.home, self.track.assignment))
        async with trio.open_nursery() as nursery:
            for checkout in (self.checkout, *(lane.checkout for lane in lanes)):
                nursery.start_soon(run_sync, checkout.discard)

    def _merge(self, effect: p.Merge) -> p.MergeMade | p.MergeConflicted:
        git, work, into, squash = self.git, effect.work, effect.into, effect.squash
        onto, assignment = self.merger.tip(into), self.track.assignment
        tree = git.tree_of(work)
        if tree == effect.verified_tree != git.tree_of(onto) and git.is_ancestor(onto, work):
            commit = git.signed(git.commit_tree(tree, squash, onto)) if squash else work
            return p.MergeMade(onto, commit, tree)
        message = f"Merge {assignment.branch}: {headline(assignment.task, 56)}"
        try:
            commit, tree = self.merger.merge(onto, work, squash or message, squash=bool(squash))
        except Conflict as files:
            return p.MergeConflicted("", onto, git.tree_of(onto), str(files))
        self.merger.require_room(into, onto, commit)  # Now, and not only after long checks.
        self._fill(self.checkout, self.track)
        return p.MergeMade(onto, commit, tree)

    def _merge_item(self, effect: p.MergeItem, track: Track) -> p.MergeMade | p.MergeConflicted:
        request, git, item = effect.request, self.git, effect.request.item
        assert item
        onto = effect.onto or self.merger.tip(request.into)
        onto_tree, plan = git.tree_of(onto), ticked_plan(git, track.assignment, onto, item.plan)
        entry, assignment = plan.store(git), track.assignment
        messages = git.own_messages(assignment.first_commit, f"{BRANCHES}{assignment.branch}")
        item = replace(item, message=with_agents_commits(item.message, messages))
        request = replace(request, item=item)
        if (
            item.results_stand
            and onto == item.base
            and git.object_at(request.work, plan.path) == entry.id
        ):
            commit = git.signed(git.commit_tree(request.work, item.message, onto))
            return p.MergeMade(onto, commit, request.work, item.track, onto_tree)
        lane = self.lane(effect.lane)
        try:
            commit, tree, is_set_up = lane.merge(request, onto, {plan.path: entry}, is_notes)
        except Conflict as files:
            return p.MergeConflicted(item.track, onto, onto_tree, str(files))
        if tree == onto_tree:  # It landed, and a fault hid that.
            return p.MergeMade(onto, onto, onto_tree, item.track, onto_tree)
        forget_lender(lane.checkout.root)
        self._fill(lane.checkout, track, lend=not item.pristine or bool(track.settings.copy))
        return p.MergeMade(onto, commit, tree, item.track, onto_tree, is_set_up)

    def _fill(self, checkout: Checkout, track: Track, *, lend: bool = True) -> None:
        """Give a merge what git lacks: the files to copy and, with no set-up, the dependencies."""
        assignment, environment = track.assignment, self.environment
        if lend and not (track.settings.setup or worktree_missing(assignment)):
            with observing(track, environment) as workspace:
                stand_in_for_setup(checkout, workspace, workspace.outside())
        source = Repository(Path(assignment.repository, assignment.subfolder), environment)
        linked_tree(checkout.assignment, environment).copy(source.untracked(track.settings.copy))
        checkout.mark_ready()

    def _sweep(self, effect: p.Sweep) -> p.Swept:
        key, merge = effect.key, effect.merge
        checkout = self.lane(effect.lane).checkout if merge.track else self.checkout
        edits = checkout.edits()
        changed = spelled(edits)[:MAX_PATHS]
        if merge.track or not edits:
            return p.Swept(key, merge.commit, changed, self._lost_tests(effect.lists))
        tree = Tree(self.git, merge.tree).amended(edits, checkout.scratch).name
        message = "Update the files that the checks rewrite"
        return p.Swept(
            key, self.git.signed(self.git.commit_tree(tree, message, merge.commit)), changed
        )

    def _lost_tests(self, lists: Sequence[MergedLists]) -> Names:
        load = KeptLists(self.context.spool, self.git, self.track.name).load
        return sum((lost_in_merge(one, load) for one in lists), NONE)
