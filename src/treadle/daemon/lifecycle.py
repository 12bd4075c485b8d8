"""Starting and stopping the one daemon of a state folder. Its lock is what makes it the one."""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from treadle.errors import TreadleError
from treadle.process.bell import has_listener
from treadle.service.home import Home

START_SECONDS = 30  # Generous: a busy machine, and a migration of the log.
STOP_SECONDS = 10
POLL_SECONDS = 0.01
MAX_OUTPUT_BYTES = 1 << 20  # Of what earlier daemons wrote. Beyond it, a new one starts afresh.

RIVAL_WON = 75  # The exit code of a daemon that finds another running.
COMMAND = (sys.executable, "-P", "-m", "treadle", "daemon", "run")


class AlreadyRunning(TreadleError):
    pass


@contextmanager
def sole_daemon(home: Home) -> Iterator[None]:
    with home.daemon_lock.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning(
                f"a daemon is running for {home.path} already. See: treadle daemon status"
            ) from None
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield


def daemon_pid(home: Home) -> int | None:
    """It holds its bell from when it is ready until it dies, so meanwhile its pid is its own."""
    with suppress(OSError, ValueError):
        if has_listener(home.daemon_bell):
            return int(home.daemon_lock.read_text())
    return None


def ensure_running(home: Home, flags: Sequence[str] = ()) -> int:
    """Start the daemon unless it runs, and give its pid once it is ready."""
    deadline = time.monotonic() + START_SECONDS
    child: subprocess.Popen[bytes] | None = None
    while (pid := daemon_pid(home)) is None:
        if (child and child.poll() not in (None, RIVAL_WON)) or time.monotonic() > deadline:
            said = home.daemon_output.read_text(errors="replace").strip().rpartition("\n")[2]
            raise TreadleError(f"the daemon did not start: {said} (see {home.daemon_output})")
        if child is None or child.returncode == RIVAL_WON:  # The rival may be on its way out.
            child = spawn(home, flags)
        time.sleep(POLL_SECONDS)
    return pid


def spawn(home: Home, flags: Sequence[str]) -> subprocess.Popen[bytes]:
    output = home.daemon_output
    full = output.exists() and output.stat().st_size > MAX_OUTPUT_BYTES
    with output.open("wb" if full else "ab") as file:
        return subprocess.Popen(
            [*COMMAND, *flags],
            cwd="/",
            env=os.environ | {"TREADLE_HOME": str(home.path)},
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )


def stop(home: Home) -> int | None:
    """End the daemon, by force if it does not answer, and give its pid. Agents work on."""
    import psutil

    pid = daemon_pid(home)
    if pid is None:
        return None
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for end in (process.terminate, process.kill):
            deadline = time.monotonic() + STOP_SECONDS
            if daemon_pid(home) == pid:
                end()
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
    return pid
