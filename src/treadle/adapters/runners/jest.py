"""Jest, through one more reporter: hooks/node/jest.cjs."""

from collections.abc import Iterable

from treadle.adapters.runners.interface import Hook, Report, Run
from treadle.adapters.runners.javascript import node_hook
from treadle.adapters.runners.records import recorded


def prepare(run: Run) -> Hook:
    return node_hook(run)


def read(run: Run) -> Iterable[Report]:
    return recorded(run, "jest", "Jest")
