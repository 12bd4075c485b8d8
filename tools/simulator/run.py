"""One run: a scenario, a time of trouble, then calm in which everything must come to rest."""

import gc
import logging
import os
import time
from contextlib import contextmanager
from hashlib import blake2b
from random import Random
from unittest.mock import patch

import trio
from trio._core import _run as trio_run

from tools.simulator.clock import Clock
from tools.simulator.machine import Machine
from tools.simulator.scenarios.fleet import Fleet
from tools.simulator.scenarios.parallel import Parallel
from tools.simulator.scenarios.plans import Plans
from tools.simulator.scenarios.promotion import Promotion
from tools.simulator.scenarios.repair import Repair
from tools.simulator.scenarios.tracks import Tracks
from tools.simulator.scenarios.watch import Watch
from tools.simulator.violation import Violation
from treadle.errors import first_error

SCENARIOS = (Tracks, Repair, Watch, Tracks, Repair, Fleet)
"""A seed's usual scenario. A change here would give every seed another log."""
BY_NAME = {
    scenario.__name__.lower(): scenario for scenario in (*SCENARIOS, Promotion, Plans, Parallel)
}

# Hosts log the trouble that is injected, such as each take-over. Only the audits judge it.
logging.getLogger("treadle").addHandler(logging.NullHandler())


@contextmanager
def seeded(seed, clock):
    """Leave production code no clock and no randomness but the seed's. Nothing else is patched."""
    with (
        patch.object(time, "time", clock.now),
        patch.object(os, "urandom", Random(seed).randbytes),
        # The two switches that trio gives to Hypothesis, so that the seed orders the tasks too.
        patch.multiple(trio_run, _ALLOW_DETERMINISTIC_SCHEDULING=True, _r=Random(seed)),
    ):
        yield


def scenarios_of(seed):
    """Its usual one first. A seed that runs a fleet runs a promotion and two plans too."""
    usual = SCENARIOS[seed % len(SCENARIOS)]
    return (usual, Promotion, Plans, Parallel) if usual is Fleet else (usual,)


def runs_of(seeds):
    return (Run(seed, scenario) for seed in seeds for scenario in scenarios_of(seed))


class Run:
    def __init__(self, seed, scenario=None):
        self.seed, self.scenario = seed, scenario or scenarios_of(seed)[0]
        self.failure = None
        clock = Clock()
        gc.disable()  # A host holds its actors weakly, so a collection would change what it does.
        try:
            with seeded(seed, clock):
                trio.run(self._play, clock, clock=clock.steady)
        except* (Exception, Violation) as failures:
            self.failure = first_error(failures)
            options = f"--seed {seed} --scenario {self.scenario.__name__.lower()} --trace"
            self.failure.add_note(f"To see it again: tools/simulate {options}")
        finally:
            gc.enable()
        self.log, self.happened = self._machine.log, +self._machine.happened

    async def _play(self, clock):
        async with trio.open_nursery() as nursery:
            self._machine = Machine(nursery, Random(self.seed), clock)
            await self.scenario(self._machine).play()
            nursery.cancel_scope.cancel()

    @property
    def digest(self):
        """Of the whole log, in its order."""
        hashes = "".join(record.hash for record in self.log.scan())
        return blake2b(hashes.encode(), digest_size=8).hexdigest()
