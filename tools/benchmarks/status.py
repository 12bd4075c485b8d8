"""`treadle status` with ten tracks, beside importing pynng, msgspec and click."""

import sys
from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.harness import TREADLE, Figure, Project, medians
from tools.benchmarks.logs import fill

TRACKS, ITERATIONS = 10, 10
ROUNDS = 31  # Each is short, so noise is large and more of them cost little.


def measure(scratch: Path) -> Iterator[Figure]:
    project = Project(scratch, {})
    fill(project, iterations=ITERATIONS, tracks=TRACKS)
    ours, theirs = medians(
        [
            lambda: project.run(TREADLE, "status"),
            lambda: project.run(sys.executable, "-c", "import pynng, msgspec, click"),
        ],
        ROUNDS,
    )
    yield Figure("treadle status", 1000 * ours, "ms")
    yield Figure("the imports", 1000 * theirs, "ms")
    yield Figure("ratio", ours / theirs, "times", at_most=1.5)
