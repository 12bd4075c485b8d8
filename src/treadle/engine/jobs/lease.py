"""A file that says until when jobs may run. A host renews it, and keepers obey it without one."""

import time
from pathlib import Path

from treadle.files import replacing

# Linux's monotonic clock stops while the machine sleeps, and another machine's does not.
LEASE_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def now() -> tuple[float, float]:
    """Since boot, and by the wall clock."""
    return time.clock_gettime(LEASE_CLOCK), time.time()


def grant(path: Path, since: tuple[float, float], seconds: float) -> None:
    with replacing(path) as draft:
        draft.write_text(" ".join(str(reading + seconds) for reading in since))


def remaining(path: Path) -> float:
    """By the stricter of two clocks: a reboot sets the first back, and a person the second."""
    try:
        since_boot, wall = map(float, path.read_text().split())
    except (OSError, ValueError):
        return 0.0
    return max(0.0, min(since_boot - time.clock_gettime(LEASE_CLOCK), wall - time.time()))
