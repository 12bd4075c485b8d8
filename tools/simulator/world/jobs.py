"""One track's workspace, with the keepers that work in it and its branch on GitHub."""

from dataclasses import dataclass, field
from itertools import chain, repeat

import trio

from tools.simulator.world.checkout import Checkout
from tools.simulator.world.remote import Commits, RemoteBranch
from tools.simulator.world.scripts import Answer, Trial
from treadle.actors.turns import Ending
from treadle.engine.actor import Effect

SCRIPTED = 12  # Turns, checks and CI runs. After so many, all go well.


@dataclass
class Job:
    """A keeper and what it keeps. Whoever names it first, to launch or to end it, takes it."""

    script: Answer | Trial | None = None
    effect: Effect | None = None
    tree: str = ""
    swapped: bool = False
    """With `tree`, the files that it began on."""
    began: float = 0
    seconds: float = 0
    allowances: dict[str, float] = field(default_factory=dict)
    asked_at: float | None = None
    answered_at: float | None = None
    """When a host took up the agent's request for permission, and when it passed the answer on."""
    finished: bool = False
    overdue: bool = False
    up: bool = False
    reset: float | None = None
    imposed: Ending = Ending.INTERRUPTED
    """Why it was ended, if it was."""
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    answered: trio.Event = field(default_factory=trio.Event)
    over: trio.Event = field(default_factory=trio.Event)

    @property
    def busy(self):
        return self.up and not self.over.is_set()

    def allow(self, name, seconds):
        if self.busy:
            self.scope.deadline = self.allowances.setdefault(name, trio.current_time()) + seconds

    def allowed(self, name):
        return name in self.allowances

    def elapsed(self, name, *, until_last_output=False):
        end = self.began + self.seconds if self.over.is_set() else trio.current_time()
        return end - self.allowances.get(name, end)

    @property
    def worked(self):
        if self.asked_at is None:
            return self.seconds
        went_on = self.began + self.seconds if self.answered_at is None else self.answered_at
        return self.seconds - (went_on - self.asked_at)

    @property
    def ending(self):
        return self.script.ending if self.finished else self.imposed

    @property
    def heard(self):
        """Whether a prompt in truth reached the agent."""
        answer = self.script
        return isinstance(answer, Answer) and (answer.reads or answer.ending is Ending.REPLIED)

    @property
    def passed(self):
        trial = self.script
        return isinstance(trial, Trial) and self.finished and trial.passes and not trial.killed


class World:
    def __init__(self, machine, name, answer, trial):
        self.machine, self.name, chance = machine, name, machine.chance
        self.answers = chain([answer(chance) for _ in range(SCRIPTED)], repeat(Answer()))
        self.trials = chain([trial(chance) for _ in range(SCRIPTED)], repeat(Trial()))
        self.commits = Commits()
        self.base = self.commits.add(None, ())
        self.base_tip = self.base
        """Each later commit of the base conflicts with a branch that lacks it."""
        self.checkout = Checkout(self.commits, self.base)
        verdicts = chance.choices(["failed", "passed", "unrepairable"], [6, 3, 1], k=SCRIPTED)
        self.remote = RemoteBranch(self.commits, verdicts)
        self.jobs = {}
        self.kept = {}
        self.done_steps = set()
        self.fresh_checkout = None
        self.ticked = set()
        self.deleted = {}
        """Who took each missing item out of the plan."""
        self.tampered = self.swapped = False
        machine.worlds[name] = self

    @property
    def audit(self):
        return self.machine.audit.tracks[self.name]

    @property
    def up(self):
        return [key for key, job in self.jobs.items() if job.up]

    @property
    def busy(self):
        return [key for key, job in self.jobs.items() if job.busy]

    def launch(self, effect, scripts, fresh_checkout=None):
        if effect.key not in self.jobs:
            assert not self.busy, f"{effect.key} overlaps {self.busy}"
            files, now = (self.checkout.tree, self.swapped), trio.current_time()
            if fresh_checkout:
                files = fresh_checkout.tree, fresh_checkout.swapped
            job = self.jobs[effect.key] = Job(next(scripts), effect, *files, now, up=True)
            self.machine.nursery.start_soon(self.run_job, job)
        return self.jobs[effect.key]

    async def run_job(self, job):
        script, is_turn = job.script, isinstance(job.script, Answer)
        with job.scope:
            if is_turn and script.asks:
                with trio.move_on_after(script.asks):
                    await job.answered.wait()
            await trio.sleep(script.seconds)
            job.finished = True
            if script.edits:
                self.edit(script)
            if is_turn:
                self.edit_plan(script, job.effect.request.plan_item)
                self.tampered = script.tampers
            if is_turn and script.ending is Ending.LIMITED and script.reset:
                job.reset = self.machine.clock.now() + script.reset
        job.seconds = trio.current_time() - job.began
        job.overdue = trio.current_time() >= job.scope.deadline
        job.up = job.finished and is_turn and script.stays_up
        job.over.set()

    def edit(self, script):
        self.checkout.write("agent")

    def edit_plan(self, script, item):
        self.ticked |= {item} if script.ticks else set()
        self.deleted = {key: who for key, who in self.deleted.items() if who == "person"}
        if script.deletes:
            self.deleted.setdefault("f", "agent")

    def kill(self, key):
        job = self.jobs.setdefault(key, Job())
        job.scope.cancel()
        if job.script is None:
            job.over.set()
        job.up = False
        return job

    async def end(self, key):
        job = self.kill(key)
        await job.over.wait()
        job.up = False
        return job
