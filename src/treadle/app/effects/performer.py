"""Performing a track's effects and its sessions', with the git and the keepers that are passed in.

Each effect is safe to repeat. `services.py` makes the real performer, and the simulator its own.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

import trio
from msgspec.structs import replace

from treadle.actors.checks import NO_REPORT, STALE_REPORT, CheckResult, Reports
from treadle.actors.ci import Observe
from treadle.actors.outbox import Notified, Notify
from treadle.actors.plans import Plan, PlanSnapshot
from treadle.actors.repair import Step
from treadle.actors.repair_protocol import Trigger
from treadle.actors.session import AwaitBackground, EndJobs, JobsEnded, RunTurn, TurnRan
from treadle.actors.settings import Assignment
from treadle.actors.track import messages as m
from treadle.actors.track import pending as p
from treadle.actors.track.item_effects import OpenItems
from treadle.actors.track.values import ChangedTestFiles, NewTests
from treadle.actors.turns import BackgroundResult, Overwritten
from treadle.adapters.git.snapshots import WorkSnapshot
from treadle.app.effects.checkpoints import CheckpointSync
from treadle.app.tracks import Tracks
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Report

if TYPE_CHECKING:
    from treadle.app.effects.repairs import Ci, RepairGit

T = TypeVar("T")

OUTSIDE_ITEMS = "Keep the changes that were made outside the plan's items"


class LeftByChecks(NamedTuple):
    tree: str
    """The work as it is now."""
    without_artifacts: str | None = None
    """The tree that they were given, less any files that proved to be their output."""
    changed: tuple[str, ...] = ()


class WorkspaceGit(Protocol):
    """A track's workspace, and the one fresh checkout that it may have for checks.

    Each method is safe to repeat. All but `is_missing` and `has_checkout` may block.
    """

    def is_missing(self) -> bool:
        """Whether the track's worktree is yet to be made, or was removed."""

    def make_worktree(self, effect: p.PrepareWorktree) -> bool:
        """Make it and copy files in. False if it was ready, and so needs no set-up."""

    def finish_setup(self, effect: p.PrepareWorktree, *, ready: bool) -> None:
        """Count what was copied or set up as a check's, so that it is never committed."""

    def forget_setup(self) -> None:
        """Have the set-up run again when the worktree is next prepared."""

    def remove_worktree(self) -> str:
        """Or say why it stays."""

    def remove_worker(self) -> str:
        """The same for an item's track that has ended, and its branch goes too."""

    def in_use(self) -> AbstractContextManager[None]:
        """Wraps the work of one effect, so that its time is not taken for a person's."""

    # Who wrote each file is told from these moments.

    def before_turn(self) -> None: ...

    def after_turn(self, key: str, ended: float | None) -> Overwritten | None:
        """Give the person's files that the agent overwrote. A fault here must not cost the turn.

        `ended` is when the agent's last process ended, unless one still runs.
        """

    def agent_gone(self) -> None: ...

    def before_checks(self, *, fresh: bool) -> None: ...

    def after_checks(self, *, fresh: bool) -> None: ...

    # Trees and commits

    def snapshot(self) -> WorkSnapshot:
        """Store the work as a tree."""

    def snapshot_for_round(self, effect: p.TakeSnapshot) -> m.Snapshot:
        """A snapshot, with all that the effect asks about it."""

    def note_authors_only(self) -> bool:
        """Note who wrote the untracked files. False if that takes a whole snapshot."""

    def snapshot_after_checks(self, tree: str, *, fresh: bool) -> LeftByChecks: ...

    def save_tree(self, ref: str, tree: str) -> None: ...

    def keep_test_lists(self, list_ids: frozenset[str]) -> None: ...

    def commit(self, tree: str, message: str, head: str | None) -> tuple[str | None, bool]:
        """Give the commit, and whether the branch now has exactly this tree."""

    def commit_everything(self, message: str) -> str:
        """Give the branch's tip, which has all the work that the worktree holds."""

    def merge(self, effect: p.MergeCommit) -> tuple[str, tuple[str, ...]]:
        """Begin a merge, which `commit` concludes. Give HEAD, and the files that conflict."""

    def lines_changed(self, old: str, new: str) -> int | None: ...

    def revert(self, now: WorkSnapshot, tree: str, keep: str | None = None) -> None:
        """Put the files back to this tree, but for the one at `keep` in the track's folder."""

    def read_plan(self, plan: Plan) -> PlanSnapshot:
        """What is wrong with the file, or that it is gone, is told in the answer."""

    def is_done(self, step: str) -> bool:
        """Whether any host has marked this step as done."""

    def mark_done(self, step: str) -> None: ...

    # The guard

    def swap_tests(self, effect: p.SwapTests) -> ChangedTestFiles | None:
        """Put the original tests in place of those that were changed, if any were."""

    def restore_tests(self, swap: str) -> str:
        """Undo a swap in the workspace. Say where any edits made meanwhile were saved."""

    # The fresh checkout

    def has_checkout(self) -> bool: ...

    def find_undelivered(self, effect: p.FindUndelivered) -> m.UndeliveredFound:
        """If the answer is `fresh`, the checkout has been made."""

    def check_out_for_judge(self, tree: str) -> None: ...

    def check_out_old_code(self, effect: p.CheckOutOldCode) -> NewTests | None:
        """None, and no checkout of the old code, if a run there would show nothing."""

    def checkout_has_new_installs(self, tree: str) -> bool:
        """Whether its set-up may have installed what the workspace lacks and the old code needs."""

    def discard_checkout(self) -> None: ...


class Keepers(Protocol):
    """A track's agents, checks and notifications. Each is a job, named by its effect's key.

    A job outlives its host. To run one that has begun is to adopt it, and it never begins twice.
    """

    def has_begun(self, job: str) -> bool: ...

    def last_active(self, job: str) -> float: ...

    def lost_lease(self, job: str) -> bool:
        """Whether it was ended because this machine's lease ran out."""

    async def end(self, job: str) -> None:
        """Wait until its processes have gone. A job that has not begun never will."""

    async def run_turn(self, effect: RunTurn, report: Report) -> TurnRan: ...

    async def await_background(self, effect: AwaitBackground) -> BackgroundResult: ...

    async def run_check(self, effect: p.RunCheck) -> m.Checked: ...

    async def reuse_result(self, effect: p.RunCheck) -> m.Checked:
        """Give its known result, and run nothing."""

    async def run_check_in_checkout(self, effect: p.RunCheck) -> m.Checked:
        """It is cut short if the fresh checkout has gone."""

    async def tear_down(self, effect: p.TearDown) -> CheckResult: ...

    async def notify(self, effect: Notify) -> Notified: ...


class Remotes(Protocol):
    """What a track reaches on other machines."""

    def ci(self) -> "Ci": ...

    def repair_git(self, trigger: Trigger) -> "RepairGit": ...

    async def open_pull(self, effect: p.OpenPull) -> m.PullOpened: ...

    def checkpoints(self) -> CheckpointSync:
        """Only for an `--anywhere` track."""


class InThread(Protocol):
    def __call__(self, work: Callable[[], T], /) -> Awaitable[T]:
        """Work that has begun runs to its end, even if the effect is cancelled."""


@dataclass(frozen=True)
class Performer:
    tracks: Tracks
    assignment: Assignment
    git: WorkspaceGit
    keepers: Keepers
    remotes: Remotes
    in_thread: InThread

    async def __call__(self, effect: Effect, report: Report) -> Value:
        match effect:
            case RunTurn():
                return await self.run_turn(effect, report)
            case AwaitBackground():
                return await self.keepers.await_background(effect)
            case EndJobs():
                return await self.end_jobs(effect)
            case p.ReadPlan(key, plan):
                return m.PlanRead(key, await self.in_thread(lambda: self.git.read_plan(plan)))
            case p.PrepareWorktree():
                return await self.prepare(effect)
            case p.TearDown() | p.RemoveWorktree():
                return await self.tear_down(effect)
            case p.InWorkspace() | p.RunCheck() | OpenItems() if self.git.is_missing():
                if isinstance(effect, p.RunCheck):
                    await self.keepers.end(effect.key)
                return m.WorktreeGone(effect.key)
            case p.RunCheck():
                return await self.run_check(effect)
            case p.SaveWork(push=True):
                saved = await self.in_thread(lambda: self.save_work(effect))
                return replace(saved, checkpoint=await self.remotes.checkpoints().save(effect))
            case p.MergeCommit() if self.assignment.anywhere:
                await self.remotes.checkpoints().fetch_commit(effect.commit)
                return await self.in_thread(lambda: self.in_workspace(effect))
            case p.InWorkspace() | OpenItems():
                return await self.in_thread(lambda: self.in_workspace(effect))
            case p.DoRemoteTask() | p.OpenPull():
                return await self.remote_task(effect)
            case Observe() | Step():
                return await self.repair(effect, report)
            case Notify():
                return await self.keepers.notify(effect)
        raise TypeError(f"nothing performs {effect}")

    async def remote_task(self, effect: p.DoRemoteTask | p.OpenPull) -> Value:
        key = effect.key
        if isinstance(effect, p.OpenPull):
            return await self.remotes.open_pull(effect)
        match effect.remote_task:
            case "push_branch":
                assert effect.checkpoint
                await self.remotes.checkpoints().push_branch(effect.checkpoint)
                return m.RemoteTaskDone(key)
            case "hand_in":
                return m.RemoteTaskDone(key, await self.remotes.checkpoints().save_branch(effect))
            case "clean_up":
                return m.RemoteTaskDone(key, error=await self.in_thread(self.git.remove_worktree))
        raise TypeError(f"nothing performs {effect}")

    async def repair(self, effect: Observe | Step, report: Report) -> Value:
        from treadle.app.effects import repairs  # It imports an HTTP client.

        remotes = self.remotes
        if self.assignment.anywhere:
            await remotes.checkpoints().restore_unless_here()
        return await repairs.perform(self.tracks, remotes.ci(), remotes.repair_git, effect, report)

    # Effects that run jobs

    async def prepare(self, effect: p.PrepareWorktree) -> m.Prepared:
        if self.assignment.anywhere:
            await self.remotes.checkpoints().restore(effect.checkpoint)
        if not await self.in_thread(lambda: self.git.make_worktree(effect)):
            return m.Prepared(effect.key)
        setup = await self.run_setup(effect.setup) if effect.setup else None
        ready = setup is None or setup.passed
        await self.in_thread(lambda: self.git.finish_setup(effect, ready=ready))
        return m.Prepared(effect.key, setup)

    async def run_setup(self, setup: p.RunCheck) -> CheckResult:
        """One that a lapse of the lease has ended did not fail, and is run again."""
        while True:
            checked = await self.keepers.run_check(setup)
            if not self.keepers.lost_lease(setup.key):
                return checked.result
            setup = replace(setup, key=f"{setup.key}+")

    async def tear_down(self, effect: p.TearDown | p.RemoveWorktree) -> m.TornDown | m.ItemsCleared:
        """A worker whose teardown fails stays, so that a person can run that there."""
        git, ran = self.git, None
        key = effect.key if isinstance(effect, p.TearDown) else "teardown"
        if effect.settings.teardown and not git.is_missing():
            await self.in_thread(git.discard_checkout)
            await self.in_thread(git.forget_setup)
            ran = await self.keepers.tear_down(p.TearDown(key, effect.settings))
        if isinstance(effect, p.TearDown):
            return m.TornDown(key, ran)
        failure = f"its teardown failed ({ran.summary})" if ran and not ran.passed else ""
        kept = failure or await self.in_thread(git.remove_worker)
        return m.ItemsCleared(effect.key, (f"{self.assignment.workspace}: {kept}",) * bool(kept))

    async def run_turn(self, effect: RunTurn, report: Report) -> TurnRan:
        git, keepers = self.git, self.keepers
        if git.is_missing():
            return await keepers.run_turn(effect, report)
        if not (effect.controls.interrupt or keepers.has_begun(effect.key)):
            await self.in_thread(git.before_turn)
        ran = await keepers.run_turn(effect, report)
        finish, jobs = ran.finish, (effect.key, *effect.jobs)
        ended = None if finish.jobs else max(map(keepers.last_active, jobs))
        if lost := await self.in_thread(lambda: git.after_turn(effect.key, ended)):
            finish = replace(finish, result=replace(finish.result, overwritten=lost))
        return replace(ran, finish=finish)

    async def end_jobs(self, effect: EndJobs) -> JobsEnded:
        async with trio.open_nursery() as nursery:
            for job in effect.jobs:
                nursery.start_soon(self.keepers.end, job)
        if not self.git.is_missing():
            await self.in_thread(self.git.agent_gone)
        return JobsEnded(effect.jobs)

    async def run_check(self, effect: p.RunCheck) -> m.Checked:
        """In a person's checkout, a judge's edits could not be told from theirs and undone."""
        if effect.known:
            return await self.keepers.reuse_result(effect)
        git, source = self.git, effect.check.source
        begun = self.keepers.has_begun(effect.key)
        if effect.key == effect.first_check_key and not (
            begun or effect.setting_up or effect.is_rerun
        ):
            await self.in_thread(lambda: git.before_checks(fresh=effect.fresh_checkout))
        if effect.check.is_judge:  # Its snapshots read every file that has changed.
            await self.in_thread(lambda: git.after_checks(fresh=effect.fresh_checkout))
        apart = effect.check.is_judge and not self.assignment.worktree
        if apart and not (git.has_checkout() or begun):
            await self.in_thread(lambda: git.check_out_for_judge(effect.tree))
        if effect.fresh_checkout or (apart and git.has_checkout()):
            checked = await self.keepers.run_check_in_checkout(effect)
            # A report that no check writes may be the agent's, which no checkout has.
            if checked.result.passed or not isinstance(source, Reports) or source.command:
                return checked
            if checked.result.summary not in (NO_REPORT, STALE_REPORT):
                return checked
        return await self.keepers.run_check(effect)

    # Effects that need only git. These block.

    def in_workspace(self, effect: p.InWorkspace | OpenItems) -> Value:
        git = self.git
        with git.in_use():
            match effect:
                case p.TakeSnapshot():
                    git.discard_checkout()
                    return git.snapshot_for_round(effect)
                case p.MergeCommit():
                    return m.Merged(effect.key, *git.merge(effect))
                case OpenItems():
                    return m.ItemsBase(effect.key, git.commit_everything(OUTSIDE_ITEMS))
                case p.FindUndelivered():
                    return git.find_undelivered(effect)
                case p.SnapshotAfterChecks():
                    return self.snapshot_after_checks(effect)
                case p.SwapTests(fresh_checkout=True) if not git.has_checkout():
                    # Its checks will find that, and be void.
                    return m.TestsSwapped(effect.key, ChangedTestFiles((), ""))
                case p.SwapTests():
                    return m.TestsSwapped(effect.key, git.swap_tests(effect))
                case p.RestoreTests():
                    return self.restore_tests(effect)
                case p.CheckOutOldCode():
                    return m.OldCodeReady(effect.key, git.check_out_old_code(effect))
                case p.DiscardCheckout():
                    git.discard_checkout()
                    return m.AfterChecks(effect.key, effect.tree)
                case p.RecordLastTree(key, ref):
                    git.save_tree(ref, tree := git.snapshot().tree)
                    return m.LastTree(key, tree)
                case p.SetAside():
                    return self.set_aside(effect)
                case p.SaveWork():
                    return self.save_work(effect)
        raise TypeError(f"nothing performs {effect}")

    def snapshot_after_checks(self, effect: p.SnapshotAfterChecks) -> m.AfterChecks:
        git = self.git
        fresh = effect.fresh_checkout and git.has_checkout()
        git.after_checks(fresh=fresh)
        if not effect.must_see_changes and git.note_authors_only():
            git.discard_checkout()
            return m.AfterChecks(effect.key, effect.tree)
        after, claimed, changed = git.snapshot_after_checks(effect.tree, fresh=fresh)
        if claimed and effect.ref:
            git.save_tree(effect.ref, claimed)
        if not (fresh and effect.passed):
            git.discard_checkout()
        start = effect.measure_from
        lines = git.lines_changed(start, claimed) if start and claimed else None
        return m.AfterChecks(effect.key, after, claimed, changed=changed, lines=lines)

    def restore_tests(self, effect: p.RestoreTests) -> m.AfterChecks:
        saved = "" if effect.fresh_checkout else self.git.restore_tests(effect.swap)
        tree = self.git.snapshot().tree
        if not self.git.checkout_has_new_installs(tree):
            self.git.discard_checkout()
        return m.AfterChecks(effect.key, tree, saved_edits_folder=saved)

    def set_aside(self, effect: p.SetAside) -> m.EditsSetAside:
        """In a person's checkout their edits cannot be told from the item's, so all stay."""
        git, saving = self.git, f"{effect.key}.kept"
        now = git.snapshot()
        differs, saved = now.tree != effect.base, git.is_done(saving)
        if not saved:  # After a kill, the tree may be half put back.
            git.save_tree(effect.ref, now.tree)
            git.mark_done(saving)
        if not self.assignment.worktree:
            return m.EditsSetAside(effect.key, effect.ref, edits_left=differs, edited=differs)
        if not git.is_done(reverting := f"{effect.key}.reverted"):  # A replaced host may be late.
            git.revert(now, effect.base, effect.keep)
            git.mark_done(reverting)
        return m.EditsSetAside(effect.key, effect.ref, edited=differs or saved)

    def save_work(self, effect: p.SaveWork) -> m.WorkSaved:
        git, worktree = self.git, self.assignment.worktree
        git.discard_checkout()
        git.save_tree(effect.ref, effect.tree)
        if effect.test_lists:
            git.keep_test_lists(effect.test_lists)
        if not effect.commit_message:
            return m.WorkSaved(effect.key, effect.ref, None)
        commit, exact = git.commit(effect.tree, effect.commit_message, effect.head)
        start = worktree and (effect.merged_start_tree or worktree.base)
        size = git.lines_changed(start, effect.tree) if start else None
        return m.WorkSaved(effect.key, effect.ref, commit, size, exact=exact)
