"""The peak memory of replaying one track of a million events, beside one of ten thousand."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path

from tools.benchmarks.harness import TREADLE, Figure, Project
from tools.benchmarks.logs import MODEL, fill
from treadle.log.sqlite.log import SqliteLog
from treadle.log.store import Append, Record, Rejected
from treadle.service.home import Home

FEW, MANY = 10_000, 1_000_000
NAME = "long"
GROUP = 10_000  # Events in one commit.


def measure(scratch: Path) -> Iterator[Figure]:
    peaks: dict[str, list[float]] = {"--json": [], "--verify": []}
    for events in FEW, MANY:
        project = Project(scratch, {})
        fill(project, iterations=3)
        with closing(SqliteLog(Home(project.home).log)) as log:
            appends = islice(endless([r for r in log.scan() if MODEL in r.stream]), events)
            while group := list(islice(appends, GROUP)):
                assert not any(isinstance(result, Rejected) for result in log.append(group))
        for flag, sizes in peaks.items():
            began = time.perf_counter()
            sizes.append(peak(project, flag))
            yield Figure(f"{flag}, {events:,} events", sizes[-1], "MB")
            yield Figure("  took", time.perf_counter() - began, "s")
    for flag, (few, many) in peaks.items():
        yield Figure(f"{flag}, ratio", many / few, "times", at_most=1.25)


def endless(model: list[Record]) -> Iterator[Append]:
    """A real track's start, and then its second iteration for ever, each in a new session."""
    _, second, third = (i for i, record in enumerate(model) if record.type == "IterationStarted")
    versions: dict[str, int] = {}
    for session in count(1):
        for record in model[second:third] if session > 1 else model[:second]:
            stream = record.stream.replace(MODEL, NAME)
            if stream.startswith("session/"):
                stream = f"session/{NAME}/{session}"
            versions[stream] = versions.get(stream, 0) + 1
            event = record.type, record.data.replace(MODEL.encode(), NAME.encode())
            yield Append(stream, versions[stream] - 1, record.time, record.cause, [event])


def peak(project: Project, flag: str) -> float:
    """In MB, as the kernel counts it. A small parent starts it, whose size it inherits."""
    meter = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    argv = sys.executable, "-c", meter, TREADLE, "replay", NAME, flag
    unit = 1 if sys.platform == "darwin" else 1024
    return int(subprocess.check_output(argv, env=project.environment)) * unit / 1e6
