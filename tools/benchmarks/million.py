"""The peak memory of replaying one track of a million events, beside one of ten thousand."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.harness import TREADLE, Figure, Project
from tools.benchmarks.logs import LONG, lengthen

FEW, MANY = 10_000, 1_000_000


def measure(scratch: Path) -> Iterator[Figure]:
    peaks: dict[str, list[float]] = {"--json": [], "--verify": []}
    for events in FEW, MANY:
        lengthen(project := Project(scratch, {}), events)
        for flag, sizes in peaks.items():
            began = time.perf_counter()
            sizes.append(peak(project, flag))
            yield Figure(f"{flag}, {events:,} events", sizes[-1], "MB")
            yield Figure("  took", time.perf_counter() - began, "s")
    for flag, (few, many) in peaks.items():
        yield Figure(f"{flag}, ratio", many / few, "times", at_most=1.25)


def peak(project: Project, flag: str) -> float:
    """In MB, as the kernel counts it. A small parent starts it, whose size it inherits."""
    meter = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    argv = sys.executable, "-c", meter, TREADLE, "replay", LONG, flag
    unit = 1 if sys.platform == "darwin" else 1024
    return int(subprocess.check_output(argv, env=project.environment)) * unit / 1e6
