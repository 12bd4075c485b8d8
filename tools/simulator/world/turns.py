"""A session's effects, on simulated agents."""

from math import inf

import trio

from treadle.actors.agent import Activity
from treadle.actors.session import JobsEnded, Progress, TurnFinished, TurnRan
from treadle.actors.turns import BackgroundResult, Delivery, Ending, Permission, TurnResult
from treadle.app.effects.turns.stopwatch import Stopwatch
from treadle.engine.jobs.job import START

TOKENS = 100  # For a turn that runs to its end. It reports half of them early.
ACTED = (Activity("text", "At work."),)


async def run_turn(world, effect, report):
    if not effect.bounds.interrupt:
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
    result = result_of(job, Stopwatch(job, START, effect.bounds).worked())
    finish = TurnFinished(result, "conversation", jobs=jobs)
    return TurnRan(Progress(effect.request.serial), finish)


def apply_shared_limit(world, effect):
    machine = world.machine
    limit = machine.tracks.quota(effect.request.account)
    if limit and limit.until > machine.clock.now():
        machine.happened["shared usage limit"] += 1
        job = world.kill(effect.key)
        job.imposed, job.reset = Ending.LIMITED, limit.until


async def follow(world, job, effect, report):
    answer, request = job.script, effect.request
    stopwatch = Stopwatch(job, START, effect.bounds)
    stopwatch.run()
    if effect.bounds.answers and not job.answered.is_set():
        job.answered_at = trio.current_time()
        job.answered.set()
    if answer.ending is Ending.REPLIED and not answer.silent:
        await report("half", Progress(request.serial, True, ACTED, TOKENS // 2))
    if answer.asks and job.busy and not job.answered.is_set():
        stopwatch.wait()
        job.asked_at = trio.current_time() if job.asked_at is None else job.asked_at
        await report("asks", Progress(request.serial, asking=Permission("1", "Bash: make")))
    hangs = answer.silent and not answer.asks
    with trio.move_on_at(job.began + request.silence if hangs else inf):
        await job.over.wait()
    if job.busy:
        world.machine.happened["silence timeout"] += 1
        job.imposed = Ending.FAILED


def result_of(job, seconds):
    answer, ending = job.script, job.ending
    delivery = Delivery.DELIVERED if job.heard else Delivery.UNSENT
    if not job.finished:
        return TurnResult(ending, delivery, "it was ended", seconds, reset=job.reset)
    if ending is Ending.REPLIED:
        text = f"<promise>{answer.claim}</promise>" if answer.claim else "No tag."
        return TurnResult(ending, delivery, text, seconds, TOKENS, "model", denied=answer.denied)
    if ending is Ending.LIMITED:
        return TurnResult(ending, delivery, "limited", seconds, TOKENS, reset=job.reset)
    delivery = Delivery.UNKNOWN if answer.traceless else delivery
    return TurnResult(ending, delivery, "it broke", seconds, TOKENS)


async def await_background(world, effect, report):
    await trio.sleep(6 if effect.request.number % 2 else 60)
    return BackgroundResult(effect.request.serial, speaking=effect.request.number % 3 == 0)


async def end_jobs(world, effect, report):
    await trio.sleep(1 / 4)
    for key in effect.jobs:
        await world.end(key)
    return JobsEnded(effect.jobs)
