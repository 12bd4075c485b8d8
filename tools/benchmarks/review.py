"""The first screen of a diff of 500 files and 50,000 lines, beside that of 3 files, in Chromium."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from tests.support.browser import Browser, launched
from tools.benchmarks.harness import TREADLE, Figure, Project, medians

ROUNDS = 7
SIZES = {"small": 3, "large": 500}
WRITES = (
    "for n in $(seq {files}); do seq -f \"x_%g = compute($n, '$TREADLE_TRACK')\" 100 >part_$n.py;"
    " done; echo '<promise>COMPLETE</promise>'"
)
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def measure(scratch: Path) -> Iterator[Figure]:
    """Each opening is of another track, so that the server has none of it in hand."""
    project = Project(scratch, {})
    for size, files in SIZES.items():
        for number in range(ROUNDS + 1):
            flags = f"--name={size}-{number}", f"--agent-command={WRITES.format(files=files)}"
            project.run(TREADLE, "run", "Write", "--worktree", *flags)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "stdin": subprocess.DEVNULL}
    with ExitStack() as stack:
        argv = TREADLE, "web", "--port", "0"
        server = stack.enter_context(subprocess.Popen(argv, env=project.environment, **pipes))
        stack.callback(server.terminate)
        browser = Browser(stack.enter_context(launched()))
        page = browser.open(server.stdout.readline().decode().strip())
        openings = [partial(opening, page, page.url, size, count()) for size in SIZES]
        medians(openings, rounds=1)
        small, large = medians(openings, rounds=ROUNDS)
    yield Figure("3 files, 300 lines", small, "ms")
    yield Figure("500 files, 50,000 lines", large, "ms")
    yield Figure("ratio", large / small, "times", at_most=2)


def opening(page: Any, root: str, size: str, numbers: Iterator[int]) -> float:
    """Until the page has loaded, run its scripts and been painted."""
    page.goto("about:blank")
    began = time.perf_counter()
    page.goto(f"{root}tracks/{size}-{next(numbers)}/diff")
    page.evaluate(PAINTED)
    return (time.perf_counter() - began) * 1000
