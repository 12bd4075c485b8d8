"""The real runtime and actors keep their guarantees, whatever befalls them.

For a longer search, with new examples each time:

    pytest tests/simulation --hypothesis-profile thorough --timeout 0
"""

from contextlib import suppress

import trio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from trio.testing import MockClock

from tests.simulation.machine import Machine, Mishap
from tests.simulation.steps import NAMES, SETTINGS, STEPS
from tests.simulation.world import PLAN, Answer, Run, World
from treadle.actors.claims import Claim
from treadle.actors.track import messages as m
from treadle.actors.track.settings import Assignment, Settings
from treadle.actors.track.values import Halt
from treadle.actors.turns import Ending
from treadle.errors import Refusal

FOREVER = 1e9
PATIENCE_SECONDS = 400  # Twice the longest `max_time` that a track is given.

QUICK = settings(max_examples=80, derandomize=True)
SEARCH = settings(
    settings.default if settings.get_current_profile_name() == "thorough" else QUICK,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

answers = st.builds(
    Answer,
    claim=st.sampled_from(["NEXT", None, *(claim.value for claim in Claim)]),
    ending=st.sampled_from(
        [Ending.REPLIED] * 7 + [Ending.FAILED, Ending.KILLED, Ending.LIMITED] * 2 + [Ending.FATAL]
    ),
    seconds=st.sampled_from([1, 1, 1, 0, 5, 5, FOREVER]),
    edits=st.booleans(),
    stays_up=st.sampled_from([True, True, False]),
    reads=st.sampled_from([True, False]),
    traceless=st.booleans(),
    asks=st.sampled_from([False, False, True]),
    denied=st.sampled_from([(), (), ("Bash: make",)]),
    reset=st.sampled_from([3, 12, None]),
    ticks=st.booleans(),
    tampers=st.sampled_from([False, False, True]),
)
runs = st.builds(
    Run,
    passes=st.sampled_from([False, False, True]),
    seconds=st.sampled_from([1, 0, 1, 0, 3, FOREVER]),
    edits=st.sampled_from([False] * 5 + [True]),
    killed=st.sampled_from([False] * 5 + [True]),
)
tracks = st.tuples(
    st.builds(Settings, **SETTINGS),
    st.lists(answers, min_size=3, max_size=12),
    st.lists(runs, min_size=4, max_size=14),
)
mishaps = st.builds(
    Mishap,
    st.integers(0, 30),
    st.sampled_from(["kill", "fail effect", "freeze", "delay", "fail write", "fail effect"]),
)
pauses = st.sampled_from([0, 1 / 64, 1 / 16, 0.25, 0.5, 1, 2, 5])


@SEARCH
@given(
    tracks=st.fixed_dictionaries(dict.fromkeys(NAMES, tracks)),
    mishaps=st.lists(mishaps, min_size=2, max_size=12),
    steps=st.lists(st.tuples(pauses, STEPS), min_size=8, max_size=40),
    task_order=st.random_module(),
)
def test_the_guarantees_hold_through_crashes_rivals_and_commands(
    tracks, mishaps, steps, task_order
):
    trio.run(simulate, tracks, mishaps, steps, clock=MockClock(autojump_threshold=0))


async def simulate(tracks, mishaps, steps):
    async with trio.open_nursery() as nursery:
        worlds = {name: World(nursery, *scripts) for name, (_, *scripts) in tracks.items()}
        machine = Machine(nursery, worlds, mishaps)
        for name, (chosen, *_) in tracks.items():
            plan = PLAN if name == NAMES[-1] and chosen.loop == "ralph" else None
            await machine.command(
                name, m.Start(Assignment(name, name, "Mend it.", name), chosen, plan)
            )
        machine.revive()

        for pause, step in steps:
            await trio.sleep(pause)
            with suppress(Refusal):
                await step.take(machine)
        await trio.sleep(20)

        machine.mishaps.clear()
        await trio.sleep_until(max(host.thaws for host in machine.hosts))
        await come_to_rest(machine)

        for name in tracks:  # Whatever has happened, a track can be resumed, paused and stopped.
            await machine.command(name, m.Resume(force=True))
            with suppress(Refusal):
                await machine.command(name, m.RequestHalt(Halt.PAUSE))
        await come_to_rest(machine)

        for name in tracks:
            await machine.command(name, m.RequestHalt(Halt.STOP_NOW))
        await come_to_rest(machine)
        for audit in machine.audits.values():
            assert audit.track.conclusion
            assert not audit.world.up
            assert not audit.world.swapped
        nursery.cancel_scope.cancel()
    return machine.log


async def come_to_rest(machine):
    """Only a dead host is replaced, since a new one would hide that a living one stands idle."""
    deadline = trio.current_time() + PATIENCE_SECONDS
    await trio.sleep(5)
    while restless := [audit for audit in machine.audits.values() if not audit.at_rest]:
        assert trio.current_time() < deadline, f"{restless[0].world.up} in {restless[0].track}"
        await trio.sleep(5)
    await trio.sleep(5)
    for name, audit in machine.audits.items():
        [owner] = [host for host in machine.living if host.identity == machine.owner(name)]
        audit.conclude(live=owner.states[name])
