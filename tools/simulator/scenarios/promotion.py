"""A fleet whose rivals are promoted, while a person commits on the same branch."""

from tools.simulator.host import PromotingHost
from tools.simulator.scenarios.scenario import TEST, Scenario
from tools.simulator.world.jobs import World
from tools.simulator.world.scripts import tame_answer, tame_trial
from treadle.actors.checks import Check, Command
from treadle.actors.fleet import FLEET, StartFleet
from treadle.actors.promotion import obstacle
from treadle.actors.settings import Assignment, Settings, Worktree
from treadle.actors.track.messages import Start

LINT = Check("lint", Command("lint"))


class Promotion(Scenario):
    steps = ("commit", "commit", "commit", "say", "halt", "resume")

    async def begin(self):
        settings = Settings(
            checks=self.pick([(TEST,), (LINT, TEST), (LINT, TEST), ()]),
            check_retries=self.pick([0, 1]),
            check_timeout=4,
            max_turns=4,
            max_time=60,
            retry_delay=2,
            detach=True,
        )
        rivals = tuple(Start(self.assign(f"race-{number}"), settings) for number in range(3))
        self.machine.submit(FLEET, "race", StartFleet("race", rivals))

    def assign(self, name):
        world = World(self.machine, name, tame_answer, tame_trial)
        worktree = Worktree("repository", world.base, "main")
        return Assignment(name, name, "Fix it.", name, branch=name, worktree=worktree, fleet="race")

    def trouble(self, nursery):
        super().trouble(nursery)
        nursery.start_soon(self.often, ["promote"], self.pick([1, 1, 4]))

    async def wind_down(self):
        """Each promotion that was cut off can be finished, and any other track promoted."""
        for name, audit in self.machine.audit.tracks.items():
            if not obstacle(audit.track):
                self.machine.start_host(PromotingHost, name, force=False)
                await self.come_to_rest()
                promotion = self.machine.audit.promotions.get(name)
                assert not (promotion and promotion.open), f"{name}'s promotion cannot be finished"

    async def promote(self):
        tracks = self.machine.audit.tracks
        if ended := [name for name, audit in tracks.items() if not obstacle(audit.track)]:
            force = self.chance.random() < 0.2
            self.machine.start_host(PromotingHost, self.pick(ended), force=force)

    async def commit(self):
        self.machine.base_branch.commit()
