"""The second implementation of a track's `Keepers`: scripted agents and checks."""

import dataclasses
from math import inf

import trio
from msgspec.structs import replace

from tools.simulator.world.calls import CALL_SECONDS, notify
from treadle.actors.agent import Activity
from treadle.actors.checks import CheckResult
from treadle.actors.session import Progress, TurnFinished, TurnRan
from treadle.actors.track.messages import Checked
from treadle.actors.turns import BackgroundResult, Ending, Permission, PromptDelivery, TurnResult
from treadle.app.effects.turns.stopwatch import Stopwatch
from treadle.engine.jobs.job import START

TOKENS = 100  # For a turn that runs to its end. It reports half of them early.
ACTED = (Activity("text", "At work."),)


class SimulatedKeepers:
    """A cancelled method does nothing more, since a killed host cleans nothing up."""

    def __init__(self, world):
        self.world = world

    def has_begun(self, job):
        return job in self.world.jobs

    def last_active(self, job):
        return self.world.machine.clock.now()

    def lost_lease(self, job):
        return False

    async def end(self, job):
        await trio.sleep(CALL_SECONDS)
        await self.world.end(job)

    async def run_turn(self, effect, report):
        world = self.world
        if not effect.controls.interrupt:
            if effect.key not in world.jobs:
                assert set(world.up) <= set(effect.jobs), f"{effect.key} runs beside {world.up}"
                assert not world.swapped, f"{effect.key} began with the agent's files swapped out"
                apply_shared_limit(world, effect)
            job = world.launch(effect, world.answers)
            if job.busy:
                await follow(world, job, effect, report)
        job = world.jobs.get(effect.key)
        if job is None or not job.finished:
            job = await world.end(effect.key)
        jobs = (*effect.jobs, effect.key) if job.up else effect.jobs
        result = result_of(job, Stopwatch(job, START, effect.controls).worked())
        finish = TurnFinished(result, "conversation", jobs=jobs)
        return TurnRan(Progress(effect.request.step_id), finish)

    async def await_background(self, effect):
        await trio.sleep(6 if effect.request.number % 2 else 60)
        return BackgroundResult(
            effect.request.step_id, agent_began_turn=effect.request.number % 3 == 0
        )

    async def run_check(self, effect, checkout=None):
        world, seconds = self.world, min(effect.timeout, effect.seconds_left)
        if not effect.interrupt:
            read_only = (dataclasses.replace(trial, edits=False) for trial in world.trials)
            job = world.launch(effect, read_only if runs_apart(effect) else world.trials, checkout)
            job.allow(effect.key, seconds)
            await job.over.wait()
        job = await world.end(effect.key)
        assert job.effect is None or job.effect.check == effect.check, "it adopted another check"
        exited = job.finished and not job.script.killed
        timed_out = job.seconds >= effect.timeout
        summary = "verdict FAIL" if exited and not job.passed else ""
        name, attempt = effect.check.name, effect.attempt
        result = CheckResult(name, job.passed, summary, "", "", job.seconds, attempt)
        return Checked(effect.key, result, interrupted=not exited and not timed_out)

    async def reuse_result(self, effect):
        self.world.machine.happened["result reused"] += 1
        return Checked(effect.key, replace(effect.known, retry=False, reused=True))

    async def run_check_in_checkout(self, effect):
        if checkout := self.world.fresh_checkout:
            self.world.machine.happened["check in a fresh checkout"] += 1
            return await self.run_check(effect, checkout)
        await self.world.end(effect.key)
        gone = CheckResult(effect.check.name, False, "it has gone", attempt=effect.attempt)
        return Checked(effect.key, gone, interrupted=True)

    async def notify(self, effect):
        return await notify(effect)


def runs_apart(effect):
    """A review and a run on the old code cannot change the work."""
    return effect.check.source.kind == "review" or on_old_code(effect)


def on_old_code(effect):
    return effect.compare_tests_with is not None and effect.compare_tests_with.rerun == "old_code"


def apply_shared_limit(world, effect):
    machine = world.machine
    limit = machine.tracks.quota(effect.request.account)
    if limit and limit.until > machine.clock.now():
        machine.happened["shared usage limit"] += 1
        job = world.kill(effect.key)
        job.imposed, job.reset = Ending.LIMITED, limit.until


async def follow(world, job, effect, report):
    answer, request = job.script, effect.request
    stopwatch = Stopwatch(job, START, effect.controls)
    stopwatch.run()
    if effect.controls.answers and not job.answered.is_set():
        job.answered_at = trio.current_time()
        job.answered.set()
    if answer.ending is Ending.REPLIED and not answer.silent:
        await report("half", Progress(request.step_id, True, ACTED, TOKENS // 2))
    if answer.asks and job.busy and not job.answered.is_set():
        stopwatch.wait()
        job.asked_at = trio.current_time() if job.asked_at is None else job.asked_at
        await report("asks", Progress(request.step_id, asking=Permission("1", "Bash: make")))
    hangs = answer.silent and not answer.asks
    with trio.move_on_at(job.began + request.silence if hangs else inf):
        await job.over.wait()
    if job.busy:
        world.machine.happened["silence timeout"] += 1
        job.imposed = Ending.FAILED


def result_of(job, seconds):
    answer, ending = job.script, job.ending
    delivery = PromptDelivery.DELIVERED if job.heard else PromptDelivery.UNSENT
    if not job.finished:
        return TurnResult(ending, delivery, "it was ended", seconds, quota_reset=job.reset)
    if ending is Ending.REPLIED:
        text = f"<promise>{answer.claim}</promise>" if answer.claim else "No tag."
        return TurnResult(ending, delivery, text, seconds, TOKENS, "model", denied=answer.denied)
    if ending is Ending.LIMITED:
        return TurnResult(ending, delivery, "limited", seconds, TOKENS, quota_reset=job.reset)
    delivery = PromptDelivery.UNKNOWN if answer.traceless else delivery
    return TurnResult(ending, delivery, "it broke", seconds, TOKENS)
