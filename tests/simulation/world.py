"""What lies outside the hosts: a workspace with its agent and checks. It outlives every host.

To simulate a new effect, write one handler under `@performs`. Like the real ones, a handler must
be safe to start again, and must do nothing when cancelled, since a killed host cleans nothing up.
"""

from dataclasses import dataclass, field
from itertools import chain, repeat

import trio
from msgspec.structs import replace

from treadle.actors.agent import Activity
from treadle.actors.checks import CheckResult
from treadle.actors.outbox import Notified, Notify
from treadle.actors.plans import Plan, PlanItem, Reading
from treadle.actors.session.events import TurnFinished
from treadle.actors.session.messages import Conducted, JobsEnded, Progress
from treadle.actors.session.pending import AwaitBackground, Conduct, EndJobs
from treadle.actors.track.messages import (
    Checked,
    Kept,
    Shelved,
    SlotFree,
    Snapshot,
    Swapped,
    Swept,
)
from treadle.actors.track.pending import (
    AwaitSlot,
    Keep,
    Restore,
    RunCheck,
    SetAside,
    Swap,
    Sweep,
    TakeSnapshot,
)
from treadle.actors.track.values import Suspects
from treadle.actors.turns import Delivery, Ending, Permission, Stirred, TurnResult

TOKENS = 100  # For a turn that runs to its end. It reports half of them early.
HANDLERS = {}
PLAN = Plan(
    "plan.md", (PlanItem("a", "A"), PlanItem("b", "B"), PlanItem("c", "C", needs=("a",))), "tick it"
)


@dataclass(frozen=True)
class Answer:
    """What the agent does with one prompt."""

    claim: str | None = "COMPLETE"
    ending: Ending = Ending.REPLIED
    seconds: float = 1
    edits: bool = True
    stays_up: bool = True
    reads: bool = True
    """Whether an agent that does not reply got as far as reading the prompt."""
    traceless: bool = False
    """Nothing shows whether it did."""
    ticks: bool = False
    tampers: bool = False
    asks: bool = False
    denied: tuple = ()
    reset: float | None = None
    """Seconds from the end of the turn until its usage limit ends."""


@dataclass(frozen=True)
class Run:
    """What one run of a check does."""

    passes: bool = True
    seconds: float = 1
    edits: bool = False
    killed: bool = False


@dataclass
class Job:
    """A keeper and what it keeps. Whoever names it first, to launch or to end it, takes it."""

    script: Answer | Run | None = None
    effect: Conduct | RunCheck | None = None
    began: float = 0
    seconds: float = 0
    finished: bool = False
    up: bool = False
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    over: trio.Event = field(default_factory=trio.Event)

    @property
    def busy(self):
        return self.up and not self.over.is_set()


class World:
    def __init__(self, nursery, answers, runs):
        self.nursery = nursery
        self.answers = chain(answers, repeat(Answer()))
        self.runs = chain(runs, repeat(Run()))
        self.jobs = {}
        self.refs = {}
        self.edits = 0
        self.ticks = 0
        self.tampered = False
        self.swapped = False

    @property
    def tree(self):
        return f"tree-{self.edits}"

    @property
    def up(self):
        return [key for key, job in self.jobs.items() if job.up]

    def edit(self):
        self.edits += 1

    def assert_quiet(self, effect):
        busy = [key for key, job in self.jobs.items() if job.busy]
        assert not busy, f"{effect.key} overlaps {busy}"

    def launch(self, effect, scripts, seconds):
        if effect.key not in self.jobs:
            self.assert_quiet(effect)
            job = self.jobs[effect.key] = Job(next(scripts), effect, trio.current_time(), up=True)
            self.nursery.start_soon(self.keep, job)
        job = self.jobs[effect.key]
        job.scope.deadline = job.began + seconds
        return job

    async def keep(self, job):
        with job.scope:
            await trio.sleep(job.script.seconds)
            job.finished = True
            if job.script.edits:
                self.edit()
            if isinstance(job.script, Answer):
                self.ticks += job.script.ticks
                self.tampered = job.script.tampers
        job.seconds = trio.current_time() - job.began
        job.up = job.finished and isinstance(job.script, Answer) and job.script.stays_up
        job.over.set()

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


def performs(kind):
    return lambda handler: HANDLERS.setdefault(kind, handler)


@performs(Conduct)
async def conduct(world, effect, report):
    serial, acted = effect.request.serial, (Activity("text", "At work."),)
    if not effect.bounds.interrupt:
        if effect.key not in world.jobs:
            assert set(world.up) <= set(effect.jobs), f"{effect.key} runs beside {world.up}"
            assert not world.swapped, f"{effect.key} began with the agent's files swapped out"
        job = world.launch(effect, world.answers, effect.bounds.seconds)
        if job.busy and job.script.ending is Ending.REPLIED:
            await report("half", Progress(serial, True, acted, TOKENS // 2))
        if job.busy and job.script.asks and not effect.bounds.answers:
            await report("asks", Progress(serial, asking=Permission("1", "Bash: make")))
        await job.over.wait()
    job = world.jobs.get(effect.key)
    if job is None or not job.finished:
        job = await world.end(effect.key)
    jobs = (*effect.jobs, effect.key) if job.up else effect.jobs
    return Conducted(Progress(serial), TurnFinished(result_of(job), "conversation", jobs=jobs))


def heard(job):
    """Whether a prompt in truth reached the agent."""
    answer = job.script
    return isinstance(answer, Answer) and (answer.reads or answer.ending is Ending.REPLIED)


def result_of(job):
    answer = job.script
    delivery = Delivery.DELIVERED if heard(job) else Delivery.UNSENT
    if not job.finished:
        return TurnResult(Ending.INTERRUPTED, delivery, "interrupted", job.seconds)
    if answer.ending is Ending.REPLIED:
        text = f"<promise>{answer.claim}</promise>" if answer.claim else "No tag."
        return TurnResult(
            answer.ending, delivery, text, job.seconds, TOKENS, model="model", denied=answer.denied
        )
    if answer.ending is Ending.LIMITED:
        reset = answer.reset and job.began + job.seconds + answer.reset
        return TurnResult(answer.ending, delivery, "limited", job.seconds, TOKENS, reset=reset)
    delivery = Delivery.UNKNOWN if answer.traceless else delivery
    return TurnResult(answer.ending, delivery, "it broke", job.seconds, TOKENS)


@performs(AwaitBackground)
async def await_background(world, effect, report):
    await trio.sleep(6 if effect.request.number % 2 else 60)
    return Stirred(effect.request.serial, speaking=effect.request.number % 3 == 0)


@performs(Notify)
async def notify(world, effect, report):
    await trio.sleep(0.5)
    return Notified(effect.key)


@performs(AwaitSlot)
async def await_slot(world, effect, report):
    await trio.sleep(0.5)
    return SlotFree(effect.key)


@performs(SetAside)
async def set_aside(world, effect, report):
    assert not world.up, f"edits were set aside under {world.up}"
    await trio.sleep(0.25)
    return Shelved(effect.key, effect.ref)


@performs(EndJobs)
async def end_jobs(world, effect, report):
    await trio.sleep(1)
    for key in effect.jobs:
        await world.end(key)
    return JobsEnded(effect.jobs)


@performs(RunCheck)
async def run_check(world, effect, report):
    seconds = min(effect.timeout, effect.seconds_left)
    if not effect.interrupt:
        await world.launch(effect, world.runs, seconds).over.wait()
    job = await world.end(effect.key)
    assert job.effect is None or job.effect.check == effect.check, "it adopted another check"
    exited = job.finished and not job.script.killed
    timed_out = job.seconds >= effect.timeout
    passed = exited and job.script.passes
    result = CheckResult(effect.check.name, passed, "", "", "", job.seconds, effect.attempt)
    return Checked(effect.key, result, cut=not exited and not timed_out)


@performs(TakeSnapshot)
async def take_snapshot(world, effect, report):
    await trio.sleep(0.25)
    assert not world.swapped, "a snapshot was taken with the agent's files swapped out"
    items = tuple(replace(item, done=n < world.ticks) for n, item in enumerate(PLAN.items))
    return Snapshot(effect.key, world.tree, Reading(items), effect.protect * world.tampered)


@performs(Swap)
async def swap(world, effect, report):
    assert not world.up, f"files were swapped under {world.up}"
    world.swapped = world.tampered
    await trio.sleep(0.25)
    return Swapped(effect.key, Suspects(("test.py",), "diff") if world.tampered else None)


@performs(Restore)
async def restore(world, effect, report):
    world.swapped = False
    return await sweep(world, effect, report)


@performs(Sweep)
async def sweep(world, effect, report):
    await trio.sleep(0.25)
    return Swept(effect.key, world.tree, ())


@performs(Keep)
async def keep(world, effect, report):
    await trio.sleep(0.25)
    world.refs[effect.ref] = effect.tree
    return Kept(effect.key, effect.ref, None)
