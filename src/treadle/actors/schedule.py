"""Which items of a plan can run at the same time, and in which order to start them."""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from treadle.actors.plans import PlanItem

MAX_PARALLEL = 32  # Each item has a whole checkout and an agent.


def ready_items(remaining: Sequence[PlanItem]) -> list[PlanItem]:
    """Those that wait for none of the others. The head of the longest chain comes first."""
    stage = min((item.stage for item in remaining), default=0)
    keys = {item.key for item in remaining}
    ready = [item for item in remaining if item.stage == stage and keys.isdisjoint(item.needs)]
    lengths = chain_lengths(remaining) if len(ready) > 1 else {}
    return sorted(ready, key=lambda item: (-lengths.get(item.key, 1), item.priority))


def chain_lengths(items: Sequence[PlanItem]) -> dict[str, int]:
    """For each item that others need, the most items that must run in turn from it on."""
    needs = {item.key: item.needs for item in items if item.needs}
    lengths: dict[str, int] = {}
    for key in reversed([*TopologicalSorter(needs).static_order()]):
        for need in needs.get(key, ()):
            lengths[need] = max(lengths.get(need, 1), lengths.get(key, 1) + 1)
    return lengths
