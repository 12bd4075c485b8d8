"""A scratch repository, and a person who runs Treadle in it.

    project.agent("gate busy; touch fixed; claim COMPLETE")
    host = project.start_run("--check", "test -e fixed")
    project.reached("busy")
    host.kill()
    project.open("busy")
    project.run()
    assert project.status()["verified"] and len(project.prompts()) == 1

Agents and checks are shell scripts. They have `claim TAG`, which ends a reply; `gate NAME`, which
waits for the test to open it; and `$NOTES`, a folder outside the work tree.
"""

import itertools
import json
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil

from tests.support.commands import TREADLE, Command, Terminal
from tests.support.waiting import wait_until
from treadle.adapters.agents.registry import PROGRAMS
from treadle.adapters.home import Home
from treadle.app import daemon
from treadle.app.hosting.awake import INHIBITORS
from treadle.engine.jobs.descendants import UNREADABLE
from treadle.engine.jobs.tree import send

TASK = "Mend it"
NAME = "mend-it"

SCRIPTS = {
    "claim": 'echo "<promise>$1</promise>"',
    "gate": ': >"$NOTES/$1.reached"; until [ -e "$NOTES/$1.open" ]; do sleep 0.02; done',
    "python": f'exec {shlex.quote(sys.executable)} "$@"',
    "treadle": f'exec {shlex.join(TREADLE)} "$@"',
}

# Appending the pid is atomic, so even two agents at once are both on the record.
RECORD_PROMPT = """\
PROMPT="${NOTES:?}/prompt-$$"
cat >"$PROMPT"
echo $$ >>"$NOTES/agents"
"""


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def link_programs(folder):
    """Fill a folder with git and the system's programs, but no real agent or sleep inhibitor."""
    for name, body in SCRIPTS.items():
        write_script(folder / name, body)
    system = [path for place in os.defpath.split(":") for path in Path(place).iterdir()]
    for path in (Path(shutil.which("git")), *system):
        if path.name not in (*PROGRAMS.values(), *(argv[0] for argv in INHIBITORS)):
            with suppress(FileExistsError):
                (folder / path.name).symlink_to(path)
    return folder


class Project:
    def __init__(self, scratch, programs):
        self.root, self.home = scratch / "repository", scratch / "treadle"
        self.notes, self.bin, self.user = scratch / "notes", scratch / "bin", scratch / "user"
        for folder in (self.root, self.notes, self.bin, self.user):
            folder.mkdir()
        self.environment = {
            "PATH": f"{self.bin}:{programs}",
            "HOME": str(self.user),
            **{
                f"XDG_{kind}_HOME": str(self.user / kind.lower())
                for kind in ("CONFIG", "STATE", "CACHE", "DATA")
            },
            "TREADLE_HOME": str(self.home),
            "NOTES": str(self.notes),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(scratch),
            "LANG": "C.UTF-8",
        }
        self._commands, self._numbers = [], itertools.count()
        (self.user / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
        self.git("init", "--quiet", "--template=", "--initial-branch=main")
        self.commit({"README": "A project.\n"})
        self.agent("claim COMPLETE")

    # The repository

    def git(self, *arguments):
        command = ["git", *arguments]
        output = subprocess.check_output(command, cwd=self.root, env=self.environment, text=True)
        return output.rstrip()

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Write files")

    # The agent

    def agent(self, script, name="agent"):
        """Put an agent on PATH. Its prompt is in the file `$PROMPT`."""
        write_script(self.bin / name, RECORD_PROMPT + script)

    def agent_pids(self):
        record = self.notes / "agents"
        return [int(pid) for pid in record.read_text().split()] if record.exists() else []

    def prompts(self):
        """Every prompt that an agent has got, in order."""
        return [(self.notes / f"prompt-{pid}").read_text() for pid in self.agent_pids()]

    def reached(self, gate):
        self.wait_until((self.notes / f"{gate}.reached").exists)

    def open(self, gate):
        (self.notes / f"{gate}.open").touch()

    # Commands

    def start(self, *arguments, folder=".", env=None, terminal=False):
        command = (Terminal if terminal else Command)(
            arguments,
            self.root / folder,
            self.environment | (env or {}),
            self.notes / f"command-{next(self._numbers)}",
        )
        self._commands.append(command)
        return command

    def treadle(self, *arguments, code=0, **options):
        """Run a command to its end, which must be with this exit code."""
        return self.start(*arguments, **options).wait(code)

    def start_run(self, *flags, task=TASK, **options):
        return self.start("run", task, "--agent-command", "agent", *flags, **options)

    def run(self, *flags, code=0, **options):
        return self.start_run(*flags, **options).wait(code)

    def status(self, name=NAME):
        return json.loads(self.treadle("status", name, "--json").out)

    def inbox(self):
        return json.loads(self.treadle("inbox", "--json").out)

    def log(self, name=NAME):
        return [json.loads(line) for line in self.treadle("log", name, "--json").out.splitlines()]

    # The daemon. Like every process of a test, it is ended at teardown, with its jobs.

    def detach(self, *flags, name=NAME, **options):
        return self.run("--detach", "--name", name, *flags, **options)

    def start_daemon(self, *flags, **options):
        """Give its pid once it is ready."""
        self.treadle("daemon", "start", *flags, **options)
        return self.daemon_pid()

    def daemon_pid(self):
        return daemon.daemon_pid(Home(self.home))

    def wait_for_daemon(self):
        self.wait_until(self.daemon_pid)
        return self.daemon_pid()

    def kill_daemon(self):
        """As `kill -9` does. Its agents work on."""
        os.kill(self.wait_for_daemon(), signal.SIGKILL)
        self.wait_until(lambda: not self.daemon_pid())

    def daemon_output(self):
        path = Home(self.home).daemon_output
        return path.read_text(errors="replace") if path.exists() else ""

    # The log, without the cost of a process

    def database(self):
        return closing(sqlite3.connect(self.home / "log.db", timeout=30, isolation_level=None))

    def events(self, kind):
        """The data of every event of one type, in any stream."""
        query = "SELECT data FROM events WHERE type = ? ORDER BY position"
        if (self.home / "log.db").exists():
            with self.database() as database, suppress(sqlite3.OperationalError):  # No table yet.
                return [json.loads(data) for (data,) in database.execute(query, (kind,))]
        return []

    def recorded(self, kind, count=1):
        self.wait_until(lambda: len(self.events(kind)) >= count)

    def wait_until(self, condition):
        return wait_until(
            condition, lambda: "\n".join([*map(repr, self._commands), self.daemon_output()])
        )

    # Processes

    def freeze(self, host):
        """Suspend a host, as Ctrl-Z does, but never in the middle of a commit."""
        with self.database() as database:
            database.execute("BEGIN IMMEDIATE")
            host.signal(signal.SIGSTOP)
            wait_until(lambda: psutil.Process(host.pid).status() == psutil.STATUS_STOPPED)

    def processes(self):
        """All that live and were caused by this test: only they have its notes or its homes."""
        found, scratch = [], f"{self.notes.parent}/"
        for pid in psutil.pids():
            with suppress(*UNREADABLE):
                process = psutil.Process(pid)
                marks = map(process.environ().get, ("NOTES", "TREADLE_HOME"))
                if pid != os.getpid() and any(mark and mark.startswith(scratch) for mark in marks):
                    found.append(process)
        return found

    def end_processes(self):
        for command in self._commands:
            command.kill()
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.Error):  # macOS hides the environment of its shells.
                    for one in (process, *process.children(recursive=True)):
                        send(one, signal.SIGKILL)
