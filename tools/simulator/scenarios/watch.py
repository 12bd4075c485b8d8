"""A board on which issues come and go, and pull requests are reviewed, conflict and are merged."""

from itertools import count

import trio

from tools.simulator.scenarios.scenario import TEST, Scenario
from tools.simulator.world.github import Issue
from tools.simulator.world.scripts import HOURS
from treadle.actors.settings import Settings
from treadle.actors.watch import messages as m
from treadle.actors.watch import state as s
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.events import Remark, WatchTerms

NAME = "acme/shop"
MAX_ISSUES = 4


class Watch(Scenario):
    troubled_seconds = 80
    steps = (
        *("open_issue", "go") * 3,
        *("close_or_reopen", "assign", "merge", "push_a_commit", "outage", "idle", "scope"),
        *("halt", "resume", "sleep_a_day"),
    )

    async def begin(self):
        pick, self.github, self.remarks = self.pick, self.machine.github, count(1)
        settings = Settings(
            checks=(TEST,),
            max_turns=pick([2, 8]),
            max_time=60,
            retry_delay=2,
            notify_desktop=pick([True, False]),
        )
        terms = WatchTerms(
            *(NAME, "repository", "origin", "main", settings),
            push=self.chance.random() < 0.7,
            can_sandbox=True,
            max_concurrent=pick([1, 2]),
            max_rounds=pick([1, 5]),
            repair_attempts=pick([1, 2]),
            repair_deadline=pick([20, 120]),
            poll_interval=4,
            daily_tracks=pick([1, 20, 20]),
            daily_tokens=pick([None, None, 50, 250]),
        )
        await self.open_issue()
        self.tell(m.StartWatch(terms, every=6))

    @property
    def watch(self):
        return self.machine.audit.watch.watch

    def tell(self, command):
        self.machine.submit(WATCH, NAME, command)

    def trouble(self, nursery):
        super().trouble(nursery)
        nursery.start_soon(self.often, ["review", "review", "move_base"], self.pick([4, 30]))

    async def wind_down(self):
        """What a cap put off goes on next day. When the board is cleared, every track stops."""
        if any(isinstance(issue.phase, s.Postponed) for issue in self.watch.issues.values()):
            await self.go()
            await self.sleep_a_day()
            await self.come_to_rest()
        for issue in self.github.issues.values():
            issue.open = False
        await self.go()
        await self.come_to_rest()
        for issue in self.watch.issues.values():
            assert issue.faulted or self.machine.audit.tracks[issue.track].track.inbox.fault, (
                f"#{issue.number} was closed, and is still in hand"
            )

    async def attend_inbox(self):
        for item in self.watch.inbox:
            self.tell(self.settling(item))
        await super().attend_inbox()

    def some(self, things):
        return [self.pick(list(things))] if things else []

    async def open_issue(self):
        issues, odds = self.github.issues, self.chance.random
        if len(issues) < MAX_ISSUES:
            issues[len(issues) + 1] = Issue(
                author_writes=odds() < 0.8, labeller_writes=odds() < 0.9
            )

    async def close_or_reopen(self):
        for issue in self.some(self.github.issues.values()):
            issue.open = not issue.open

    async def assign(self):
        for issue in self.some(self.github.issues.values()):
            issue.assigned = not issue.assigned

    async def review(self):
        for pull in self.some(self.github.pulls.values()):
            name = f"remark-{next(self.remarks)}"
            pull.remarks.append(Remark(pull.number, name, "someone", name))

    async def merge(self):
        for pull in self.some(self.github.pulls.values()):
            pull.state = self.pick(["merged", "closed"])

    async def push_a_commit(self):
        for pull in self.some(self.github.pulls.values()):
            self.github.branches[pull.branch].push_from_elsewhere(force=False)

    async def move_base(self):
        for pull in self.some(self.github.pulls.values()):
            self.github.move_base(pull, unknown_for=self.pick([0, 5]))

    async def outage(self):
        self.github.down = True
        try:
            await trio.sleep(self.pick([1, 8]))
        finally:
            self.github.down = False

    async def sleep_a_day(self):
        self.machine.clock.jump(24 * HOURS)

    async def go(self):
        self.tell(m.ScanNow("someone"))

    async def idle(self):
        self.tell(m.SetIdle("someone"))

    async def scope(self):
        self.tell(m.SetScope(self.pick([(), (), ("ci",), ("reviews",)])))
