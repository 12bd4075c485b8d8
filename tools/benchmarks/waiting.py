"""A daemon with 1,000 tracks, each of which has had a turn and claimed WAIT."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from tools.benchmarks.daemon import Daemon, until
from tools.benchmarks.harness import TREADLE, Figure, Project, footprint, medians
from treadle.app.commands.tracks import ListTracksRequest
from treadle.ui.ipc import protocol as p

TRACKS = 1_000
AGENT = 'cat >/dev/null; echo "<promise>WAIT</promise>"'
IDLE_SECONDS = 30  # Three rounds of the daemon's slowest timer.
SAMPLE = 20  # Admissions, at each end.


def measure(scratch: Path) -> Iterator[Figure]:
    project = Project(scratch, {})
    with Daemon.running(project) as daemon:
        admissions = [
            daemon.run(name, project.copy(name), agent_command=AGENT, wait_timeout="6h")
            for name in (f"track-{number}" for number in range(TRACKS))
        ]
        until(lambda: not daemon.ask(p.Ping()).running, pause=0.5)
        statuses = daemon.ask(ListTracksRequest(0, TRACKS)).tracks
        assert sum(status.wake_at is not None for status in statuses) == TRACKS

        before = cpu_seconds(daemon)
        time.sleep(IDLE_SECONDS)
        share = 100 * (cpu_seconds(daemon) - before) / IDLE_SECONDS
        yield Figure("processor", share, "% of a core", at_most=0.5)
        yield Figure("memory", footprint(daemon.process), "MB", at_most=150)
        yield Figure("admitting one of the first tracks", 1000 * median(admissions[:SAMPLE]), "ms")
        yield Figure("admitting one of the last", 1000 * median(admissions[-SAMPLE:]), "ms")
        commands = ("status", "inbox")
        times = medians([partial(project.run, TREADLE, command) for command in commands])
        for command, seconds in zip(commands, times, strict=True):
            yield Figure(f"treadle {command}", 1000 * seconds, "ms")


def cpu_seconds(daemon: Daemon) -> float:
    times = (process.cpu_times() for process in daemon.family())
    return sum(one.user + one.system for one in times)
