"""A plan whose items run in parallel, and conflict, clash, fail and are blocked on the way."""

from contextlib import suppress

import trio

from tools.simulator.audits.track import WORDS
from tools.simulator.scenarios.scenario import TEST, Scenario
from tools.simulator.world.project import Nature, Project
from treadle.actors.checks import Check, Command
from treadle.actors.inbox import Action, Settle
from treadle.actors.plans import Plan, PlanItem
from treadle.actors.settings import Assignment, Settings, Worktree
from treadle.actors.track import inbox
from treadle.actors.track import messages as m
from treadle.actors.track.state import RunningItems
from treadle.actors.track.values import Outcome
from treadle.errors import Refusal

NAME, KEYS = "night", "abcdefgh"
LINT, FINAL = Check("lint", Command("lint")), Check("slow", Command("slow"), "final")
NATURES = (
    {},
    *[{"makes": "shared-1"}] * 7,
    *[{"makes": "clash-1"}] * 4,
    {"makes": "clash-1", "hopeless": True},
    {"makes": "broken-0"},
    {"makes": "broken-0", "hopeless": True},
    {"blocked": True},
    {"mends": True},
)
AMPLE = {"max_turns": 500, "max_iterations": 500, "max_time": 5000.0, "max_tokens": None}
MAX_VISITS = 12  # By a person who answers every question, once nothing goes wrong any more.


class Parallel(Scenario):
    troubled_seconds = 40
    steps = ("halt", "resume", "resume", "resume", "say", "skip", "raise_limits", "restart")
    steps += ("commit", "say_always", "answer", "answer")

    async def begin(self):
        keys, self.said = KEYS[: self.chance.randint(3, len(KEYS))], []
        natures = {key: Nature(self.pick([0, 1, 1, 2, 5]), **self.pick(NATURES)) for key in keys}
        plan = Plan("plan.md", tuple(self.items(keys)), "tick it")
        self.project = Project(self.machine, NAME, plan, natures)
        settings = Settings(
            parallel=self.pick([1, 2, 3, 4, 4, 8]),
            checks=self.pick([(TEST,), (LINT, TEST), (LINT, TEST), (LINT, TEST, FINAL), ()]),
            check_retries=self.pick([0, 0, 1]),
            detach=self.pick([True, False]),
            max_turns=self.pick([3, 8, 60, 60]),
            max_iterations=self.pick([3, 30, 30, 30]),
            max_time=self.pick([15.0, 200.0, 200.0, 200.0]),
            max_tokens=self.pick([None, None, None, 450]),
            retry_delay=2.0,
            wait_timeout=8.0,
        )
        worktree = Worktree("repository", self.project.base, "main")
        assignment = Assignment(NAME, NAME, "Do the plan.", NAME, branch=NAME, worktree=worktree)
        await self.machine.command(NAME, m.Start(assignment, settings, plan))

    def items(self, keys):
        density, stages = self.pick([0, 0.15, 0.4]), self.pick([1, 1, 1, 2])
        for place, key in enumerate(keys):
            needs = tuple(one for one in keys[:place] if self.chance.random() < density)
            yield PlanItem(key, key.upper(), needs=needs, stage=place * stages // len(keys))

    def trouble(self, nursery):
        super().trouble(nursery)
        nursery.start_soon(self.interfere, nursery, self.pick([0, 0.02, 0.1]))

    async def interfere(self, nursery, odds):
        """Most time passes in waits, so some steps come just after an event instead."""
        audit = self.machine.audit
        while odds:
            seen = audit.events
            await trio.sleep(1 / 16)
            if audit.events > seen and self.chance.random() < odds:
                nursery.start_soon(self.take, self.pick(self.steps))

    async def wind_down(self):
        """Whatever has happened, the plan can be finished, and all that was said has been heard."""
        self.project.calm, audit = True, self.project.whole.audit
        for _ in range(MAX_VISITS):
            end = audit.track.conclusion
            if end and end.outcome is Outcome.COMPLETE and not audit.track.user_prompts:
                break
            for item in audit.track.inbox:
                options = inbox.KINDS[item.kind].options
                action = next(
                    one for one in (Action.APPROVE, Action.ANSWER, *options) if one in options
                )
                with suppress(Refusal):
                    await self.machine.command(NAME, Settle(item.id, action, "someone", "Go on."))
            with suppress(Refusal):
                await self.machine.command(NAME, m.Resume(AMPLE))
            await self.come_to_rest()
        else:
            raise AssertionError(f"the plan cannot be finished: {audit}")
        wanted = set(self.project.natures).difference(audit.track.plan.skipped)
        assert wanted <= audit.landed, "it is complete, and items are left"
        assert not audit.in_hand, "it is complete, with items in hand"
        for words in audit.said:
            assert words in audit.sent, f"no agent was told: {words}"

    async def say(self):
        self.said.append(words := f"{WORDS} ({len(self.said) + 1})")
        await self.command(m.Say(words, "someone"))

    async def say_always(self):
        await self.command(m.Say("Be brief.", "someone", always=True))

    async def answer(self):
        """Any choice, and not only those that let the work go on."""
        if items := list(self.project.whole.audit.track.inbox):
            item = self.pick(items)
            action = self.pick(list(inbox.KINDS[item.kind].options))
            await self.command(Settle(item.id, action, "someone", "Go on."))

    async def commit(self):
        """A person's, on the branch that the items land on."""
        project = self.project
        if project.whole.audit.track.phase == RunningItems("running") and not project.branch.dirty:
            files = project.files | {f"work-{next(project.edits)}-person"}
            project.branch.reset(project.commits.add(project.branch.head, files))
            project.whole.audit.excuses += 1

    async def skip(self):
        if self.chance.random() < 0.5:
            await self.command(m.Skip(self.pick(KEYS), "someone"))

    async def raise_limits(self):
        await self.command(m.Resume(AMPLE))

    async def restart(self):
        await self.command(m.Restart({}))
