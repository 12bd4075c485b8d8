"""A job's spool folder: all that a keeper and its hosts share.

    bell            the wake-up pipe, held by the keeper for as long as it lives
    facts           one JSON array a line, appended to by the keeper and by hosts
    stdout, stderr  what the program prints, with later parts beside them (see `output`)
    stdin           its input, if that was known at launch
    message-*       input that waits to be sent
    descendants     with no subreaper, the processes that the keeper knows of
    mark-*          with no subreaper, a file that the program inherits open

Appends are atomic and ordered, so the facts need no lock, and a torn one does not parse.
"""

import errno
import fcntl
import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

WAKEUP_PIPE, FACTS, STDIN, STDOUT, STDERR = "bell", "facts", "stdin", "stdout", "stderr"
DESCENDANTS = "descendants"

START = "start"  # The allowance that a job is launched with.
MARK = "TREADLE_JOB"  # Lists the tokens of the jobs that a process belongs to.
KEEPER_MARK = "treadle.process.forkserver"
"""The last word of a keeper's command line. Keepers outlive an upgrade, so it never changes."""
END = bytes([signal.SIGTERM])  # The note that ends a job. A TERM to the keeper sends the same.

# Linux's monotonic clock stops while the machine sleeps, and another machine's does not.
LEASE_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)

Cause = Literal["exited", "deadline", "ended", "lapsed"]


class Exit(NamedTuple):
    status: int  # Negative for a signal.
    seconds: float
    cause: Cause
    lingering: bool  # Background children were left running.


class Moment(NamedTuple):
    awake: float  # The monotonic clock: the same in every process, and still during suspension.
    wall: float


class JobFacts:
    """What the lines of a `facts` file add up to."""

    def __init__(self, lines: bytes) -> None:
        self.token: str | None = None
        self.keeper: int | None = None
        self.refused = False  # The program was never started.
        self.allowed: dict[str, Moment] = {}
        self.deadline = 0.0
        self.messages: dict[str, str] = {}  # Name to file, in the order sent.
        self.sent: set[str] = set()
        self.exit: Exit | None = None
        self.cleared = False  # No process is left.
        for line in lines.split(b"\n")[1:]:
            try:
                fact = json.loads(line.decode())
            except ValueError:
                continue
            self._add(fact)

    def _add(self, fact: Any) -> None:
        match fact:
            case ["taken", token, keeper]:
                self.token, self.keeper = token, keeper
            case ["refused"]:
                self.refused = True
            case ["allowed", name, seconds, awake, wall]:
                self.deadline = self.allowed.setdefault(name, Moment(awake, wall)).awake + seconds
            case ["message", name, file]:
                self.messages.setdefault(name, file)
            case ["sent", name]:
                self.sent.add(name)
            case ["exit", status, seconds, cause, lingering]:
                self.exit = Exit(status, seconds, cause, lingering)
                self.cleared = not lingering
            case ["cleared"]:
                self.cleared = True


def encode(*facts: list[object]) -> bytes:
    # The newline comes first, so that a torn fact cannot spoil the next.
    return "".join(f"\n{json.dumps(fact)}" for fact in facts).encode()


def allowed(name: str, seconds: float) -> list[object]:
    return ["allowed", name, seconds, time.monotonic(), time.time()]


def new_token() -> str:
    return os.urandom(16).hex()


def create(path: Path) -> int:
    """Open a new spool file for reading and appending."""
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)


def append(fd: int, data: bytes) -> None:
    if os.write(fd, data) < len(data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def stage(folder: Path) -> Path:
    """Make a private folder in which to prepare a bid for the job."""
    staging = folder.with_name(f".{new_token()}")
    staging.mkdir(0o700, parents=True)
    return staging


def take(staging: Path, folder: Path) -> bool:
    """Make `staging` the job's folder. Of all who try, one succeeds."""
    try:
        staging.rename(folder)
    except OSError as error:
        discard(staging)
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def flush(fd: int) -> None:
    """Have it on the disk itself. macOS's fsync leaves it in the drive's cache."""
    if sys.platform == "darwin":
        with suppress(OSError):  # Not every file system can.
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def sync(folder: Path) -> None:
    """Make it survive a power cut that the job was taken."""
    parent = os.open(folder.parent, os.O_RDONLY)
    try:
        flush(parent)
    finally:
        os.close(parent)


def discard(staging: Path) -> None:
    for file in staging.iterdir():
        file.unlink()
    staging.rmdir()
