"""Rivals on one task, often more of them than there are slots."""

from tools.simulator.scenarios.scenario import TEST, Scenario
from tools.simulator.world.jobs import World
from tools.simulator.world.scripts import tame_answer, tame_trial, wild_answer
from treadle.actors.fleet import FLEET, StartFleet
from treadle.actors.settings import Assignment, Settings, Worktree
from treadle.actors.track.messages import Start


class Fleet(Scenario):
    troubled_seconds = 30
    steps = ("say", "halt", "resume", "resume")

    async def begin(self):
        checks = self.pick([(TEST,), (TEST,), ()])
        settings = Settings(
            checks=checks, max_turns=4, max_time=60, retry_delay=2, wait_timeout=8, detach=True
        )
        names = [f"race-{number}" for number in range(self.pick([2, 3]))]
        rivals = tuple(Start(self.assign(name), settings) for name in names)
        self.machine.submit(FLEET, "race", StartFleet("race", rivals, self.chance.random() < 0.8))

    def assign(self, name):
        world = World(self.machine, name, self.pick([tame_answer, wild_answer]), tame_trial)
        worktree = Worktree("repository", world.base, "main")
        return Assignment(name, name, "Mend it.", name, worktree=worktree, fleet="race")
