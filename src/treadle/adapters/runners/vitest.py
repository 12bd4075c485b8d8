"""Vitest, through the results that it gives its reporters: hooks/node/vitest.cjs."""

from collections.abc import Iterable

from treadle.adapters.runners.interface import Hook, Report, Run
from treadle.adapters.runners.javascript import node_hook
from treadle.adapters.runners.records import recorded


def prepare(run: Run) -> Hook:
    return node_hook(run)


def read(run: Run) -> Iterable[Report]:
    return recorded(run, "vitest", "Vitest")
