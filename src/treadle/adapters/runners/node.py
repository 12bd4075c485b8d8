"""Node's own runner, through the events of each test file: hooks/node/node.cjs."""

from collections.abc import Iterable

from treadle.adapters.runners.interface import Hook, Report, Run
from treadle.adapters.runners.javascript import node_hook
from treadle.adapters.runners.records import recorded


def prepare(run: Run) -> Hook:
    return node_hook(run)


def read(run: Run) -> Iterable[Report]:
    return recorded(run, "node", "node --test")
