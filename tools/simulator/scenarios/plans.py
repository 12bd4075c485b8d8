"""A plan with hard items, whose person skips and deletes some while the agent cheats."""

from itertools import cycle

from tools.simulator.scenarios.scenario import TEST, Scenario
from tools.simulator.world.jobs import World
from tools.simulator.world.scripts import Answer, Trial
from treadle.actors.plans import Plan, PlanItem
from treadle.actors.settings import Assignment, Settings, Worktree
from treadle.actors.track import messages as m

KEYS = "abcdef"
ITEMS = tuple(PlanItem(key, key.upper(), needs=("a",) * (key == "c")) for key in KEYS)
PLAN = Plan("plan.md", ITEMS, "tick it")

DONE = Answer(claim="NEXT", ticks=True, seconds=0)
IDLE = Answer(claim="NEXT", seconds=0)
SPELLS = [
    *[[DONE]] * 3,
    *[[IDLE] * 6] * 3,
    [Answer(claim="BLOCKED")],
    [Answer(claim="NEXT", ticks=True, deletes=True), DONE],
]


class Plans(Scenario):
    steps = ("halt", "resume", "resume", "resume", "say", "skip", "edit_plan", "edit_plan")

    async def begin(self):
        for name in "ab":
            spells = cycle([one for _ in range(20) for one in self.pick(SPELLS)])
            World(self.machine, name, lambda _, spells=spells: next(spells), lambda _: Trial())
            worktree = self.pick([None, Worktree("repository", "base", "main")])
            settings = Settings(
                checks=(TEST,),
                escalate_to=self.pick([None, "codex"]),
                detach=self.pick([True, False]),
                max_turns=40,
                max_time=200.0,
            )
            assignment = Assignment(name, name, "Do the plan.", name, worktree=worktree)
            await self.machine.command(name, m.Start(assignment, settings, PLAN))

    async def skip(self):
        await self.command(m.Skip(self.pick(KEYS), "someone"))

    async def edit_plan(self):
        world = self.pick(list(self.machine.worlds.values()))
        track = world.audit.track
        reading = track.plan_as_agent_left_it
        was_read = reading and reading.readable  # A fault may prevent that.
        if was_read and (track.resting or track.inactive):
            world.deleted.setdefault(self.pick(KEYS), "person")
