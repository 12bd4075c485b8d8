"""The `rig` fixture: real agents and a scripted model, cut off from the network and from the user.

Commands run in a network namespace that has only loopback, with the rig's own environment, a
scratch HOME and dummy keys. Import `rig` in a conftest.py, and mark the tests that use it `heavy`.

    rig.play({"shell": "touch made"}, {"say": "Done."})
    rig.run("claude", "--print", "--allowedTools=Bash", input="Make a file", cwd=project)
    assert rig.deliveries("Make a file") == 1
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.rig.home import furnish
from tests.rig.script import Script

ROOT = Path(__file__).parents[2]
AGENTS = ROOT / ".cache/agents/node_modules/.bin"
NODE = ROOT / ".cache/node/bin"  # There only if the system's is too old.
INSTALLED = ("claude", "codex", "pi", "opencode", "copilot", "gemini")
# The same, as parameters. CI has no time for every test on the three that are slow to start.
EACH_AGENT = [
    pytest.param(name, marks=pytest.mark.long if name in ("opencode", "copilot", "gemini") else ())
    for name in INSTALLED
]

# Anyone but root needs a user namespace to own the network namespace.
UNSHARE = ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
NSENTER = ["nsenter", "--net", *(["--user", "--preserve-credentials"] if os.geteuid() else [])]


class Rig:
    """`env` is the whole environment of every command. A test may change it."""

    def __init__(self, folder, url, server_pid):
        self.url = url
        self.home = folder / "home"
        self.env = {
            "PATH": f"{AGENTS}:{folder / 'bin'}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "TMPDIR": str(folder / "tmp"),
            **furnish(self.home, url),
        }
        self._script = Script(folder)
        self._server_pid = server_pid

    def play(self, *steps):
        """Add steps to the model's script. script.py lists what a step may hold."""
        for step in steps:
            self._script.add(step)

    def prefer(self, model):
        """Make this the model that agents use when they are told of none."""
        furnish(self.home, self.url, model)

    def inside(self, *argv):
        """The command that becomes `argv` inside the namespace, keeping its pid. Give it `env`."""
        return [*NSENTER, f"--target={self._server_pid}", "--", *map(str, argv)]

    def start(self, *argv, **options):
        return subprocess.Popen(self.inside(*argv), env=self.env, **options)

    def run(self, *argv, **options):
        options = {"capture_output": True, "text": True, "input": "", **options}
        return subprocess.run(self.inside(*argv), env=self.env, **options)

    def requests(self):
        """What agents have asked of the model, oldest first, as `requests.describe` gives it."""
        return [request for request in self._script.requests() if request["kind"] == "agent"]

    def deliveries(self, text):
        """How many requests brought this text as a new prompt. A retry counts again."""
        return sum(text in "\n".join(request["new_user_messages"]) for request in self.requests())

    def processes(self):
        """The pids of all that was started in the rig and still runs, however it detached."""
        ours = namespace(self._server_pid)
        assert ours not in (None, namespace(os.getpid())), "the rig's server is gone"
        return [pid for pid in psutil.pids() if pid != self._server_pid and namespace(pid) == ours]


def find(program):
    return shutil.which(program, path=f"{NODE}:{os.environ['PATH']}")


def namespace(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()


@pytest.fixture
def rig(tmp_path_factory):
    # Without our own copy of an agent, PATH could lead to the one that the user works with.
    needed = ["unshare", "nsenter", "node", *(str(AGENTS / name) for name in INSTALLED)]
    if missing := [program for program in needed if not find(program)]:
        pytest.fail(f"not found: {', '.join(missing)}. Run `tools/test --all`, on Linux.")

    folder = tmp_path_factory.mktemp("rig")
    (folder / "tmp").mkdir()
    (folder / "bin").mkdir()
    for program in ("git", "node", "nsenter"):
        (folder / "bin" / program).symlink_to(find(program))

    serve = [*UNSHARE, sys.executable, "-m", "tests.rig.server", folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(serve, cwd=ROOT, text=True, **pipes) as server:
        url = server.stdout.readline().strip()
        if not url:
            pytest.fail("the scripted model did not start in a network namespace: see stderr")
        rig = Rig(folder, url, server.pid)
        yield rig
        while pids := rig.processes():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
