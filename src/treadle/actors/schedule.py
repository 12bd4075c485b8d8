"""Which items of a plan can run at the same time, and in which order to start them.

An item waits for what it needs, and for every item of a lower stage.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import groupby, pairwise

from msgspec.structs import replace

from treadle.actors.plans import PlanItem

MAX_PARALLEL = 32  # Each item has a whole checkout and an agent.


def ready_items(remaining: Sequence[PlanItem]) -> list[PlanItem]:
    """Those that wait for none of the others. The head of the longest chain comes first.

    If edits have left an item in a lower stage than one that it needs, the need prevails.
    """
    keys = {item.key for item in remaining}
    free = [item for item in remaining if keys.isdisjoint(item.needs)]
    stage = min((item.stage for item in free), default=0)
    ready = [item for item in free if item.stage == stage]
    if len(ready) < 2:
        return ready
    return longest_first(ready, chain_lengths([one for one in remaining if one.stage == stage]))


def longest_first(items: Sequence[PlanItem], lengths: dict[str, int]) -> list[PlanItem]:
    return sorted(items, key=lambda item: (-lengths.get(item.key, 1), item.priority))


def chain_lengths(stage: Sequence[PlanItem]) -> dict[str, int]:
    """For each item that others need, the most items that must run in turn from it on.

    Later stages wait for all of this one, so they would add the same to every chain.
    """
    needs = {item.key: item.needs for item in stage if item.needs}
    lengths: dict[str, int] = {}
    for key in reversed([*TopologicalSorter(needs).static_order()]):
        for need in needs.get(key, ()):
            lengths[need] = max(lengths.get(need, 1), lengths.get(key, 1) + 1)
    return lengths


def in_stages_of_needs(items: Sequence[PlanItem]) -> tuple[PlanItem, ...]:
    """An item that needs one of a later stage moves to that stage."""
    if not any(item.stage for item in items):
        return tuple(items)
    stages = {item.key: item.stage for item in items if not item.optional}
    needs = {item.key: item.needs for item in items if item.needs and not item.optional}
    try:
        order = [*TopologicalSorter(needs).static_order()]
    except CycleError:  # Whoever reads the plan reports it.
        return tuple(items)
    for key in filter(needs.__contains__, order):
        stages[key] = max(stages.get(one, 0) for one in (key, *needs[key]))
    return tuple(replace(item, stage=stages.get(item.key, item.stage)) for item in items)


# The whole course, for a person to see.


def stages_of(items: Sequence[PlanItem]) -> Iterator[list[PlanItem]]:
    ordered = sorted(items, key=lambda item: item.stage)
    return ([*stage] for _, stage in groupby(ordered, key=lambda item: item.stage))


def waves(remaining: Sequence[PlanItem]) -> list[list[PlanItem]]:
    """What would run together if all items took as long, and each had a worker."""
    found = []
    for stage in stages_of(remaining):
        places, lengths = {item.key: n for n, item in enumerate(stage)}, chain_lengths(stage)
        sorter = TopologicalSorter({one.key: places.keys() & one.needs for one in stage})
        sorter.prepare()
        while keys := sorter.get_ready():
            wave = [stage[place] for place in sorted(places[key] for key in keys)]
            found.append(longest_first(wave, lengths))
            sorter.done(*keys)
    return found


def longest_chain(waves: Sequence[Sequence[PlanItem]]) -> list[PlanItem]:
    """An item of each wave, which waits for the one before it."""
    chain: list[PlanItem] = []
    for wave in reversed(waves):
        needs = set(chain[-1].needs if chain else ())
        chain.append(next((item for item in wave if item.key in needs), wave[0]))
    return chain[::-1]


def stage_needs(remaining: Sequence[PlanItem]) -> dict[str, tuple[str, ...]]:
    """The order of stages as needs: the first items of each wait for the last of the previous."""
    found: dict[str, tuple[str, ...]] = {}
    for earlier, later in pairwise(stages_of(remaining)):
        needed = {key for item in earlier for key in item.needs}
        last = tuple(item.key for item in earlier if item.key not in needed)
        keys = {item.key for item in later}
        found |= {item.key: last for item in later if keys.isdisjoint(item.needs)}
    return found
