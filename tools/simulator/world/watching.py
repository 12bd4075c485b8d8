"""The second implementation of a watch's `WatchServices` and `IssueBranch`."""

from functools import partial

from tools.simulator.world.calls import blocking, notify
from tools.simulator.world.checkout import Fixing
from tools.simulator.world.jobs import World
from tools.simulator.world.scripts import tame_answer, tame_trial
from treadle.actors.settings import Assignment, Worktree
from treadle.actors.track.messages import Start
from treadle.adapters.git.git import GitError


class SimulatedWatchServices:
    def __init__(self, runtime, watch):
        self.machine, self.terms = runtime.host.machine, watch.terms

    async def github(self, role=None):
        return self.machine.github

    def branch(self, track, role):
        return SimulatedIssueBranch(self.machine.worlds[track.name])

    @blocking
    def prepare(self, launch, role):
        """Every world has its base from the start."""
        return partial(self.build_start, launch)

    def build_start(self, launch):
        machine, terms, name = self.machine, self.terms, launch.track
        world = World(machine, name, tame_answer, tame_trial)
        machine.github.branches[launch.branch] = world.remote
        machine.github.worlds[launch.branch] = world
        worktree = Worktree(terms.repository, world.base, terms.base_branch)
        assignment = Assignment(
            name, name, launch.task, name, branch=launch.branch, worktree=worktree
        )
        machine.audit.watch.judge_launch(launch)
        return Start(assignment, launch.settings)

    @blocking
    def renew_environment(self, assignment, role):
        """A simulated track has none."""

    @blocking
    def clean_up(self, name, pull):
        return "" if self.machine.audit.tracks[name].track.ended_for_good else "it is running again"

    async def notify(self, effect):
        return await notify(effect)


class SimulatedIssueBranch:
    """No simulated track leaves its machine, so none has a checkpoint to fetch."""

    def __init__(self, world):
        self.world = world
        self.git, self.commits, self.remote = world.checkout, world.commits, world.remote

    @blocking
    def tip(self):
        return self.git.head

    @blocking
    def changes_anything(self):
        return bool(self.commits[self.git.head].files)

    @blocking
    def take_in(self):
        theirs = self.remote.tip
        if theirs not in self.commits.history(self.git.head) and (
            obstacle := Fixing(self.world, theirs, f"0-{theirs}").go_to(theirs, self.world.base)
        ):
            raise GitError(obstacle)

    @blocking
    def fetch_base(self):
        return self.world.base_tip

    @blocking
    def push(self, *, exists):
        if self.git.head not in self.commits.history(self.remote.tip):
            self.world.machine.audit.watch.judge_push(self.world.name)
            self.remote.receive(self.git.head)

    @blocking
    def mark_published(self, commit):
        self.git.published = commit
