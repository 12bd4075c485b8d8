"""Whether a host lives. Its own machine asks its lock, and any other machine asks its lease."""

import time
from typing import Protocol

from treadle.engine.owner import HostId

# Linux's monotonic clock stops while the machine sleeps, and the database's does not.
CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Liveness(Protocol):
    """Neither answer is in the log. A host may be neither alive nor lost, but never both."""

    def alive(self, host: HostId) -> bool:
        """Whether it is there, as far as can be told. This is what people are shown."""

    def lost(self, host: HostId) -> bool:
        """Whether another host may take its place. A frozen one can come back, and is fenced."""


class Lease:
    """A host's own knowledge of its lease, which needs no database to consult."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._until = 0.0

    def renewed(self, asked: float) -> None:
        """Counted from before the request, since the database stamped it some time after."""
        self._until = asked + self.seconds

    def remaining(self) -> float:
        """Seconds for which no other machine can take this host for lost. 0 once it has lapsed."""
        return max(0.0, self._until - now())


def now() -> float:
    """On a clock that all of a machine's processes share, and that runs on through sleep."""
    return time.clock_gettime(CLOCK)
