"""50 stand-in agents under one daemon. None may finish until all are running."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from tools.benchmarks.daemon import Daemon, until
from tools.benchmarks.harness import Figure, Project, footprint
from treadle.app.commands.tracks import ListTracksRequest
from treadle.ui.ipc import protocol as p

AGENTS = 50
AGENT = 'cat >/dev/null; exec <../gate; touch began; read line; echo "<promise>COMPLETE</promise>"'


def measure(scratch: Path) -> Iterator[Figure]:
    project = Project(scratch, {})
    folders = [project.copy(f"track-{number}") for number in range(AGENTS)]
    os.mkfifo(gate := project.path.with_name("gate"))
    with Daemon.running(project, f"--max-running={AGENTS}") as daemon:
        began = time.perf_counter()
        with gate.open("r+b", buffering=0):  # Closing it gives every agent an end of file.
            for folder in folders:
                daemon.run(folder.name, folder, agent_command=AGENT, checks=["test -e began"])
            until(lambda: all((folder / "began").exists() for folder in folders), pause=0.05)
            yield Figure("until all were running", time.perf_counter() - began, "s")
            yield Figure("memory, with keepers and agents", footprint(daemon.process), "MB")
        began = time.perf_counter()
        until(lambda: not daemon.ask(p.Ping()).tracks, pause=0.05)
        yield Figure("from their release until all had ended", time.perf_counter() - began, "s")
        verified = sum(status.verified for status in daemon.ask(ListTracksRequest()).tracks)
        yield Figure("ran at once, and were verified", verified, "tracks", at_least=AGENTS)
