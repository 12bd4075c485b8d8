"""A track's workspace on real git. `performer.WorkspaceGit` states the contract."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from treadle.actors.checks import report_globs
from treadle.actors.plans import Plan, PlanSnapshot
from treadle.actors.track import messages as m
from treadle.actors.track import pending as p
from treadle.actors.track.item_protocol import Worker
from treadle.actors.track.state import Track
from treadle.actors.track.values import ChangedTestFiles, NewTests
from treadle.actors.turns import Overwritten
from treadle.adapters.git import paths, submodules
from treadle.adapters.git.checkouts import BeforeDiscard, Checkout
from treadle.adapters.git.disk import Disk, FileContent
from treadle.adapters.git.git import GitError
from treadle.adapters.git.guard import MAX_PATHS, Guard
from treadle.adapters.git.ledger import (
    mark_contested_unread,
    note_contested,
    reclaim_contested,
)
from treadle.adapters.git.merging import OpenMerge
from treadle.adapters.git.outside import Outside
from treadle.adapters.git.snapshots import WorkSnapshot, Workspace
from treadle.adapters.git.trees import Tree, TreeEntry
from treadle.adapters.git.worktrees import LinkedTree, unsaved_work
from treadle.adapters.home import Home
from treadle.adapters.plans.loader import read_plan
from treadle.adapters.plans.notes import Notes, from_root, is_notes
from treadle.app.cleanup import remove_if_saved
from treadle.app.effects import checkouts
from treadle.app.effects.performer import LeftByChecks
from treadle.app.effects.ticks import ticked_plan
from treadle.app.effects.timeline_upgrade import rebuild_timeline
from treadle.app.effects.undelivered import find_undelivered
from treadle.app.kept_lists import KeptLists
from treadle.app.worktrees import check_checkout, linked_tree, worktree_missing
from treadle.errors import TreadleError
from treadle.text.git import private_ref
from treadle.text.shorten import listed

IDLE_SECONDS = 0.1  # A shorter gap before a turn is Treadle's own, in which nobody types anything.
MAX_CONFLICTS = 50  # Files that are named to the agent. `git status` has the rest.


class RealWorkspaceGit:
    def __init__(
        self, track: Track, home: Home, environment: Mapping[str, str], undo_setup: BeforeDiscard
    ) -> None:
        self.home, self._environment, self._undo_setup = home, environment, undo_setup
        self._assignment, self._spool = track.assignment, home.spool(track.assignment.id)
        self._trees = [one for one in (track.work.start_tree, track.work.tree) if one]
        self._open(track)

    def _open(self, track: Track) -> None:
        """Begin with nothing known of the files."""
        assignment, environment = self._assignment, self._environment
        scratch, check_artifacts = self._spool / "git", track.work.check_artifacts
        self.track = track
        self.workspace = Workspace(
            assignment, scratch, environment, track.settings.copy, check_artifacts
        )
        place = check_checkout(self.home, assignment)
        self.checkout = Checkout(assignment, place, environment, self._undo_setup)
        self._has_setup = bool(assignment.worktree and track.settings.setup)
        self._old_tree = track.work.start_tree
        self._outside_files: Outside | None = None
        self._last_used: float | None = None
        self._round_began = 0
        """When this host last took a snapshot for checks, by the file system's clock."""

    def is_missing(self) -> bool:
        return worktree_missing(self._assignment)

    def make_worktree(self, effect: p.PrepareWorktree) -> bool:
        # What was learnt of an earlier worktree does not hold for a new one.
        self._open(replace(self.track, settings=replace(self.track.settings, copy=effect.copy)))
        tree, step = linked_tree(self._assignment, self._environment), f"{effect.key}.begun"
        if effect.take_over and not self.is_done("taken-over"):
            self._take_over(tree, effect.take_over)
            self.mark_done("taken-over")
        tree.make(self._assignment.first_commit)
        if effect.merged_commit and tree.repository.commit(effect.merged_commit):
            tree.repository.point(self.workspace.branch.merged_ref, effect.merged_commit)
        if not self.is_done(step):
            if tree.readiness.exists() and tree.readiness.read_text() in (recipe(effect), ""):
                return False
            self.workspace.snapshot()
            self.mark_done(step)
        self.workspace.ledger.timeline.hand_to("check")
        tree.copy([*self.workspace.privacy.copied])
        return True

    def _take_over(self, tree: LinkedTree, old: Worker) -> None:
        """It keeps its set-up, unless the dependencies have changed since the last item began."""
        base = self._assignment.first_commit
        if tree.exists:
            if checkouts.changes_dependencies(self.workspace, old.base, base):
                tree.readiness.unlink(missing_ok=True)
            tree.switch_to(base)
            self.workspace.ledger.forget_commits()
        linked_tree(replace(self._assignment, branch=old.branch), self._environment).retire_branch(
            old.track
        )

    def finish_setup(self, effect: p.PrepareWorktree, *, ready: bool) -> None:
        self.workspace.ledger.timeline.hand_to("person")
        self.workspace.snapshot()
        if ready:
            linked_tree(self._assignment, self._environment).readiness.write_text(recipe(effect))

    def forget_setup(self) -> None:
        """The file's time stays, since it tells which files the set-up made."""
        readiness = linked_tree(self._assignment, self._environment).readiness
        with suppress(FileNotFoundError):
            status = readiness.stat()
            readiness.write_text("torn down")
            os.utime(readiness, ns=(status.st_atime_ns, status.st_mtime_ns))

    def remove_worktree(self) -> str:
        return remove_if_saved(self.home, self._assignment.name, self._environment)

    def remove_worker(self) -> str:
        tree = linked_tree(self._assignment, self._environment)
        try:
            if tree.exists:
                # What was set aside has been put back in the files, and not yet in git.
                self.commit_everything("Set the item aside")
                if reason := unsaved_work(tree, self.workspace, rescue=True):
                    return reason
            tree.remove()
            tree.retire_branch(self._assignment.name)
        except (TreadleError, OSError) as error:
            return str(error)
        return ""

    @contextmanager
    def in_use(self) -> Iterator[None]:
        try:
            self._ensure_timeline()
            yield
        finally:
            self._last_used = time.monotonic()

    def _ensure_timeline(self, *, in_turn: bool = False) -> bool:
        """For a track that has no timeline. What it had recorded was all work, and stays so."""
        ledger = self.workspace.ledger
        if ledger.timeline.began or not self._trees:
            return False
        if rebuilt := rebuild_timeline(ledger.timeline, self._spool, in_turn=in_turn):
            with suppress(GitError):
                for tree in self._trees:
                    ledger.entries.work |= self.workspace.git.differing("HEAD", tree)
            ledger.save()
        return rebuilt

    # Who wrote each file

    def before_turn(self) -> None:
        self._ensure_timeline()
        if self._last_used is None or time.monotonic() - self._last_used > IDLE_SECONDS:
            self._take_over_from_person()
        self.workspace.ledger.timeline.hand_to("agent")

    def _take_over_from_person(self) -> None:
        if self.workspace.ledger.timeline.between_checks == "person":
            with suppress(GitError):  # The claim's snapshot will meet it too, and say so.
                self.workspace.take_over(self.home.folders)

    def after_turn(self, key: str, ended: float | None) -> Overwritten | None:
        workspace, lost = self.workspace, None
        with suppress(TreadleError, OSError):
            rebuilt = self._ensure_timeline(in_turn=True)
            ledger, rewrite = workspace.ledger, bool(self._assignment.worktree)
            if ended is not None:
                ledger.timeline.hand_to("person", None if rebuilt else ended)
            lost = workspace.personal.overwritten(key)
            workspace.commits.vet(rewrite=rewrite, after_turn=True)
            if ledger.entries.lent and workspace.scanner.is_stale():
                workspace.snapshot(rewrite=rewrite)  # While it is known who has staged what.
            ledger.save()
        self._last_used = time.monotonic()
        return lost

    def agent_gone(self) -> None:
        with suppress(TreadleError, OSError):
            self.workspace.ledger.timeline.hand_to("person")

    def before_checks(self, *, fresh: bool) -> None:
        """In a worktree, what a check touches could otherwise pass for its own, and be removed."""
        workspace = self.workspace
        if self._assignment.worktree and not fresh:
            if workspace.scanner.is_stale():
                workspace.peek()
            workspace.outside_by_hand().remember("agent")
            workspace.ledger.save()
        mark_contested_unread(
            workspace.ledger, self.checkout.root if fresh else workspace.git.folder
        )

    def after_checks(self, *, fresh: bool) -> None:
        workspace = self.workspace
        folder = self.checkout.root if fresh else workspace.git.folder
        if reclaim_contested(workspace.ledger, folder, self._reports()):
            workspace.scanner.forget()

    # Trees and commits

    def snapshot(self) -> WorkSnapshot:
        return self.workspace.snapshot()

    def snapshot_for_round(self, effect: p.TakeSnapshot) -> m.Snapshot:
        workspace = self.workspace
        if effect.baseline:
            workspace.ledger.timeline.begin("unknown" if effect.start_tree else "person")
            workspace.ledger.timeline.hand_to("person")
            workspace.take_over(self.home.folders)
        elif not effect.ref:  # No claim: after a person's edit of the plan, this precedes the turn.
            self._take_over_from_person()
        if effect.tick:
            self._tick(*effect.tick)
        after_work = bool(effect.ref) and not effect.baseline
        taken = workspace.take(rewrite=effect.commits_work, after_work=after_work)
        obstacle = self._obstacle(effect, taken.tree)
        conflicts = self._conflicts(taken.tree) if effect.ref else ""
        if effect.commit_message and not (obstacle or conflicts):
            workspace.save_ledger()
            with suppress(GitError):
                workspace.commit(taken.tree, effect.commit_message, taken.head)
                taken = workspace.snapshot()
        with workspace.git.counting_lines(effect.measure_from, taken.tree) as lines:
            self._round_began = workspace.ledger.timeline.now()
            note_contested(workspace.ledger, self._reports())
            workspace.save_ledger()
            if effect.ref:
                workspace.git.point(effect.ref, taken.tree)
            seen = self._describe(effect, taken)
            return replace(seen, conflicts=conflicts, obstacle=obstacle, lines=lines())

    def _reports(self) -> list[str]:
        if not (globs := report_globs(self.track.settings.checks)):
            return []
        from treadle.adapters.checks.reports import matching

        folder = Path(self._assignment.folder)
        found = (path for glob in globs for path in matching(folder, glob))
        return [os.path.relpath(path, self._assignment.workspace) for path in found]

    def _obstacle(self, effect: p.TakeSnapshot, tree: str) -> str:
        commits = effect.commits_work or effect.commit_message
        obstacle = self.workspace.branch.obstacle() if commits else ""
        if obstacle or not effect.merge:
            return obstacle
        merge, onto = OpenMerge(self.workspace.git, effect.merge.commit), effect.merge.onto
        return merge.obstacle(onto) or merge.undone(onto, tree)

    def _describe(self, effect: p.TakeSnapshot, taken: WorkSnapshot) -> m.Snapshot:
        workspace, guard = self.workspace, self._guard()
        if base := effect.start_tree and workspace.commits.base(effect.start_tree):
            workspace.git.point(private_ref(self._assignment.name, "base"), base)
        folder, size = Path(self._assignment.folder), effect.progress_size
        plan = read_plan(effect.plan, folder, taken.head, size) if effect.plan else None
        notes = Notes(self._assignment, effect.plan, plan)
        last = effect.previous_tree or (effect.last_tree if notes.are_likely() else None)
        changed = self._changed(last, taken.tree)
        edited_tests = guard.edited_tests(effect, taken.tree, base or None)
        start = (base or effect.start_tree) if effect.plan and effect.last_tree else None
        work = self._changed(start, taken.tree)
        return m.Snapshot(
            effect.key,
            taken.tree,
            plan,
            guard.protected(base or effect.start_tree, taken.tree, effect.protect),
            taken.head,
            base or None,
            submodules=submodules.undeliverable(
                workspace.git, workspace.ledger, workspace.index.gitlinks
            ),
            withheld=workspace.withheld(taken),
            by_checks=bool(effect.previous_tree)
            and changed is not None
            and self._by_checks(changed),
            edited_tests=edited_tests,
            only_notes=changed is not None and notes.cover(changed),
            only_plan=bool(work and notes.cover(work)),
        )

    def _tick(self, commit: str, plan: Plan) -> None:
        git, timeline = self.workspace.git, self.workspace.ledger.timeline
        ticked, disk = ticked_plan(git, self._assignment, commit, plan), Disk(git.folder)
        if (now := disk.read(ticked.path)) is None or now.data != ticked.data:
            timeline.hand_to("check")  # Or it would pass for a person's edit.
            disk.write(ticked.path, FileContent(int(ticked.mode, 8), ticked.data), durable=False)
            timeline.hand_to(timeline.between_checks)

    def _changed(self, old: str | None, new: str) -> list[str] | None:
        git = self.workspace.git
        with suppress(GitError):  # `git gc` may have pruned the older tree.
            return [*Tree(git, old).changes(Tree(git, new))] if old else None
        return None

    def _by_checks(self, changed: list[str]) -> bool:
        ledger = self.workspace.ledger
        found = map(ledger.status, changed)
        return all(status and ledger.timeline.wrote(status) == "check" for status in found)

    def _conflicts(self, tree: str) -> str:
        """In a worktree, a text file with no markers left is resolved, added to git or not."""
        index, ledger = self.workspace.index, self.workspace.ledger
        both = index.on_both_sides if self._assignment.worktree else ()
        texts = {path for path in both if b"\0" not in (ledger.read(path) or b"\0")}
        if unmerged := set(index.unmerged) - texts:
            return f"git has unresolved conflicts in {listed(paths.spelled(unmerged))}"
        marked = self.workspace.conflicted(tree)
        return f"conflict markers are left in {listed(paths.spelled(marked))}" if marked else ""

    def note_authors_only(self) -> bool:
        if self.workspace.scanner.is_stale():
            return False
        self.workspace.scanner.note_untracked(self._round_began)
        self.workspace.ledger.save()
        return True

    def snapshot_after_checks(self, tree: str, *, fresh: bool) -> LeftByChecks:
        workspace, ledger = self.workspace, self.workspace.ledger
        if fresh:
            self._copy_edits_back(tree, self.checkout.edits())
            outside = self._outside_files or self._outside()
            outside.note_regenerated(self.checkout.root)
        self._outside_files, after = None, workspace.snapshot().tree
        before = Tree(workspace.git, tree)
        changes = before.changes(Tree(workspace.git, after))
        output = [path for path in changes if not changes[path].new and ledger.is_output(path)]
        without = before.amended(dict.fromkeys(output), workspace.scratch).name if output else None
        return LeftByChecks(after, without, paths.spelled(changes.keys() - output)[:MAX_PATHS])

    def _copy_edits_back(self, tree: str, edits: Mapping[str, TreeEntry | None]) -> None:
        """What a formatter does in the fresh checkout, it would have done in the workspace."""
        workspace = self.workspace
        edits = {
            path: edits[path] for path in edits if path not in workspace.ledger.entries.outside
        }
        if edits:
            now = Tree(workspace.git, (taken := workspace.snapshot()).tree)
            meanwhile = Tree(workspace.git, tree).changes(now)
            wanted = {path: edits[path] for path in edits.keys() - meanwhile.keys()}
            workspace.ledger.timeline.hand_to("check")
            workspace.revert(taken, now.amended(wanted, workspace.scratch).name)
            workspace.ledger.timeline.hand_to(workspace.ledger.timeline.between_checks)

    def save_tree(self, ref: str, tree: str) -> None:
        self.workspace.git.point(ref, tree)

    def keep_test_lists(self, list_ids: frozenset[str]) -> None:
        KeptLists(self._spool, self.workspace.git, self._assignment.name).keep(list_ids)

    def commit(self, tree: str, message: str, head: str | None) -> tuple[str | None, bool]:
        return self.workspace.commit(tree, message, head)

    def commit_everything(self, message: str) -> str:
        workspace = self.workspace
        taken = workspace.snapshot(rewrite=True)
        if obstacle := workspace.branch.obstacle() or self._conflicts(taken.tree):
            raise TreadleError(f"in {workspace.git.folder}, {obstacle}. Put that right.")
        made = workspace.commit(taken.tree, message, taken.head).commit
        return made or linked_tree(self._assignment, self._environment).require_tip()

    def merge(self, effect: p.MergeCommit) -> tuple[str, tuple[str, ...]]:
        """What git writes counts as the agent's, or resolving it would overwrite a person's."""
        workspace, commit = self.workspace, effect.commit
        merge = OpenMerge(workspace.git, commit)
        workspace.git.point(workspace.branch.merged_ref, commit)
        self.before_turn()
        try:
            onto = merge.apply()
            if effect.plan:
                merge.take_theirs(from_root(self._assignment, effect.plan.path))
            merge.join_notes(is_notes)
        finally:
            workspace.ledger.timeline.hand_to("person")
        return onto, tuple(merge.conflicts()[:MAX_CONFLICTS])

    def read_plan(self, plan: Plan) -> PlanSnapshot:
        return read_plan(plan, Path(self._assignment.folder), None, 0)

    def lines_changed(self, old: str, new: str) -> int | None:
        with self.workspace.git.counting_lines(old, new) as lines:
            return lines()

    def revert(self, now: WorkSnapshot, tree: str, keep: str | None = None) -> None:
        git, path = self.workspace.git, keep and from_root(self._assignment, keep)
        if path and (change := Tree(git, tree).changes(Tree(git, now.tree)).get(path)):
            tree = Tree(git, tree).amended({path: change.new}, self.workspace.scratch).name
        self.workspace.revert(now, tree)

    def is_done(self, step: str) -> bool:
        return (self._spool / step).exists()

    def mark_done(self, step: str) -> None:
        (self._spool / step).touch()

    # The guard

    def _guard(self, *, fresh: bool = False) -> Guard:
        git = self.workspace.git.at(self.checkout.root) if fresh else self.workspace.git
        scratch = self.checkout.scratch if fresh else self._spool / "guard"
        return Guard(git, self._assignment.subfolder, scratch, self.workspace.personal.originals)

    def swap_tests(self, effect: p.SwapTests) -> ChangedTestFiles | None:
        return self._guard(fresh=effect.fresh_checkout).swap(effect)

    def restore_tests(self, swap: str) -> str:
        return self._guard().restore(swap)

    # The fresh checkout

    def has_checkout(self) -> bool:
        return self.checkout.exists

    def find_undelivered(self, effect: p.FindUndelivered) -> m.UndeliveredFound:
        self._outside_files = outside = self._outside()
        self._old_tree = effect.old_tree
        self._has_setup = effect.has_setup and bool(self._assignment.worktree)
        found = find_undelivered(self.workspace, outside, effect, self._environment)
        if effect.only_look:
            return replace(found, fresh_checkout=False, pristine=not found.fresh_checkout)
        if found.fresh_checkout:
            self._make_checkout(effect.tree, outside, has_setup=effect.has_setup)
        return found

    def check_out_for_judge(self, tree: str) -> None:
        self._make_checkout(tree, self._outside(), leftovers=True)

    def _outside(self) -> Outside:
        return self.workspace.outside(apart_from=self.home.folders)

    def _make_checkout(
        self, tree: str, outside: Outside, *, has_setup: bool = False, leftovers: bool = False
    ) -> None:
        workspace, checkout, assignment = self.workspace, self.checkout, self._assignment
        self._check_out(tree)
        if not (assignment.worktree and has_setup):
            checkouts.stand_in_for_setup(checkout, workspace, outside, leftovers=leftovers)
        if assignment.worktree:
            linked_tree(checkout.assignment, self._environment).copy([*workspace.privacy.copied])
        checkout.mark_ready()

    def _check_out(self, tree: str, *, reuse: bool = False) -> None:
        git, head = self.workspace.git, self.workspace.ledger.entries.clean_head or "HEAD"
        commit = head if git.tree_of(head) == tree else git.commit_tree(tree, "The work", head)
        if reuse:
            checkouts.rewind(self.checkout, commit)
        else:
            self.checkout.make(commit, like=git)
        self.checkout.include(self.workspace.commits.start or head)

    def check_out_old_code(self, effect: p.CheckOutOldCode) -> NewTests | None:
        from treadle.adapters.git.guard.old_code import OldCode

        workspace = self.workspace
        found = OldCode(workspace.git, self._assignment.subfolder, effect)
        if not found.shows_something:
            return None
        outside = self._outside()
        loan = checkouts.loan_for_old_code(
            workspace,
            outside,
            self._environment,
            has_setup=self._has_setup,
            leftovers=found.skips_a_build,
        )
        if loan.is_too_large:
            return None
        tree = Tree(workspace.git, effect.old_tree).amended(found.edits, workspace.scratch)
        self._check_out(tree.name, reuse=self._has_new_installs(effect.old_tree, effect.tree))
        checkouts.fill_for_old_code(self.checkout, workspace, outside, loan, found.edits)
        files = paths.spelled(found.files_to_run)
        return NewTests(files if len(files) <= MAX_PATHS else (), found.commands)

    def checkout_has_new_installs(self, tree: str) -> bool:
        return bool(self._old_tree and self._has_new_installs(self._old_tree, tree))

    def _has_new_installs(self, origin: str, tree: str) -> bool:
        is_set_up = self._has_setup and self.checkout.exists
        return is_set_up and checkouts.changes_dependencies(self.workspace, origin, tree)

    def discard_checkout(self) -> None:
        if self.checkout.place.exists():
            self.checkout.discard()


def recipe(effect: p.PrepareWorktree) -> str:
    """What a worktree was made ready with."""
    return json.dumps([effect.copy, effect.setup and effect.setup.check.command])
