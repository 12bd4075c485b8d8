"""CI repair keeps its guarantees, whatever befalls it at whatever stage.

A seed reproduces a failure. `--hypothesis-profile thorough` tries thousands.
"""

from collections import Counter
from contextlib import suppress
from random import Random

import trio
from trio.testing import MockClock

from tests.simulation.machine import Machine, Mishap
from tests.simulation.repair.audit import RepairAudit
from tests.simulation.repair.steps import NAME, STEPS, attend_inbox, cancel, crash, mandate
from tests.simulation.repair.world import RepairWorld, leave_the_machine
from tests.simulation.steps import TEST
from tests.simulation.test_guarantees import SEARCH, come_to_rest
from tests.simulation.world import Answer, Run
from treadle.actors.errands import Result
from treadle.actors.repair.state import Stage
from treadle.actors.track import messages as m
from treadle.actors.track.settings import Assignment, Settings
from treadle.actors.turns import Ending
from treadle.errors import Refusal

SEEDS = range(max(SEARCH.max_examples, 150))
TROUBLED_SECONDS = 70
HAPPENINGS = {
    "duplicate event",
    "newer commit",
    "a person's prompt",
    "a person's edits in the way",
    "revoked access",
    "exhausted attempts",
    "push",
    "approved push",
    "push under way at the end of a mandate",
    *(result.value for result in Result),
    *(f"restart while {stage}" for stage in Stage),
}
ANSWERS = [Answer()] * 8 + [
    Answer(edits=False),
    Answer(seconds=6),
    Answer(claim=None),
    Answer(claim="BLOCKED"),
    Answer(ending=Ending.FAILED, traceless=True),
    Answer(ending=Ending.KILLED, reads=False),
    Answer(ending=Ending.LIMITED, reads=False, edits=False, reset=3),
]
MISHAPS = ["kill", "kill", "freeze", "delay", "fail write", "fail effect"]


def test_repair_keeps_its_guarantees_through_every_happening(monkeypatch):
    happened = Counter()
    for seed in SEEDS:
        happened += run(seed, monkeypatch)
    assert HAPPENINGS - set(happened) == set()


def run(seed, patch):
    leave_the_machine(patch)
    # The two switches that trio gives to Hypothesis, so that the seed orders the tasks too.
    patch.setattr("trio._core._run._ALLOW_DETERMINISTIC_SCHEDULING", True)
    patch.setattr("trio._core._run._r", Random(seed))
    try:
        return trio.run(simulate, Random(seed), clock=MockClock(autojump_threshold=0))
    except BaseException as failure:
        failure.add_note(f"The seed is {seed}.")
        raise


async def simulate(chance):
    async with trio.open_nursery() as nursery:
        machine = await begin(nursery, chance)
        audit = machine.audits[NAME]
        with trio.move_on_after(TROUBLED_SECONDS):
            await trouble(machine, chance)

        machine.mishaps.clear()
        await trio.sleep_until(max(machine.down_until, *(host.thaws for host in machine.hosts)))
        await come_to_rest(machine)

        await machine.command(NAME, m.CancelRepair("someone"))
        await come_to_rest(machine)
        assert not audit.track.repairs.active or audit.track.fault
        nursery.cancel_scope.cancel()
    return audit.happened


async def begin(nursery, chance):
    world = RepairWorld(
        nursery,
        chance.choices(ANSWERS, k=8),
        [Run(passes=chance.random() < 0.7) for _ in range(8)],
        chance.choices(["failed", "passed", "unrepairable"], [6, 3, 1], k=8),
        worktree=chance.random() < 0.7,
    )
    mishaps = [
        Mishap(chance.randrange(80), chance.choice(MISHAPS)) for _ in range(chance.randrange(5))
    ]
    machine = Machine(nursery, {NAME: world}, mishaps, RepairAudit)
    settings = Settings(checks=(TEST,), max_turns=4, max_time=200, retry_delay=2, detach=True)
    assignment = Assignment(NAME, NAME, "Keep CI green.", NAME)
    await machine.command(NAME, m.Start(assignment, settings, mandate=mandate(chance)))
    machine.revive()
    return machine


async def trouble(machine, chance):
    """Most stages are brief, so a step lies in wait for one."""

    async def ambush(step, stage, times, pause):
        for _ in range(times):
            await machine.audits[NAME].entered[stage].wait()
        await trio.sleep(pause)
        with suppress(Refusal):
            await step(machine, chance)

    async with trio.open_nursery() as nursery:
        for stage in chance.sample(list(Stage), 3):
            nursery.start_soon(ambush, crash, stage, 1, 0)
        if chance.random() < 0.3:  # About when the push gets under way.
            nursery.start_soon(ambush, cancel, Stage.PUSHING, 1, chance.randint(8, 12) / 16)
        for step in chance.choices(STEPS, k=chance.choice([1, 3, 6, 12])):
            stage, times = chance.choice(list(Stage)), chance.choice([1, 1, 2])
            nursery.start_soon(ambush, step, stage, times, chance.choice([0, 0, 1 / 16, 0.75, 3]))
        while True:
            await trio.sleep(chance.choice([1, 4, 8]))
            with suppress(Refusal):
                await attend_inbox(machine, chance)
