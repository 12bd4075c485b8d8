"""unittest, through the result that its runner fills: hooks/python/_treadle_unittest.py."""

from collections.abc import Iterable

from treadle.adapters.runners.interface import Hook, Report, Run
from treadle.adapters.runners.python import python_hook
from treadle.adapters.runners.records import recorded


def prepare(run: Run) -> Hook:
    return python_hook(run)


def read(run: Run) -> Iterable[Report]:
    return recorded(run, "unittest", "unittest")
