"""An iteration and a new worktree among 60,000 files and a node_modules, beside bare git."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count, pairwise
from pathlib import Path
from statistics import median

from tools.benchmarks.harness import Figure, Project, medians
from tools.benchmarks.loop import FILES, MAX_ITERATIONS, RUN

TRACKED, IGNORED, PER_FOLDER = 60_000, 40_000, 30
ITERATIONS = 8


def repository(scratch: Path) -> Project:
    project = Project(scratch, FILES | {".gitignore": "node_modules/\n"})
    for top, files in (("src", TRACKED), ("node_modules", IGNORED)):
        for number in range(files):
            folder = project.path / top / f"{number // PER_FOLDER**2}/{number // PER_FOLDER}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.js").write_text(f"export default {number}\n")
    time.sleep(1)  # Git hashes a file again for as long as it is no older than the index.
    commit = "git -c user.name=Benchmark -c user.email=benchmark@localhost -c gc.auto=0 commit"
    project.run("sh", "-c", f"git add -A && {commit} -m Fill")
    return project


def measure(scratch: Path) -> Iterator[Figure]:
    project, numbers = repository(scratch), count()

    def iteration(*flags: str) -> float:
        limit = "--max-iterations", str(ITERATIONS)
        project.run(*RUN, *limit, "--check", "true", *flags, expect=MAX_ITERATIONS)
        starts = iteration_starts(project)[-ITERATIONS:]
        return median(later - earlier for earlier, later in pairwise(starts))

    def bare() -> float:
        step = "echo step >>work.txt && git add -A && git write-tree"
        return median(project.run("sh", "-c", step) for _ in range(ITERATIONS))

    def worktree() -> float:
        """From the command's start until the first iteration's."""
        began = time.time()
        project.run(*RUN, "--max-iterations=1", "--worktree", expect=MAX_ITERATIONS)
        return iteration_starts(project)[-1] - began

    def bare_worktree() -> float:
        return project.run("git", "worktree", "add", f"../bare-{next(numbers)}")

    ours, floor = medians([iteration, bare])
    yield Figure("an iteration in place, with a check", ours, "s")
    yield Figure("git add -A and git write-tree", floor, "s")
    yield Figure("ratio", ours / floor, "times", at_most=1.2)
    yield Figure("an iteration in a worktree, with its commit", iteration("--worktree"), "s")
    ours, floor = medians([worktree, bare_worktree])
    yield Figure("a new worktree, until the first iteration", ours, "s")
    yield Figure("git worktree add", floor, "s")
    yield Figure("ratio", ours / floor, "times", at_most=1.3)


def iteration_starts(project: Project) -> list[float]:
    with closing(sqlite3.connect(project.home / "log.db")) as log:
        query = "SELECT time FROM events WHERE type = 'IterationStarted' ORDER BY position"
        return [start for (start,) in log.execute(query)]
