"""A repair's effects. The production `Repairer` confirms, pushes and shelves."""

import os
from types import SimpleNamespace

import trio

from tools.simulator.world.calls import CALL_SECONDS, in_thread
from tools.simulator.world.checkout import Fixing, files_of
from treadle.actors import repair
from treadle.actors.ci import CiObserved
from treadle.app.effects import repairs

PUSH_SECONDS = 1
ECHOES = 3  # The looks after a change, each of which reports it again.


class Repairer(repairs.Repairer):
    def __init__(self, world, trigger):
        super().__init__(world.machine.tracks, SimpleNamespace(environment=world.remote), trigger)
        self.world = world

    def fixing(self):
        return Fixing(self.world, self.trigger.sha, self.trigger.number)

    def occupied(self):
        return ""

    async def remote(self):
        await trio.sleep(CALL_SECONDS)
        return SimpleNamespace(push=self.send)

    async def send(self, commit, branch):
        self.world.audit.repairs.judge_push(self.trigger, commit)
        await trio.sleep(PUSH_SECONDS)
        self.world.remote.receive(commit)
        self.world.audit.repairs.pushed()


async def sight(remote, policy):
    """The answer is a little old when it arrives."""
    ci_status = remote.sight()
    await trio.sleep(CALL_SECONDS)
    return ci_status


async def observe(world, effect, report):
    told, times = None, 0
    while True:
        ci_status = await sight(world.remote, effect.policy)
        told, times = ci_status, times + 1 if ci_status == told else 0
        if times <= ECHOES:
            world.machine.happened["duplicate sighting"] += times > 0 and ci_status.red
            await report(os.urandom(8).hex(), CiObserved(effect.key, ci_status))
        await trio.sleep(effect.policy.poll_interval)


async def rerun(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    world.remote.require_access()
    if len(world.remote.runs[effect.trigger.sha]) == effect.trigger.failures[0].run_attempt:
        world.remote.run(effect.trigger.sha)
    return repair.Reran(effect.key, begun=True)


async def gather(world, effect, report):
    await trio.sleep(4 * CALL_SECONDS)
    world.remote.require_access()
    return repair.Gathered(effect.key, f"The log of {effect.trigger.sha}.")


async def vet(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    fixing, files = Fixing(world, effect.trigger.sha, effect.trigger.number), files_of(effect.tree)
    if files == world.commits[fixing.red].files:
        return repair.Vetted(effect.key, fixing.red, "")
    commit = await in_thread(fixing.commit, files)
    return repair.Vetted(effect.key, commit, "diff", ("ci.yml",) if edits_workflow(commit) else ())


def edits_workflow(commit):
    return int(commit) % 5 == 4


async def confirm(world, effect, report):
    return await Repairer(world, effect.trigger).confirm(effect)


async def push(world, effect, report):
    return await Repairer(world, effect.trigger).push(effect)


async def shelve(world, effect, report):
    return await Repairer(world, effect.trigger).shelve(effect)
