"""From starting the daemon to its first answer, with a million events, beside an empty log."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tools.benchmarks.daemon import Daemon
from tools.benchmarks.harness import TREADLE, Figure, Project, medians
from tools.benchmarks.logs import fill

EVENTS, ITERATIONS = 1_000_000, 20


def measure(scratch: Path) -> Iterator[Figure]:
    full, empty = Project(scratch, {}), Project(scratch, {})
    tracks = fill(full, iterations=ITERATIONS, events=EVENTS)
    empty.run(TREADLE, "status")  # Creating a log is no part of a start.
    ours, theirs = medians([partial(first_answer, full), partial(first_answer, empty)])
    yield Figure(f"{EVENTS:,} events of {tracks:,} ended tracks", 1000 * ours, "ms")
    yield Figure("an empty log", 1000 * theirs, "ms")
    yield Figure("ratio", ours / theirs, "times", at_most=3)


def first_answer(project: Project) -> float:
    project.forget_saved_states()
    began = time.perf_counter()
    with Daemon.running(project):
        return time.perf_counter() - began
