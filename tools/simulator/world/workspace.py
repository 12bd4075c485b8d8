"""A track's effects, on simulated checks and git."""

import dataclasses

import trio
from msgspec.structs import replace

from tools.simulator.world.calls import CALL_SECONDS
from tools.simulator.world.checkout import files_of
from treadle.actors.checks import CheckResult
from treadle.actors.plans import Plan, PlanItem, Reading
from treadle.actors.track import messages as m
from treadle.actors.track.values import ChangedTestFiles, NewTests

PLAN = Plan(
    "plan.md", (PlanItem("a", "A"), PlanItem("b", "B"), PlanItem("c", "C", needs=("a",))), "tick it"
)


async def prepare(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    return m.Prepared(effect.key)


def runs_apart(effect):
    """A review and a run on the old code cannot change the work."""
    return effect.check.source.kind == "review" or on_old_code(effect)


def on_old_code(effect):
    return effect.count is not None and effect.count.rerun == "old_code"


async def run_check(world, effect, report):
    seconds = min(effect.timeout, effect.seconds_left)
    if not effect.interrupt:
        apart = (dataclasses.replace(trial, edits=False) for trial in world.trials)
        job = world.launch(effect, apart if runs_apart(effect) else world.trials)
        job.allow(effect.key, seconds)
        await job.over.wait()
    job = await world.end(effect.key)
    assert job.effect is None or job.effect.check == effect.check, "it adopted another check"
    exited = job.finished and not job.script.killed
    timed_out = job.seconds >= effect.timeout
    summary = "verdict FAIL" if exited and not job.passed else ""
    name, attempt = effect.check.name, effect.attempt
    result = CheckResult(name, job.passed, summary, "", "", job.seconds, attempt)
    return m.Checked(effect.key, result, cut=not exited and not timed_out)


async def take_snapshot(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    assert not world.swapped, "a snapshot was taken with the agent's files swapped out"
    items = tuple(replace(item, done=n < world.ticks) for n, item in enumerate(PLAN.items))
    protected = effect.protect * world.tampered
    edited = ("test.py",) * bool(world.tampered and effect.accepted)
    if effect.ref:
        world.kept[effect.ref] = world.checkout.tree
    return m.Snapshot(
        effect.key, world.checkout.tree, Reading(items), protected, edited_tests=edited
    )


async def survey(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    fresh = world.machine.chance.random() < 0.3
    strays = fresh and world.machine.chance.random() < 0.5
    return m.Surveyed(effect.key, fresh, ("stamp (ignored)",) * strays)


async def swap(world, effect, report):
    assert not world.up, f"files were swapped under {world.up}"
    world.swapped = world.tampered
    await trio.sleep(CALL_SECONDS)
    return m.TestsSwapped(
        effect.key, ChangedTestFiles(("test.py",), "diff") if world.tampered else None
    )


async def restore(world, effect, report):
    world.swapped = False
    return await sweep(world, effect, report)


async def check_out_old_code(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    new = world.machine.chance.random() < 0.5
    return m.OldCodeReady(effect.key, NewTests(("new.py",), effect.commands) if new else None)


async def sweep(world, effect, report):
    await trio.sleep(CALL_SECONDS)
    return m.AfterChecks(effect.key, world.checkout.tree)


async def keep(world, effect, report):
    """A repair's work is left for `Fixing` to commit."""
    await trio.sleep(CALL_SECONDS)
    world.kept[effect.ref], git = effect.tree, world.checkout
    commits = effect.commit_message and not world.audit.track.run.repairing
    if commits and git.dirty and git.files == files_of(effect.tree):
        git.head = world.commits.add(git.head, git.files)
    return m.WorkSaved(effect.key, effect.ref, None)


async def set_aside(world, effect, report):
    assert not world.up, f"edits were set aside under {world.up}"
    await trio.sleep(CALL_SECONDS)
    return m.EditsSetAside(effect.key, effect.ref)
