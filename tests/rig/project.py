"""A repository with a bug in it, and the `treadle` command at work on it inside the rig."""

import json
import shlex
import signal
import subprocess
from contextlib import suppress

import psutil

from tests.support.commands import TREADLE, Terminal
from tests.support.waiting import PATIENCE_SECONDS, wait_until
from treadle.actors.agent import Agent
from treadle.adapters.agents.registry import dialect_for

TASK = "Make the answer right"
CHECK = "grep -qx 42 answer || { echo the answer is wrong; exit 1; }"
FIX = "echo 42 > answer"


class Project:
    """Its one track is named `fix`."""

    def __init__(self, rig, agent, folder):
        self.rig, self.agent = rig, agent
        self.folder = folder / "project"
        self._held, self._released = folder / "held", folder / "released"
        rig.env["TREADLE_HOME"] = str(folder / "state")
        self.folder.mkdir()
        (self.folder / "answer").write_text("41\n")
        rig.run("sh", "-c", "git init && git add . && git commit -m Begin", cwd=self.folder)

    def can(self, ability):
        return ability in dialect_for(Agent(self.agent)).abilities

    def run(self, *options, task=TASK):
        """The words of a `treadle run`, to start or to type."""
        return ("run", task, "--name=fix", f"--agent={self.agent}", f"--check={CHECK}", *options)

    def start(self, *words):
        return self.rig.start(*TREADLE, *words, cwd=self.folder, stdin=subprocess.DEVNULL)

    def on_terminal(self, *words):
        record, treadle = self.folder.with_name("terminal"), self.rig.inside(*TREADLE)
        return Terminal(words, self.folder, self.rig.env, record, columns=120, treadle=treadle)

    def type(self, *words, exits=0):
        done = self.rig.run(*TREADLE, *words, cwd=self.folder, timeout=PATIENCE_SECONDS)
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout

    def status(self):
        return json.loads(self.type("status", "fix", "--json"))

    def hold(self):
        """A shell command that runs until `release`, to keep the agent in the middle of a turn."""
        held, released = shlex.quote(str(self._held)), shlex.quote(str(self._released))
        return f"echo $$ >> {held}; until [ -e {released} ]; do sleep 0.05; done"

    def holds(self):
        """The pid of each shell that has run `hold`."""
        return [*map(int, self._held.read_text().split())] if self._held.exists() else []

    def release(self):
        self._released.touch()

    def keepers(self, host):
        fork_servers = psutil.Process(host.pid).children()
        return [keeper for server in fork_servers for keeper in server.children()]

    def agent_processes(self, host):
        return [child for keeper in self.keepers(host) for child in keeper.children(recursive=True)]

    def kill(self, host, *, agent=False, keeper=False):
        """SIGKILL a host and, at the same instant as far as they can tell, what it started."""
        victims = self.keepers(host) if keeper else []
        victims += self.agent_processes(host) if agent else []
        host.kill()
        host.wait()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    victim.send_signal(number)

    def assert_nothing_runs(self):
        """A fork server's spare keeper takes a moment to notice that its host has gone."""
        wait_until(lambda: not self.rig.processes())
