"""A world with a checkout and GitHub. The real `Repairer` confirms, pushes and shelves in it."""

from inspect import isawaitable
from itertools import count
from types import SimpleNamespace

import trio

from tests.simulation.machine import PERFORMER
from tests.simulation.repair.checkout import Checkout, Fixing
from tests.simulation.repair.github import Commits, GitHub
from tests.simulation.world import World, performs
from treadle.actors.ci import Observe, Sighted
from treadle.actors.repair import messages as m
from treadle.actors.repair.pending import Confirm, Gather, Push, Rerun, Shelve, Vet
from treadle.service.repairs import performing

CALL_SECONDS = 1 / 8
PUSH_SECONDS = 1
ECHOES = 3  # The looks after a change, each of which reports it again.


class RepairWorld(World):
    def __init__(self, nursery, answers, runs, verdicts, *, worktree):
        super().__init__(nursery, answers, runs)
        self.commits = Commits()
        self.github = GitHub(self.commits, verdicts)
        self.checkout = Checkout(self.commits, self.github.tip)
        self.worktree = SimpleNamespace(base=self.github.tip) if worktree else None
        self.reports = count()
        self.audit = None

    @property
    def tree(self):
        return "+".join(["tree", *sorted(self.checkout.files)])

    def edit(self):
        self.checkout.write("agent")


def files_of(tree):
    return frozenset(tree.split("+")[1:])


class Repairer(performing.Repairer):
    def __init__(self, world, trigger):
        self.world, self.trigger, self.mandate = world, trigger, trigger.mandate
        self.site, self.assignment = SimpleNamespace(environment=world.github), world

    def track_now(self):
        return self.world.audit.track

    def fixing(self):
        return Fixing(self.world, self.trigger)

    def occupied(self):
        return ""

    async def remote(self):
        await trio.sleep(CALL_SECONDS)
        return SimpleNamespace(push=self.send)

    async def send(self, commit, branch):
        """Like a real `git push`, it outlives its host."""
        self.world.audit.judge_push(self.trigger, commit)
        await trio.sleep(PUSH_SECONDS)
        self.world.github.receive(commit)
        self.world.audit.pushed()


def leave_the_machine(patch):
    """Take the threads, the network and the calendar from the real `Repairer`."""
    patch.setattr(performing, "run_sync", in_thread)
    patch.setattr(performing, "polling", SimpleNamespace(sight=sight))
    patch.setattr(performing, "time", SimpleNamespace(time=trio.current_time))


async def in_thread(function, *arguments):
    await trio.lowlevel.checkpoint_if_cancelled()
    with trio.CancelScope(shield=True):
        result = function(*arguments)
        result = await result if isawaitable(result) else result
        await trio.sleep(CALL_SECONDS)
        await PERFORMER.get().moment("effect")
    return result


async def sight(github, mandate):
    """The answer is a little old when it arrives."""
    sighting = github.sight()
    await trio.sleep(CALL_SECONDS)
    return sighting


@performs(Observe)
async def observe(world, effect, report):
    told, times = None, 0
    while True:
        sighting = await sight(world.github, effect.mandate)
        told, times = sighting, times + 1 if sighting == told else 0
        if times <= ECHOES:
            world.audit.happened["duplicate event"] += times > 0 and sighting.red
            await report(str(next(world.reports)), Sighted(effect.key, sighting))
        await trio.sleep(effect.mandate.poll_interval)


@performs(Rerun)
async def rerun(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    world.github.require_access()
    if len(world.github.runs[effect.trigger.sha]) == effect.trigger.failures[0].run_attempt:
        world.github.run(effect.trigger.sha)
    return m.Reran(effect.key, begun=True)


@performs(Gather)
async def gather(world, effect, report):
    await trio.sleep(4 * CALL_SECONDS)
    world.github.require_access()
    return m.Gathered(effect.key, f"The log of {effect.trigger.sha}.")


@performs(Confirm)
async def confirm(world, effect, report):
    return await Repairer(world, effect.trigger).confirm(effect)


@performs(Vet)
async def vet(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    fixing, files = Fixing(world, effect.trigger), files_of(effect.tree)
    if files == world.commits[fixing.red].files:
        return m.Vetted(effect.key, fixing.red, "")
    commit = await in_thread(fixing.commit, files)
    return m.Vetted(effect.key, commit, "diff", ("ci.yml",) if edits_workflow(commit) else ())


def edits_workflow(commit):
    return int(commit) % 5 == 4


@performs(Push)
async def push(world, effect, report):
    return await Repairer(world, effect.trigger).push(effect)


@performs(Shelve)
async def shelve(world, effect, report):
    return await Repairer(world, effect.trigger).shelve(effect)
