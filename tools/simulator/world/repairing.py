"""A repair's effects. The production `Repairer` confirms, pushes and shelves."""

import os
from types import SimpleNamespace

import trio

from tools.simulator.world.calls import CALL_SECONDS, in_thread
from tools.simulator.world.checkout import Fixing, files_of
from treadle.actors.ci import Sighted
from treadle.actors.repair import messages as m
from treadle.service.repairs import performing

PUSH_SECONDS = 1
ECHOES = 3  # The looks after a change, each of which reports it again.


class Repairer(performing.Repairer):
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


async def sight(remote, mandate):
    """The answer is a little old when it arrives."""
    sighting = remote.sight()
    await trio.sleep(CALL_SECONDS)
    return sighting


async def observe(world, effect, report):
    told, times = None, 0
    while True:
        sighting = await sight(world.remote, effect.mandate)
        told, times = sighting, times + 1 if sighting == told else 0
        if times <= ECHOES:
            world.machine.happened["duplicate sighting"] += times > 0 and sighting.red
            await report(os.urandom(8).hex(), Sighted(effect.key, sighting))
        await trio.sleep(effect.mandate.poll_interval)


async def rerun(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    world.remote.require_access()
    if len(world.remote.runs[effect.trigger.sha]) == effect.trigger.failures[0].run_attempt:
        world.remote.run(effect.trigger.sha)
    return m.Reran(effect.key, begun=True)


async def gather(world, effect, report):
    await trio.sleep(4 * CALL_SECONDS)
    world.remote.require_access()
    return m.Gathered(effect.key, f"The log of {effect.trigger.sha}.")


async def vet(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    fixing, files = Fixing(world, effect.trigger.sha, effect.trigger.number), files_of(effect.tree)
    if files == world.commits[fixing.red].files:
        return m.Vetted(effect.key, fixing.red, "")
    commit = await in_thread(fixing.commit, files)
    return m.Vetted(effect.key, commit, "diff", ("ci.yml",) if edits_workflow(commit) else ())


def edits_workflow(commit):
    return int(commit) % 5 == 4


async def confirm(world, effect, report):
    return await Repairer(world, effect.trigger).confirm(effect)


async def push(world, effect, report):
    return await Repairer(world, effect.trigger).push(effect)


async def shelve(world, effect, report):
    return await Repairer(world, effect.trigger).shelve(effect)
