"""Starting `treadle` by a fork from a Python that has imported it, which spares the imports.

Each command is still a process of its own, with its own session, folder, environment and streams.
One on a terminal, one that an agent or Treadle itself starts, and one whose environment would
change how Python starts are all run afresh.
"""

import atexit
import gc
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

LANGUAGE = "C.UTF-8"
SOURCE = Path(__file__).parents[2] / "src"
# These load nng, which does not survive a fork, or large libraries that few commands need.
LEFT_COLD = ("ui.ipc", "ui.mcp", "ui.web", "postgres", "cluster", "hooks", "__main__", "forkserver")

_sending = threading.Lock()


def suits(environment):
    changes_python = any(name.startswith(("PYTHON", "LC_")) for name in environment)
    return sys.platform == "linux" and environment.get("LANG") == LANGUAGE and not changes_python


class WarmProcess:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, folder, environment, stdout, stderr):
        order = [*map(os.fsdecode, arguments)], str(folder), dict(environment)
        self._channel, theirs = socket.socketpair()
        with theirs, _sending:
            socket.send_fds(_server(), [b"\0"], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        self._channel.sendall(marshal.dumps(order))
        self._channel.shutdown(socket.SHUT_WR)
        self.pid, self.returncode = self._receive(), None

    def _receive(self):
        data = self._channel.recv(4, socket.MSG_WAITALL)
        assert data, "the command's parent has died"
        return int.from_bytes(data, signed=True)

    def poll(self):
        if self.returncode is None and select.select([self._channel], [], [], 0)[0]:
            self.wait()
        return self.returncode

    def wait(self):
        if self.returncode is None:
            with self._channel:
                self.returncode = self._receive()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


@cache
def _server():
    """It ends when this socket closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        argv = sys.executable, "-P", __file__
        process = subprocess.Popen(argv, stdin=theirs, env={"LANG": LANGUAGE}, cwd="/")
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _import_treadle():
    for path in sorted(SOURCE.glob("treadle/**/*.py")):
        name = ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
        if not any(part in name for part in LEFT_COLD):
            import_module(name)
    assert "pynng" not in sys.modules
    import_module("sqlite_utils")
    assert import_module("treadle.actors.track.actor").TRACK.decoder
    import_module("treadle.app.tracks").actors_code()
    gc.freeze()


def _serve():
    """Returns only in a new process that is ready to be the command."""
    requests = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while streams := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return _start(socket.socket(fileno=streams[0]), *streams[1:])
        for fd in streams:
            os.close(fd)
    os._exit(0)


def _start(channel, stdout, stderr):
    with channel.makefile("rb") as file:
        arguments, folder, environment = marshal.loads(file.read())
    if pid := os.fork():  # The parent stays to tell how it ended.
        with suppress(BrokenPipeError):
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            channel.send(status.to_bytes(4, signed=True))
        os._exit(0)
    os.setsid()
    channel.send(os.getpid().to_bytes(4))
    channel.close()
    for target, fd in enumerate([os.open(os.devnull, os.O_RDWR), stdout, stderr]):
        os.dup2(fd, target)
        os.close(fd)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout = os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.argv[1:] = arguments


def _run_command():
    """To tear the interpreter down would copy all the memory that the fork shares."""
    try:
        import_module("treadle.ui.cli.main").main()
    except SystemExit as ended:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(ended.code or 0)


if __name__ == "__main__":
    _import_treadle()
    _serve()
    _run_command()
