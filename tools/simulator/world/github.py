"""GitHub's issues and pull requests: the second implementation of a watch's `GitHub`."""

from dataclasses import dataclass, field

import trio

from tools.simulator.world.calls import CALL_SECONDS, HOST
from treadle.actors.watch.events import IssueListing, IssueText, Pull
from treadle.adapters.github import Unavailable


@dataclass
class Issue:
    author_writes: bool
    labeller_writes: bool
    open: bool = True
    assigned: bool = False


@dataclass
class PullRequest:
    number: int
    branch: str
    state: str = "open"
    remarks: list = field(default_factory=list)
    unknown_until: float = 0
    """When GitHub will have worked out whether it conflicts."""


class SimulatedGitHub:
    def __init__(self, machine):
        self.machine = machine
        self.issues, self.pulls = {}, {}
        self.branches, self.worlds = {}, {}
        self.down = False

    async def answer(self, value):
        """It is a little old when it arrives."""
        await trio.sleep(CALL_SECONDS)
        await HOST.get().moment("within an effect")
        if self.down:
            raise Unavailable("GitHub does not answer.")
        return value

    def listings(self):
        return tuple(
            IssueListing(number, f"Issue {number}", ("treadle",), issue.assigned)
            for number, issue in self.issues.items()
            if issue.open
        )

    def pull(self, number):
        pull = self.pulls[number]
        ci_status = self.branches[pull.branch].ci_status()
        ci = "pending" if ci_status.running else "red" if ci_status.red else "green"
        world = self.worlds[pull.branch]
        merges = "clean" if world.base_tip in world.commits.history(ci_status.tip) else "conflicted"
        mergeability = "unknown" if trio.current_time() < pull.unknown_until else merges
        return Pull(number, f"pull/{number}", ci_status.tip, pull.state, ci, mergeability)

    def move_base(self, pull, unknown_for):
        world = self.worlds[pull.branch]
        files = world.commits[world.base_tip].files | {f"base{len(world.commits)}"}
        world.base_tip = world.commits.add(world.base_tip, files)
        pull.unknown_until = trio.current_time() + unknown_for

    def pull_of(self, branch):
        numbers = (number for number, pull in self.pulls.items() if pull.branch == branch)
        return next(map(self.pull, numbers), None)

    async def listed(self, known):
        return await self.answer(self.listings())

    async def read(self, number):
        issue = self.issues[number]
        people = "author", issue.author_writes, "labeller", issue.labeller_writes
        return await self.answer(IssueText(f"Issue {number}", "Mend it.", *people, ("treadle",)))

    async def tip(self, branch):
        return await self.answer(self.branches[branch].tip)

    async def status(self, number):
        return await self.answer(self.pull(number))

    async def remarks(self, number):
        return await self.answer(list(self.pulls[number].remarks))

    async def find(self, branch, tip):
        return await self.answer(self.pull_of(branch))

    async def update(self, number, proposal):
        await self.answer(None)

    async def propose(self, proposal):
        branch = proposal.head
        if not self.pull_of(branch):
            self.machine.happened["pull request"] += 1
            number = 100 + len(self.pulls)
            self.pulls[number] = PullRequest(number, branch)
            if self.machine.chance.random() < 0.4:  # While the agent was at work.
                self.move_base(self.pulls[number], unknown_for=2)
        return await self.answer(self.pull_of(branch))
