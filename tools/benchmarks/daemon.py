"""A real daemon for a project's state folder, spoken to over its socket."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psutil

from tools.benchmarks.harness import TREADLE, Project
from treadle.adapters.home import Home
from treadle.app import daemon as lifecycle
from treadle.app.commands.command import CommandRequest
from treadle.app.commands.starts import RunRequest
from treadle.app.commands.tracks import GetTrackRequest
from treadle.ui.ipc import client
from treadle.ui.ipc import protocol as p
from treadle.ui.ipc.messages import REPLIES
from treadle.views.status import Status

PATIENCE_SECONDS = 600  # Only a benchmark that has gone wrong waits so long.

Found = TypeVar("Found")


def until(look: Callable[[], Found | None], pause: float = 0.002) -> Found:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {look}")
        time.sleep(pause)
    return found


class Daemon:
    def __init__(self, project: Project, pid: int) -> None:
        self.project = project
        self.process = psutil.Process(pid)

    @classmethod
    @contextmanager
    def running(cls, project: Project, *flags: str) -> Iterator["Daemon"]:
        """Entered once it has answered a request."""
        child = project.start(TREADLE, "daemon", "run", *flags)
        try:
            until(lambda: lifecycle.daemon_pid(Home(project.home)) or child.poll() is not None)
            daemon = cls(project, child.pid)
            daemon.ask(p.Ping())
            yield daemon
        finally:
            child.terminate()
            child.wait()

    def ask(self, body: p.Ping | CommandRequest) -> Any:
        answer = client.ask(Home(self.project.home), body, REPLIES)
        if isinstance(answer, p.RefusedReply):
            raise SystemExit(f"the daemon refused {type(body).__name__}: {answer.message}")
        return answer

    def run(self, name: str, folder: Path, **settings: object) -> float:
        """Hand it a track. Gives the seconds that it took to answer."""
        began = time.perf_counter()
        self.ask(
            RunRequest(str(folder), {"PATH": os.environ["PATH"]}, "Take one step.", name, settings)
        )
        return time.perf_counter() - began

    def status(self, name: str) -> Status:
        return self.ask(GetTrackRequest(name)).tracks[0]

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]
