"""What ten times the tracks, the events and the output cost. Each time includes Python's start."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tools.benchmarks.daemon import Daemon, until
from tools.benchmarks.harness import TREADLE, Figure, Project, medians
from tools.benchmarks.logs import AGENT, LONG, MAX_ITERATIONS, fill, lengthen
from treadle.app.commands.tracks import ListTracksRequest
from treadle.ui.ipc import protocol as p

FACTOR = 10
ROUNDS = 3  # Enough to tell linear growth from quadratic, within a minute.
RUN = (TREADLE, "run", "Take one step.")
COMPLETE = 'cat >/dev/null; echo "<promise>COMPLETE</promise>"'
NOISE = 'yes "tests/test_totals.py::test_a_total_is_shown PASSED" | head -c {}000000; echo'

Timing = Callable[[], float]


def measure(scratch: Path) -> Iterator[Figure]:
    for label, (prepare, few) in CASES.items():
        small, large = medians([prepare(scratch, size) for size in (few, FACTOR * few)], ROUNDS)
        yield Figure(label.format(few), small, "s")
        yield Figure(label.format(FACTOR * few), large, "s")
        yield Figure("  ratio", large / small, "times", at_most=FACTOR)


def hosting(scratch: Path, tracks: int) -> Timing:
    def timing() -> float:
        project = Project(scratch, {})
        folders = [project.copy(f"track-{number}") for number in range(tracks)]
        began = time.perf_counter()
        with Daemon.running(project) as daemon:
            for folder in folders:
                daemon.run(folder.name, folder, agent_command=COMPLETE, checks=["true"])
            until(lambda: not daemon.ask(p.Ping()).tracks, pause=0.05)
            seconds = time.perf_counter() - began
            assert (
                sum(status.verified for status in daemon.ask(ListTracksRequest()).tracks) == tracks
            )
        return seconds

    return timing


def listing(scratch: Path, tracks: int) -> Timing:
    fill(project := Project(scratch, {}), iterations=3, tracks=tracks)
    return partial(unsaved, project, "status")


def looping(scratch: Path, iterations: int) -> Timing:
    flags = ("--agent-command", AGENT, "--max-iterations", str(iterations))
    return lambda: Project(scratch, {}).run(*RUN, *flags, expect=MAX_ITERATIONS)


def replaying(scratch: Path, events: int) -> Timing:
    lengthen(project := Project(scratch, {}), events)
    return partial(unsaved, project, "replay", LONG, "--verify")


def hearing(scratch: Path, megabytes: int) -> Timing:
    agent = f"{NOISE.format(megabytes)}; {COMPLETE}"
    return lambda: Project(scratch, {}).run(*RUN, "--agent-command", agent, "--check", "true")


def checking(scratch: Path, megabytes: int) -> Timing:
    flags = ("--agent-command", AGENT, "--max-iterations", "1", "--max-turns", "1")
    check = f"{NOISE.format(megabytes)}; false"
    return lambda: Project(scratch, {}).run(*RUN, *flags, "--check", check, expect=MAX_ITERATIONS)


def unsaved(project: Project, *words: str) -> float:
    project.forget_saved_states()
    return project.run(TREADLE, *words)


CASES = {
    "a daemon runs {:,} tracks to their end": (hosting, 4),
    "status folds {:,} ended tracks": (listing, 100),
    "a track runs {:,} iterations": (looping, 15),
    "replay --verify reads {:,} events": (replaying, 5_000),
    "an agent prints {:,} MB": (hearing, 2),
    "a failing check prints {:,} MB": (checking, 2),
}
