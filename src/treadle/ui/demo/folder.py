"""A temporary folder in which the real `treadle` runs, apart from everything of the user's."""

import json
import os
import shlex
import signal
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git.git import Git
from treadle.engine.jobs.spool import MARK, new_token
from treadle.engine.jobs.tree import GRACE_SECONDS, ProcessTree
from treadle.ui.demo import agent

AGENT = "scripted-agent"
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class PromptRecord(NamedTuple):
    """The agent's own note of a prompt."""

    item: str
    turn: int
    pid: int


class DemoFolder:
    def __init__(self, folder: Path, token: str) -> None:
        self.folder = folder
        self.project = folder / "shop"
        self.state = folder / "state"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GIT_", "XDG_", "GH_", "GITHUB_", "TREADLE_APP_", "PYTHONSAFE"))
            and not name.lower().endswith("_proxy")
        }
        self.environment = inherited | {
            "HOME": str(folder),  # So that the user's treadle.toml and .gitconfig are not found.
            "PYTHONUSERBASE": site.getuserbase(),  # Treadle may be installed under the real HOME.
            "GIT_CONFIG_NOSYSTEM": "1",
            "PATH": f"{folder / 'bin'}:{os.environ.get('PATH', os.defpath)}",
            "TREADLE_HOME": str(self.state),
            MARK: f"{os.environ.get(MARK, '')} {token}",
        }

    @property
    def git(self) -> Git:
        return Git(self.project, self.environment)

    def populate(self, files: Mapping[str, str]) -> None:
        programs = {
            # Cached bytecode could hide an edit made within the same second.
            "python": ["-B"],
            "treadle": ["-P", "-m", "treadle"],
            AGENT: ["-P", "-m", agent.__name__, str(self.folder)],
        }
        (self.folder / "bin").mkdir()
        for name, arguments in programs.items():
            program = self.folder / "bin" / name
            program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, *arguments])} "$@"\n')
            program.chmod(0o700)

        self.project.mkdir()
        for name, text in files.items():
            (self.project / name).write_text(text)
        self.git.run("init")
        self.git.run("add", ".")
        identity = ("user.name=Treadle", "user.email=treadle@localhost")
        self.git.run("commit", "--message=Open the shop", settings=identity)

    def start(self, command: str, quiet: bool = False) -> subprocess.Popen[bytes]:
        """Run a command on our terminal, but out of the reach of Ctrl-C, which we handle."""
        return subprocess.Popen(
            shlex.split(command),
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if quiet else None,
            stderr=subprocess.DEVNULL if quiet else None,
            start_new_session=True,
        )

    def prompt_records(self) -> list[PromptRecord]:
        journal = self.folder / agent.JOURNAL
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return [PromptRecord(*json.loads(line)) for line in lines]

    def release_agent(self) -> None:
        (self.folder / agent.GATE).touch()


@contextmanager
def open_demo_folder(files: Mapping[str, str]) -> Iterator[DemoFolder]:
    """However it is left, the folder goes, with every process that was started in it."""
    token = new_token()
    for number in INTERRUPTS:
        signal.signal(number, interrupt_once)
    with tempfile.TemporaryDirectory(prefix="treadle-demo-") as folder:
        try:
            stage = DemoFolder(Path(folder).resolve(), token)
            stage.populate(files)
            yield stage
        finally:
            ignore_interrupts()
            tree = ProcessTree(token, keeper=None)
            tree.end(GRACE_SECONDS, tree.living)


def interrupt_once(*_: object) -> None:
    ignore_interrupts()
    raise KeyboardInterrupt


def ignore_interrupts() -> None:
    for number in INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)
