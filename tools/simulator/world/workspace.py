"""The second implementation of a track's `WorkspaceGit`."""

from contextlib import nullcontext
from types import SimpleNamespace

from msgspec.structs import replace

from tools.simulator.world.calls import require_owner
from tools.simulator.world.checkout import files_of
from treadle.actors.plans import Plan, PlanItem, PlanSnapshot
from treadle.actors.track import messages as m
from treadle.actors.track.values import ChangedTestFiles, NewTests
from treadle.app.effects.performer import LeftByChecks

PLAN = Plan(
    "plan.md", (PlanItem("a", "A"), PlanItem("b", "B"), PlanItem("c", "C", needs=("a",))), "tick it"
)


class SimulatedWorkspaceGit:
    """All its state is the world's, since it must outlive a host."""

    def __init__(self, world):
        self.world, self.workspace, self.chance = world, world.checkout, world.machine.chance

    def is_missing(self):
        return False

    def make_worktree(self, effect):
        return not self.is_done("set-up")

    def finish_setup(self, effect, *, ready):
        if ready:
            self.world.done_steps.add("set-up")

    def in_use(self):
        require_owner(self.world.name)
        return nullcontext()

    def note_author(self, *arguments, **options):
        """A simulated file has its author in its name."""

    before_turn = after_turn = agent_gone = before_checks = after_checks = note_author

    # Trees and commits

    def snapshot(self):
        assert not self.world.swapped, "a snapshot was taken with the agent's files swapped out"
        return SimpleNamespace(tree=self.workspace.tree)

    def snapshot_for_round(self, effect):
        world, tree = self.world, self.snapshot().tree
        protected = effect.protect * world.tampered
        edited = ("test.py",) * bool(world.tampered and effect.accepted_tree)
        if effect.ref:
            self.save_tree(effect.ref, tree)
        return m.Snapshot(
            effect.key,
            tree,
            effect.plan and self.read_plan(effect.plan),
            protected,
            edited_tests=edited,
        )

    def read_plan(self, plan):
        world = self.world
        items = (one for one in plan.items if one.key not in world.deleted)
        return PlanSnapshot(tuple(replace(one, done=one.key in world.ticked) for one in items))

    def note_authors_only(self):
        return self.chance.random() < 0.5

    def snapshot_after_checks(self, tree, *, fresh):
        return LeftByChecks(self.snapshot().tree)

    def save_tree(self, ref, tree):
        self.world.kept[ref] = tree

    def commit(self, tree, message, head):
        """A repair's work is left for `Fixing` to commit."""
        world, workspace = self.world, self.workspace
        if not world.audit.track.run.repairing and workspace.dirty and workspace.tree == tree:
            workspace.head = world.commits.add(workspace.head, workspace.files, workspace.merging)
            workspace.merging = None
        return None, True

    def merge(self, effect):
        world, workspace, commit = self.world, self.workspace, effect.commit
        if commit not in (workspace.merging, *world.commits.history(workspace.head)):
            assert not world.busy, f"a merge began under {world.busy}"
            assert not workspace.merging, "a merge began within another"
            workspace.merging = commit
            workspace.files |= world.commits[commit].files
        return workspace.head, ("shared.py",) * bool(workspace.merging)

    def lines_changed(self, old, new):
        return len(files_of(new))

    def revert(self, now, tree, keep=None):
        assert not self.world.up, f"edits were set aside under {self.world.up}"
        self.workspace.files = files_of(tree)
        if not keep:
            self.world.ticked.discard(self.world.audit.track.iteration.item)

    def is_done(self, step):
        return step in self.world.done_steps

    def mark_done(self, step):
        assert not self.world.up, f"edits were set aside under {self.world.up}"
        self.world.done_steps.add(step)

    # The guard

    def swap_tests(self, effect):
        world = self.world
        assert not world.up, f"files were swapped under {world.up}"
        (world.fresh_checkout if effect.fresh_checkout else world).swapped = world.tampered
        return ChangedTestFiles(("test.py",), "diff") if world.tampered else None

    def restore_tests(self, swap):
        self.world.swapped = False
        return ""

    # The fresh checkout

    def has_checkout(self):
        return self.world.fresh_checkout is not None

    def check_out(self, tree):
        self.world.fresh_checkout = SimpleNamespace(tree=tree, swapped=False)

    check_out_for_judge = check_out

    def find_undelivered(self, effect):
        if self.chance.random() >= 0.3:
            return m.UndeliveredFound(effect.key)
        self.check_out(effect.tree)
        return m.UndeliveredFound(
            effect.key, True, ("stamp (ignored)",) * (self.chance.random() < 0.5)
        )

    def check_out_old_code(self, effect):
        if self.chance.random() >= 0.5:
            return None
        self.check_out(effect.old_tree)
        return NewTests(("new.py",), effect.commands)

    def checkout_has_new_installs(self, tree):
        return False

    def discard_checkout(self):
        self.world.fresh_checkout = None
