"""Two tracks, with any settings, erratic agents and checks, and people who interfere."""

from contextlib import suppress

from tools.simulator.scenarios.scenario import TEST, Scenario
from tools.simulator.world.jobs import World
from tools.simulator.world.scripts import wild_answer, wild_trial
from tools.simulator.world.workspace import PLAN
from treadle.actors.checks import Check, Command
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track import messages as m
from treadle.actors.track.limits import PERMISSION_SECONDS
from treadle.actors.track.values import Halt
from treadle.errors import Refusal

LONGEST = 200.0
LINT = Check("lint", Command("lint"))
FINAL, RECOVERY = Check("slow", Command("slow"), "final"), Check("why", Command("why"), "recovery")
SETTINGS = {
    "loop": ["ralph", "converge"],
    "checks": [(TEST,), (LINT, TEST), (), (TEST, FINAL, RECOVERY)],
    "check_retries": [0, 1],
    "check_timeout": [20.0, 4.0],
    "max_iterations": [6, 6, 2],
    "max_turns": [2, 16, 16, 4],
    "max_tokens": [None, None, 250],
    "max_time": [LONGEST, LONGEST, 15.0],
    "retry_delay": [2.0],
    "wait_timeout": [8.0],
    "silence_timeout": [3.0, 30.0],
    "model": [None, "other"],
    "fallback_agent": [None, None, "codex"],
    "notify_desktop": [True, False],
    "detach": [True, False],
    "protect": [(), (), ("test.py",)],
    "review": [True, False],
    "plan_first": [False, False, False, True],
    "interaction": ["auto", "auto", "confirm"],
}


class Tracks(Scenario):
    steps = ("say", "say", "halt", "resume", "change", "change", "restart", "restart", "withdraw")

    async def begin(self):
        for name in "ab":
            World(self.machine, name, wild_answer, wild_trial)
            settings = Settings(**self.choose(SETTINGS))
            plan = PLAN if name == "b" and settings.loop == "ralph" else None
            start = m.Start(Assignment(name, name, "Mend it.", name), settings, plan)
            await self.machine.command(name, start)

    async def wind_down(self):
        """An agent waits only so long for a permission, and a track can be resumed and paused."""
        machine = self.machine
        if asking := [(world, key) for world in machine.worlds.values() for key in world.busy]:
            machine.clock.steady.jump(PERMISSION_SECONDS + 2 * LONGEST)
            await self.come_to_rest()
            assert all(key not in world.busy for world, key in asking), "a turn has no deadline"
            machine.happened["permission never given"] += 1
        for name in machine.worlds:
            await machine.command(name, m.Resume(force=True))
            with suppress(Refusal):
                await machine.command(name, m.RequestHalt(Halt.PAUSE))
        await self.come_to_rest()

    def choose(self, keys):
        return {key: self.pick(SETTINGS[key]) for key in keys}

    def changes(self):
        return self.choose(self.chance.sample(list(SETTINGS), self.chance.randrange(4)))

    async def change(self):
        await self.command(self.pick([m.Resume, m.Resume, m.Change])(self.changes()))

    async def restart(self):
        await self.command(m.Restart(self.changes()))

    async def withdraw(self):
        await self.command(m.Withdraw(self.pick(["p2", "p3", "p4"]), "someone"))
