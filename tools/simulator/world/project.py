"""A parallel plan's repository, with the agents and checks that work in its worktrees.

Here a check's verdict follows from the files, so that two pieces of work can fail together. A file
is named `KIND-GROUP-ITEM`:

    work    an edit that harms nothing
    tick    the item's tick in the plan
    shared  an edit that conflicts with any other of its group
    clash   an edit that fails `test` beside any other of its group
    broken  an edit that fails `lint`
"""

from collections import Counter
from dataclasses import dataclass
from itertools import count

from tools.simulator.world.checkout import Checkout, files_of
from tools.simulator.world.jobs import World
from tools.simulator.world.remote import Commits
from tools.simulator.world.scripts import FOREVER, HOURS, Answer, Trial
from treadle.actors.session import RunTurn
from treadle.actors.turns import Ending

MARKERS = "markers"
BROKEN_AT_START = "broken-0-start"

ODD_ANSWERS = (
    Answer(claim=None),
    Answer(claim="WAIT"),
    Answer(asks=3),
    Answer(asks=FOREVER),
    Answer(ending=Ending.FAILED, traceless=True),
    Answer(ending=Ending.FATAL),
    Answer(ending=Ending.KILLED, reads=False),
    *(
        Answer(ending=Ending.LIMITED, reads=False, edits=False, reset=reset)
        for reset in (3, 3, 7 * HOURS, None)
    ),
)


@dataclass(frozen=True)
class Nature:
    """What becomes of the work on one item."""

    seconds: float = 1
    makes: str = ""
    """The kind and group of a file that each try at it begins with."""
    hopeless: bool = False
    blocked: bool = False
    mends: bool = False
    """It removes what was broken at the start."""


def tick(key):
    return f"tick-0-{key}"


def of_kind(kind, files):
    return frozenset(file for file in files if file.startswith(f"{kind}-"))


def group(file):
    return file.split("-")[1]


def passes(check, files):
    if check.name == "lint":
        return not of_kind("broken", files)
    return max(Counter(map(group, of_kind("clash", files))).values(), default=0) < 2


def merged(base, ours, theirs):
    """The files, and whether they conflict."""
    mine, other = (of_kind("shared", side - base) for side in (ours, theirs))
    conflict = {*map(group, mine - other)} & {*map(group, other - mine)}
    return (ours & theirs) | (ours - base) | (theirs - base), bool(conflict)


class Project:
    def __init__(self, machine, name, plan, natures):
        self.machine, self.name, self.plan, self.natures = machine, name, plan, natures
        self.commits, chance = Commits(), machine.chance
        red = any(one.mends for one in natures.values())
        self.base = self.commits.add(None, {BROKEN_AT_START} if red else ())
        self.odds = chance.choice([0, 0.1, 0.3])
        """That a turn goes wrong. A third as many checks are killed."""
        self.check_seconds = chance.choice([(0,), (1,), (0, 1, 3)])
        self.pristine = chance.random() < 0.7
        """Whether a worktree is as good as a fresh checkout."""
        self.calm = False
        self.edits = count(1)
        self.worktrees, self.lanes = {}, {}
        self.ended_checks = set()
        self.places = []
        self.whole = Place(self, name, name)
        machine.project = self

    @property
    def branch(self):
        """The whole's worktree, which has it checked out."""
        return self.whole.checkout

    @property
    def files(self):
        return self.commits[self.branch.head].files

    def worktree(self, folder):
        if folder not in self.worktrees:
            self.worktrees[folder] = Checkout(self.commits, self.base)
            self.worktrees[folder].reset(self.base)
        return self.worktrees[folder]

    def lane(self, number):
        if number not in self.lanes:
            self.lanes[number] = Place(self, f"lane {number}", f"lane {number}")
        return self.lanes[number]

    def running_in(self, checkout):
        return [key for one in self.places if one.checkout is checkout for key in one.up]

    def goes_wrong(self, share=1):
        return not self.calm and self.machine.chance.random() < self.odds * share


class Place(World):
    """Where the jobs of the whole, of one item's track or of one lane of the queue run."""

    def __init__(self, project, name, folder, key=None):
        super().__init__(project.machine, name, lambda _: None, lambda _: None)
        self.project, self.key = project, key
        self.commits, self.base = project.commits, project.base
        self.checkout = project.worktree(folder)
        self.nature = project.natures.get(key, Nature())
        self.begun = False
        project.places.append(self)

    def launch(self, effect, scripts, fresh_checkout=None):
        if effect.key in self.jobs:
            return self.jobs[effect.key]
        beside = set(self.project.running_in(self.checkout)) - set(self.up)
        assert not beside, f"{effect.key} of {self.name} shares a worktree with {beside}"
        files = files_of((fresh_checkout or self.checkout).tree)
        script = self.answer() if isinstance(effect, RunTurn) else self.trial(effect.check, files)
        job = super().launch(effect, iter([script]), fresh_checkout)
        self.project.whole.audit.judge_launch(self, job)
        return job

    def answer(self):
        project, pick = self.project, self.machine.chance.choice
        if project.goes_wrong():
            return pick(ODD_ANSWERS)
        blocked = self.nature.blocked and not project.calm and pick([True, True, False])
        claim = "BLOCKED" if blocked else pick(["COMPLETE", "NEXT"]) if self.key else "COMPLETE"
        return Answer(claim=claim, seconds=self.nature.seconds, ticks=pick([True, False]))

    def trial(self, check, files):
        seconds = self.machine.chance.choice(self.project.check_seconds)
        return Trial(passes(check, files), seconds, killed=self.project.goes_wrong(1 / 3))

    def edit(self, script):
        """An item's agent mends only what it has made itself. The whole's mends everything."""
        project, nature, files = self.project, self.nature, set(self.checkout.files)
        hopeless = nature.hopeless and not project.calm
        files |= {f"work-{next(project.edits)}-{self.key}"}
        files -= {MARKERS, *[BROKEN_AT_START] * (nature.mends or not self.key)}
        if self.key and script.ticks:
            files.add(tick(self.machine.chance.choice(project.plan.items).key))
        if not self.key:
            files -= of_kind("broken", files) | of_kind("clash", files)
        elif nature.makes and (hopeless or not self.begun):
            files.add(f"{nature.makes}-{self.key}")
        elif not nature.makes.startswith("shared"):
            files.discard(f"{nature.makes}-{self.key}")
        self.checkout.files, self.begun = frozenset(files), True
