"""From sending the daemon an approval until the agent that asked has read it."""

import shlex
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from tools.benchmarks import asker
from tools.benchmarks.daemon import Daemon, until
from tools.benchmarks.harness import Figure, Project
from treadle.actors.inbox import Action
from treadle.app.commands.inbox import SettleRequest

APPROVALS = 31
THINKING_SECONDS = 0.3  # As with a person, the host has gone quiet by the time of the answer.


def measure(scratch: Path) -> Iterator[Figure]:
    project, notes = Project(scratch, {}), scratch / "heard"
    agent = shlex.join([sys.executable, asker.__file__, str(notes), str(APPROVALS)])
    sent = []
    with Daemon.running(project) as daemon:
        daemon.run("asker", project.path, agent=f"acp:{agent}", permissions="ask")
        for _ in range(APPROVALS):
            [item] = until(lambda: daemon.status("asker").inbox, pause=THINKING_SECONDS)
            time.sleep(THINKING_SECONDS)
            sent.append(time.time())
            daemon.ask(SettleRequest(item.id, Action.APPROVE))
            time.sleep(THINKING_SECONDS)  # Asking for the next item would compete with this one.
        until(lambda: daemon.status("asker").outcome, pause=THINKING_SECONDS)
    heard = map(float, notes.read_text().split())
    delays = [1000 * (end - start) for start, end in zip(sent, heard, strict=True)]
    yield Figure("median", median(delays), "ms", at_most=100)
    yield Figure("slowest", max(delays), "ms")
