"""A watch's effects, performed by the production code on this git and GitHub."""

from functools import partial

from tools.simulator.world.calls import HOST, in_thread, notify
from tools.simulator.world.checkout import Fixing
from tools.simulator.world.jobs import World
from tools.simulator.world.scripts import tame_answer, tame_trial
from treadle.actors.outbox import Notify
from treadle.actors.settings import Assignment, Worktree
from treadle.actors.track.messages import Start
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.pending import Read, Scan
from treadle.adapters.git.git import GitError
from treadle.adapters.github.client import persist
from treadle.app.watches import issue_effects, scanner
from treadle.app.watches.hosted import HostedWatches


class Watches(HostedWatches):
    def adopt(self, name, state):
        async def perform(effect, report):
            watch = self._hosting.owned[WATCH.stream(name)]
            match effect:
                case Scan():
                    await scanner.scan(watch.terms, {}, effect, report)
                case Notify():
                    return await notify(effect)
                case Read():
                    attempt = partial(issue_effects.read, watch, {}, effect)
                case _:
                    performer = IssueEffects(self._hosting, watch, {}, effect)
                    attempt = partial(performer.perform, effect, report)
            return await persist(attempt, issue_effects.RETRY_SECONDS)

        return perform


class IssueEffects(issue_effects.IssueEffects):
    async def identity(self):
        return await connect(), {}

    async def transfer(self, act):
        return await in_thread(act, Remote())


class Remote:
    def fetch(self, branch, ref):
        """Every world has its base from the start."""


async def connect(*_):
    return HOST.get().machine.github


def issues_of(github, terms, redact):
    return github


def admit(home, terms, launch, base, environment):
    machine, name = HOST.get().machine, launch.track
    world = World(machine, name, tame_answer, tame_trial)
    machine.github.branches[launch.branch] = world.remote
    worktree = Worktree(terms.repository, world.base, terms.base_branch)
    assignment = Assignment(name, name, launch.task, name, branch=launch.branch, worktree=worktree)
    machine.audit.watch.judge_launch(launch)
    return Start(assignment, launch.settings)


def clean_up(home, name, environment, pull):
    track = HOST.get().machine.audit.tracks[name].track
    return "" if track.over else "it is at work again"


class Branch:
    def __init__(self, track, environment):
        self.world = world = HOST.get().machine.worlds[track.name]
        self.git, self.commits, self.remote = world.checkout, world.commits, world.remote

    def tip(self):
        return self.git.head

    def changes_anything(self):
        return bool(self.commits[self.tip()].files)

    def take_in(self, remote):
        theirs = self.remote.tip
        if theirs not in self.commits.history(self.tip()) and (
            obstacle := Fixing(self.world, theirs, f"0-{theirs}").go_to(theirs, self.world.base)
        ):
            raise GitError(obstacle)

    def push(self, remote, *, exists):
        if self.tip() not in self.commits.history(self.remote.tip):
            self.world.machine.audit.watch.judge_push(self.world.name)
            self.remote.receive(self.tip())

    def mark_published(self, commit):
        self.git.published = commit
