"""A short run of the simulator. For a long one: tools/simulate --crashes 100000"""

import os
import subprocess
import sys
from collections import Counter
from inspect import signature
from pathlib import Path

import pytest

from tools.diagrams import drift
from tools.generate import ARCHITECTURE
from tools.simulator.bugs import BUGS, hunt
from tools.simulator.run import SCENARIOS, Run, runs_of
from tools.simulator.scenarios.parallel import Parallel

SEEDS = range(48)
MORE_PLANS = range(53, 180, 6)  # Few plans get as far as a merge that fails.
IN_CI = ("no-deduplication", "no-epoch-check", "counter-in-memory")
MOMENTS = ("before an append", "after an append", "before an effect", "after an effect")
HAPPENINGS = {
    *(f"{mishap} {moment}" for mishap in ("crash", "failure") for moment in MOMENTS),
    *("rival host", "frozen host", "duplicate message", "delay", "suspension", "clock set back"),
    *("silence timeout", "permission wait", "long usage wait"),
    *("verified", "reviewed", "push", "race won", "pull request", "promoted", "promotion refused"),
    *("conflict resolved", "item failed", "item dropped", "escalation", "plan edit adopted"),
    *("item landed", "merge failed", "merge in conflict", "merged again", "parallel plan verified"),
}


@pytest.mark.timeout(600)
def test_the_guarantees_hold_through_every_kind_of_trouble_and_the_diagrams_are_true():
    happened, runs = Counter(), list(runs_of(SEEDS))
    runs += (Run(seed, Parallel) for seed in MORE_PLANS)
    for run in runs:
        if run.failure:
            raise run.failure
        happened += run.happened
    assert HAPPENINGS - set(happened) == set()
    wrong = drift(ARCHITECTURE.read_text(), [run.log for run in runs])
    assert not wrong, "run: python -m tools.generate --diagrams"


@pytest.mark.parametrize("hash_seed", ["1", pytest.param("2", marks=pytest.mark.heavy)])
def test_a_seed_gives_the_same_log_in_any_process_whatever_ran_before(hash_seed):
    seeds = range(len(SCENARIOS))[::-1]
    script = f"from {Run.__module__} import *\nfor run in runs_of({seeds}): print(run.digest)"
    there = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        text=True,
    )
    assert sorted(there.split()) == sorted(run.digest for run in runs_of(sorted(seeds)))


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name", [name if name in IN_CI else pytest.param(name, marks=pytest.mark.long) for name in BUGS]
)
def test_a_planted_bug_is_caught_and_its_seed_reproduces_it(name):
    caught = hunt(BUGS[name])
    assert caught
    with BUGS[name].planted():
        again = Run(caught.seed, caught.scenario)
    assert (again.digest, str(again.failure)) == (caught.digest, str(caught.failure))


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_bug_takes_the_arguments_of_its_function_and_is_removed_afterwards(bug):
    sound = getattr(bug.owner, bug.name)
    assert len(signature(bug.wrapper).parameters) == 1 + len(signature(sound).parameters)
    with bug.planted():
        assert getattr(bug.owner, bug.name) is not sound
    assert getattr(bug.owner, bug.name) is sound
