"""The second implementation of `QueueGit`, for a track that a person promotes."""

from itertools import count

from tools.simulator.world.calls import blocking
from tools.simulator.world.checkout import files_of
from tools.simulator.world.jobs import World
from tools.simulator.world.keepers import SimulatedKeepers
from tools.simulator.world.remote import Commits
from tools.simulator.world.scripts import Trial, tame_answer
from treadle.actors.promotion import MergeConflicted, MergeMade, Swept
from treadle.errors import Refusal


def merge_trial(chance):
    """Mostly passing, so that a run gets as far as the landing."""
    odd = [Trial(passes=False), Trial(killed=True), Trial(edits=True), Trial(seconds=6)]
    return chance.choice([Trial()] * 8 + odd)


class BaseBranch:
    """The branch that rivals are merged into, on which a person commits too."""

    def __init__(self, machine):
        self.machine, self.commits = machine, Commits()
        self.tip = self.commits.add(None, ())
        self.file_numbers = count(1)
        """Shared by all checkouts, so that each edit by a check makes a new file."""
        self.merges = {}
        """For each track, the world of its latest merge, while that has a checkout."""

    def commit(self):
        self.tip = self.commits.add(self.tip, self.files | {f"person{len(self.commits)}"})

    @property
    def files(self):
        return self.commits[self.tip].files

    def holds(self, commit):
        return commit in self.commits.history(self.tip)


class SimulatedPromotionGit:
    def __init__(self, machine, name):
        self.machine, self.name, self.branch = machine, name, machine.base_branch
        self.world, self.commits = machine.worlds[name], self.branch.commits

    @blocking
    def inspect(self):
        if self.world.checkout.head == self.world.base:
            raise Refusal(f"{self.name} has committed nothing.")
        return f"{self.name}@{self.world.checkout.head}"

    @blocking
    def merge(self, effect):
        work = effect.work
        if self.machine.befalls("merge conflict", 0.05):
            return MergeConflicted("", self.branch.tip, "tree", "shared.py")
        onto, files = self.branch.tip, self.branch.files | files_of_work(self.machine, work)
        commit = onto if files == self.branch.files else self.commits.add(onto, files)
        if not self.branch.files and files == owned_by(self.name, effect.verified_tree) and files:
            return MergeMade(onto, commit, effect.verified_tree)
        merged = World(self.machine, f"merge of {self.name}", tame_answer, merge_trial)
        merged.checkout.files, merged.checkout.numbers = files, self.branch.file_numbers
        self.branch.merges[self.name] = merged
        return MergeMade(onto, commit, merged.checkout.tree)

    async def check(self, effect):
        return await SimulatedKeepers(self.branch.merges[self.name]).run_check(effect.check)

    @blocking
    def sweep(self, effect):
        merge, files = effect.merge, self.branch.merges[self.name].checkout.files
        changed = tuple(sorted(files - self.commits[merge.commit].files))
        commit = self.commits.add(merge.commit, files) if changed else merge.commit
        return Swept(effect.key, commit, changed)

    @blocking
    def checked_out(self, branch):
        return None

    @blocking
    def land(self, into, merge):
        if self.branch.tip == merge.onto != merge.commit:
            self.machine.audit.promotions[self.name].judge_landing(merge.commit)
            self.branch.tip = merge.commit
        return self.branch.holds(merge.commit)

    @blocking
    def discard(self):
        self.branch.merges.pop(self.name, None)


def owned_by(name, tree):
    """The files of a track's tree, as the branch would name them."""
    return {f"{name}/{file}" for file in files_of(tree)}


def files_of_work(machine, work):
    """The work is a commit of a track, or a merge with the changes that its checks made."""
    name, _, commit = work.rpartition("@")
    if not name:
        return machine.base_branch.commits[commit].files
    return {f"{name}/{file}" for file in machine.worlds[name].commits[commit].files}
