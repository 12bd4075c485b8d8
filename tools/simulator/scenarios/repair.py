"""A red branch under repair, while people push, edit, speak and take access away."""

import trio

from tools.simulator.scenarios.scenario import TEST, Scenario
from tools.simulator.world.jobs import World
from tools.simulator.world.scripts import tame_answer, tame_trial
from treadle.actors.ci import RepairPolicy
from treadle.actors.repair import Stage
from treadle.actors.settings import Assignment, Settings, Worktree
from treadle.actors.track import messages as m

NAME = "a"
SETTINGS = Settings(checks=(TEST,), max_turns=4, max_time=200, retry_delay=2, detach=True)


class Repair(Scenario):
    steps = (
        *("push_a_commit", "revoke_access", "say", "cancel") * 2,
        *("run_ci_again", "edit", "discard_edits", "enable", "halt", "resume"),
    )

    async def begin(self):
        self.world = world = World(self.machine, NAME, tame_answer, tame_trial)
        world.remote.move(world.base)
        worktree = Worktree(NAME, world.base, None) if self.chance.random() < 0.7 else None
        assignment = Assignment(NAME, NAME, "Keep CI green.", NAME, worktree=worktree)
        await self.machine.command(NAME, m.Start(assignment, SETTINGS, policy=self.policy()))

    def policy(self):
        attempts = self.pick([1, 1, 2, 3])
        until = self.machine.clock.now() + self.pick([12, 30, 900, 900, 900])
        push, rerun = self.chance.random() < 0.7, self.chance.random() < 0.3
        return RepairPolicy("acme/shop", "origin", "fix", attempts, until, push, 2, rerun)

    def trouble(self, nursery):
        """Most stages are brief, so a step lies in wait for one."""
        chance, pick = self.chance, self.pick
        nursery.start_soon(self.often, ["attend_inbox"], 3)
        nursery.start_soon(self.often, self.mishaps, pick([4, 20, 60]))
        for stage in chance.sample(list(Stage), 3):
            nursery.start_soon(self.ambush, "crash", stage, 1, 0)
        if chance.random() < 0.3:  # About when the push gets under way.
            nursery.start_soon(self.ambush, "cancel", Stage.PUSHING, 1, chance.randint(6, 12) / 16)
        for step in chance.choices(self.steps, k=pick([1, 3, 6, 12])):
            stage, times, pause = pick(list(Stage)), pick([1, 1, 2]), pick([0, 0, 1 / 16, 0.75, 3])
            nursery.start_soon(self.ambush, step, stage, times, pause)

    async def ambush(self, step, stage, times, pause):
        for _ in range(times):
            await self.world.audit.repairs.entered[stage].wait()
        await trio.sleep(pause)
        await self.take(step)

    async def wind_down(self):
        await self.machine.command(NAME, m.CancelRepair("someone"))
        await self.come_to_rest()
        track = self.world.audit.track
        assert not track.repairs.enabled_or_closing or track.inbox.fault, (
            "a repair cannot be cancelled"
        )

    async def push_a_commit(self):
        self.world.remote.push_from_elsewhere(force=self.chance.random() < 0.25)

    async def run_ci_again(self):
        self.world.remote.run(self.world.remote.tip)

    async def revoke_access(self):
        self.world.remote.revoked = True
        await trio.sleep(self.pick([1, 8, 1000]))
        self.world.remote.revoked = False

    async def edit(self):
        self.world.checkout.write("person")

    async def discard_edits(self):
        checkout = self.world.checkout
        checkout.written -= checkout.files - checkout.commits[checkout.head].files
        checkout.reset(checkout.head)

    async def cancel(self):
        await self.machine.command(NAME, m.CancelRepair("someone"))

    async def enable(self):
        await self.machine.command(NAME, m.EnableRepair(self.policy()))
