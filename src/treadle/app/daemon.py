"""Starting and stopping the daemon, and making sure that a track with work to do has a host.

A state folder has one daemon: the process that holds its lock.
"""

import fcntl
import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase

import msgspec

from treadle import __version__
from treadle.adapters.home import LOG, Home
from treadle.app.tracks import Tracks
from treadle.engine.jobs.wakeup import has_listener
from treadle.errors import TreadleError
from treadle.views.status import awaiting_host

START_SECONDS = 30  # Generous: a busy machine, and a migration of the log.
STOP_SECONDS = 10
ADOPTION_SECONDS = 5
POLL_SECONDS = 0.01
MAX_OUTPUT_BYTES = 1 << 20  # Of what earlier daemons wrote. Beyond it, a new one starts afresh.
OPEN_FILES = 1024  # As Linux allows. macOS allows 256, and each client and job takes some.

RIVAL_WON = 75  # The exit code of a daemon that finds another running.
COMMAND = (sys.executable, "-P", "-m", "treadle", "daemon", "run")

# All that the daemon keeps of the shell that starts it: neither its secrets nor its job's mark.
INHERITED = (
    *("HOME", "USER", "LOGNAME", "PATH", "TMPDIR", "TZ", "LANG", "LC_*", "XDG_*_HOME"),
    *("PYTHON*", "LD_LIBRARY_PATH", "SSL_CERT_*", "*_PROXY", "*_proxy"),
    "TREADLE_LEASE",
)


class DaemonRecord(msgspec.Struct):
    """What a daemon writes in its lock. Every release must be able to read every other's."""

    pid: int
    release: str
    max_running: int
    database: str = ""
    """Its log's URL without the password, unless the log is the state folder's own."""


class AlreadyRunning(TreadleError):
    pass


@contextmanager
def daemon_lock(home: Home, max_running: int) -> Iterator[None]:
    with home.daemon_lock.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise AlreadyRunning(
                f"a daemon is running for {home.path} already. See: treadle daemon status"
            ) from None
        file.truncate(0)
        daemon = DaemonRecord(os.getpid(), __version__, max_running, str(home.database or ""))
        file.write(msgspec.json.encode(daemon))
        file.flush()
        yield


def allow_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))


def outdated(daemon: DaemonRecord) -> bool:
    def rank(release: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", release)[:3]]

    return rank(daemon.release) < rank(__version__)


def running_daemon(home: Home) -> DaemonRecord | None:
    """It holds its wake-up pipe from when it is ready until it dies, so its pid is its own."""
    with suppress(OSError, ValueError):
        if has_listener(home.daemon_wakeup):
            return msgspec.json.decode(home.daemon_lock.read_bytes(), type=DaemonRecord)
    return None


def require_same_log(home: Home) -> None:
    if (daemon := running_daemon(home)) and daemon.database != str(home.database or ""):
        raise TreadleError(
            f"the daemon of {home.path} uses the log {daemon.database or home.log}, and this "
            f"command would use {home.location}. Set {LOG} alike, or first: treadle daemon stop"
        )


def daemon_pid(home: Home) -> int | None:
    daemon = running_daemon(home)
    return daemon.pid if daemon else None


def ensure_running(home: Home, flags: Sequence[str] = ()) -> int:
    """Start the daemon unless it runs, and give its pid once it is ready.

    One of another release is replaced, since one of the two might misread the other's events.
    """
    require_same_log(home)
    if (old := running_daemon(home)) and old.release != __version__:
        end(home, old.pid)
        flags = flags or limit_flags(old.max_running)
    deadline = time.monotonic() + START_SECONDS
    child: subprocess.Popen[bytes] | None = None
    while (pid := daemon_pid(home)) is None:
        if (child and child.poll() not in (None, RIVAL_WON)) or time.monotonic() > deadline:
            said = last_line(home.daemon_output.read_text(errors="replace"))
            raise TreadleError(f"the daemon did not start: {said} (see {home.daemon_output})")
        if child is None or child.returncode == RIVAL_WON:  # The rival may be on its way out.
            child = spawn(home, flags)
        time.sleep(POLL_SECONDS)
    require_same_log(home)  # A rival may have won.
    return pid


def last_line(output: str) -> str:
    """The last line, without the frame that Python draws around a group of exceptions."""
    return output.rstrip("+- \n").rpartition("\n")[2].lstrip("| ")


def limit_flags(max_running: int | None) -> list[str]:
    return [f"--max-running={max_running}"] if max_running else []


def own_environment(home: Home) -> dict[str, str]:
    names = (name for name in os.environ if any(fnmatchcase(name, glob) for glob in INHERITED))
    own = {"TREADLE_HOME": str(home.path)} | ({LOG: home.database.secret} if home.database else {})
    return {name: os.environ[name] for name in sorted(names)} | own


def spawn(home: Home, flags: Sequence[str]) -> subprocess.Popen[bytes]:
    output = home.daemon_output
    full = output.exists() and output.stat().st_size > MAX_OUTPUT_BYTES
    with output.open("wb" if full else "ab") as file:
        return subprocess.Popen(
            [*COMMAND, *flags],
            cwd="/",
            env=own_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )


def end(home: Home, pid: int) -> None:
    """End the daemon if it still is this process, by force if need be. Agents work on."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if daemon_pid(home) != pid:
            return
        for send in (process.terminate, process.kill):
            send()
            process.resume()  # A suspended process hears nothing but KILL.
            deadline = time.monotonic() + STOP_SECONDS
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)


def replace_daemon(tracks: Tracks, old_pid: int) -> None:
    """Wait for its tracks to be adopted too, or the command would say that they are not running."""
    hosted = [status.name for status in tracks.all().statuses if status.host_pid == old_pid]
    ensure_running(tracks.home)
    deadline = time.monotonic() + ADOPTION_SECONDS
    for name in hosted:
        while tracks.dead_owner(name) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def ensure_adopted(tracks: Tracks, name: str) -> None:
    """For a command that goes on to show a detached track, which must not seem to have no host."""
    ensure_hosted(tracks, name)
    deadline = time.monotonic() + ADOPTION_SECONDS
    while not ((owner := tracks.owner(name)) and owner.alive) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def ensure_hosted(tracks: Tracks, name: str) -> tuple[str, ...]:
    """Start the daemon for a detached track that has work to do, or else warn if it has no host."""
    track = tracks.get(name)
    if track.ended_for_good and not track.remote.task:
        return ()
    status = tracks.status(track)
    if status.elsewhere:
        from treadle.app.hosting.roster import daemons_on  # It imports trio.

        expected = status.detached and daemons_on(tracks, track.assignment.machine)
        return (awaiting_host(status),) if status.waits_for_host and not expected else ()
    if status.detached:  # Even if it has a host: that may be leaving, or of another release.
        ensure_running(tracks.home)
    elif track.remote.task == "pull_request" and track.conclusion and not status.hosted:
        return (f"{name} is not running. To continue: treadle pr {name}",)
    elif not track.conclusion and not status.hosted:
        return (f"{name} is not running. To continue: treadle resume {name}",)
    return ()
