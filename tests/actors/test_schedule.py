import random
from itertools import pairwise

import pytest

from treadle.actors import schedule
from treadle.actors.plans import PlanItem


def item(key, needs="", stage=0, **fields):
    return PlanItem(key, key, needs=tuple(needs), stage=stage, **fields)


def keys(items):
    return "".join(one.key for one in items)


def test_the_longest_chain_goes_first_then_the_most_urgent_then_the_earliest():
    items = [item("a"), item("b"), item("c", priority=-1), item("d"), item("e", "d")]
    assert keys(schedule.ready_items(items)) == "dcab"


def test_a_later_stage_waits_for_all_so_its_chains_favour_none():
    later = [item("x", "a", 1), item("y", "x", 1), item("z", stage=1)]
    assert keys(schedule.ready_items([item("a"), item("b"), item("c", "b"), *later])) == "ba"


def test_a_need_prevails_over_a_stage_that_contradicts_it():
    assert keys(schedule.ready_items([item("a", "b"), item("b", stage=1)])) == "b"


@pytest.mark.parametrize("seed", range(30))
def test_what_a_dry_run_shows_is_what_the_scheduler_does(seed):
    pick, names = random.Random(seed), "abcdefghijkl"
    items = [
        item(name, pick.sample(names[:n], min(n, pick.randrange(3))), pick.randrange(4))
        for n, name in enumerate(names)
    ]
    remaining = items = schedule.in_stages_of_needs(pick.sample(items, len(items)))
    waves, staged = schedule.waves(items), schedule.stage_needs(items)
    for wave in waves:
        assert schedule.ready_items(remaining) == wave
        remaining = [one for one in remaining if one not in wave]
    assert not remaining
    for first, then in pairwise(schedule.longest_chain(waves)):
        assert first.key in then.needs or first.stage < then.stage

    flat = [item(one.key, (*one.needs, *staged.get(one.key, ()))) for one in items]
    assert [{*keys(wave)} for wave in schedule.waves(flat)] == [{*keys(wave)} for wave in waves]
