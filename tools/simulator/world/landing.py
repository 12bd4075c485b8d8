"""git for a parallel plan: `WorkspaceGit` for the whole and its items, and `QueueGit`."""

from msgspec.structs import replace

from tools.simulator.world.calls import HOST, in_thread, require_owner
from tools.simulator.world.checkout import files_of, tree_of
from tools.simulator.world.keepers import SimulatedKeepers
from tools.simulator.world.project import MARKERS, merged, of_kind, tick
from tools.simulator.world.workspace import SimulatedWorkspaceGit
from treadle.actors.plans import PlanSnapshot
from treadle.actors.promotion import MergeConflicted, MergeMade, Swept
from treadle.actors.track import messages as m


def in_owners_thread(function, *arguments):
    def work():
        require_owner(HOST.get().machine.project.name)
        return function(*arguments)

    return in_thread(work)


def owners(method):
    return lambda *arguments: in_owners_thread(method, *arguments)


class SimulatedWorkerGit(SimulatedWorkspaceGit):
    def __init__(self, world):
        super().__init__(world)
        self.project, self.commits = world.project, world.commits

    def require_idle(self):
        running = self.project.running_in(self.workspace)
        assert not running, f"the worktree of {self.world.name} was taken from {running}"

    def make_worktree(self, effect):
        if self.world.key and not self.is_done("made"):
            self.require_idle()
            self.workspace.reset(self.world.audit.track.assignment.first_commit)
            self.workspace.merging = None
            self.world.done_steps.add("made")
            self.world.machine.happened["worktree taken over"] += bool(effect.take_over)
        return super().make_worktree(effect)

    def remove_worker(self):
        self.require_idle()
        return ""

    def snapshot_for_round(self, effect):
        workspace = self.workspace
        if effect.tick:
            commit, plan = effect.tick
            ticks = of_kind("tick", self.commits[commit].files) | {tick(plan.items[0].key)}
            workspace.files = workspace.files - of_kind("tick", workspace.files) | ticks
        marked = "conflict markers are left" * bool(effect.ref and MARKERS in workspace.files)
        return replace(super().snapshot_for_round(effect), conflicts=marked)

    def read_plan(self, plan):
        files = self.workspace.files
        return PlanSnapshot(tuple(replace(one, done=tick(one.key) in files) for one in plan.items))

    def commit_everything(self, message):
        self.commit(self.workspace.tree, message, None)
        return self.workspace.head

    def merge(self, effect):
        workspace, commits, commit = self.workspace, self.commits, effect.commit
        if commit != workspace.merging and commit not in (ours := commits.history(workspace.head)):
            assert not self.world.busy, f"a merge began under {self.world.busy}"
            assert not workspace.merging, "a merge began within another"
            base = commits[max({*ours} & {*commits.history(commit)})]
            files, conflict = merged(base.files, workspace.files, commits[commit].files)
            workspace.files, workspace.merging = files | {*[MARKERS] * conflict}, commit
        return workspace.head, ("shared.py",) * (MARKERS in workspace.files)

    def find_undelivered(self, effect):
        if effect.only_look:
            return m.UndeliveredFound(effect.key, pristine=self.project.pristine)
        if not self.project.pristine:
            self.check_out(effect.tree)
        return m.UndeliveredFound(effect.key, not self.project.pristine)

    def check_out_old_code(self, effect):
        return None


class SimulatedQueueGit:
    def __init__(self, project):
        self.project, self.commits = project, project.commits

    @owners
    def merge_item(self, effect):
        request, commits = effect.request, self.commits
        item, onto = request.item, effect.onto or self.project.branch.head
        theirs, own_tick = commits[onto].files, tick(item.plan.items[0].key)
        files, conflict = merged(commits[item.base].files, files_of(request.work), theirs)
        files = files - of_kind("tick", files) | of_kind("tick", theirs) | {own_tick}
        lane = self.project.lane(effect.lane)
        assert not lane.busy, f"a merge was made under {lane.busy}"
        if conflict:
            return MergeConflicted(item.track, onto, tree_of(theirs), "shared.py")
        if files == theirs:
            return MergeMade(onto, onto, tree_of(theirs), item.track, tree_of(theirs))
        lane.checkout.reset(commit := commits.add(onto, files))
        return MergeMade(onto, commit, tree_of(files), item.track, tree_of(theirs))

    async def check(self, effect):
        lane = self.project.lane(effect.lane)
        if effect.key in self.project.ended_checks:
            lane.kill(effect.key)
        return await SimulatedKeepers(lane).run_check(effect.check)

    async def end_check(self, job):
        self.project.ended_checks.add(job)
        for lane in list(self.project.lanes.values()):
            if job in lane.jobs:
                await SimulatedKeepers(lane).end(job)

    @owners
    def sweep(self, effect):
        return Swept(effect.key, effect.merge.commit)

    @owners
    def land(self, into, merge):
        branch, before = self.project.branch, self.project.files
        if branch.head == merge.onto != merge.commit:
            self.project.whole.audit.judge_landing(merge)
            branch.files, _ = merged(before, branch.files, self.commits[merge.commit].files)
            branch.head = merge.commit
        if self.project.machine.befalls("failure after a landing", self.project.odds / 2):
            raise OSError("git failed")
        return merge.commit in self.commits.history(branch.head)

    @owners
    def discard(self):
        for lane in self.project.lanes.values():
            assert not lane.busy, f"a lane was removed under {lane.busy}"
