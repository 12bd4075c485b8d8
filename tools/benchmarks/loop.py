"""100 iterations of an instant agent that changes one file, beside ralphify 0.3.0."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from tools.benchmarks.harness import TREADLE, Figure, Project, footprint, medians, peer
from tools.benchmarks.logs import AGENT

ITERATIONS = 100
FILES = {
    "agent.sh": f"{AGENT}\n",
    "RALPH.md": "---\nagent: sh agent.sh\n---\nTake one step.\n",
    # The floor: the peer with the least that records each iteration's work.
    "recorded.sh": f"{AGENT}\ngit add -A; git write-tree >/dev/null\n",
    "recorded/RALPH.md": "---\nagent: sh recorded.sh\n---\nTake one step.\n",
}
RUN = (TREADLE, "run", "Take one step.", "--agent-command", "sh agent.sh")
MAX_ITERATIONS = 10  # The exit code.


def measure(scratch: Path) -> Iterator[Figure]:
    ralph = peer("ralphify==0.3.0") / "ralph"

    def timed(*argv: str | Path, expect: int) -> float:
        project = Project(scratch, FILES)
        seconds = project.run(*argv, expect=expect)
        assert (project.path / "work.txt").read_text().count("step") == ITERATIONS
        return seconds

    ours, theirs, recorded = medians(
        [
            lambda: timed(*RUN, "--max-iterations", str(ITERATIONS), expect=MAX_ITERATIONS),
            lambda: timed(ralph, "run", ".", "-n", str(ITERATIONS), expect=0),
            lambda: timed(ralph, "run", "recorded", "-n", str(ITERATIONS), expect=0),
        ]
    )
    yield Figure("treadle", ours, "s")
    yield Figure("ralphify", theirs, "s")
    yield Figure("ratio", ours / theirs, "times", at_most=2)
    yield Figure("ralphify, with git add -A and git write-tree", recorded, "s")
    yield Figure("ratio to that", ours / recorded, "times")
    yield Figure("peak memory, host and keepers together", peak(Project(scratch, FILES)), "MB", 70)


def peak(project: Project) -> float:
    """The largest footprint that was sampled."""
    process = project.start(*RUN, "--max-iterations", str(ITERATIONS))
    host, most = psutil.Process(process.pid), 0.0
    while process.poll() is None:
        with suppress(psutil.Error):
            most = max(most, footprint(host))
        time.sleep(0.01)
    return most
