"""Whether a host is alive, and how other processes on its machine wake it.

Each host locks a file of its own for as long as it runs. The kernel releases the lock when the
host dies, and not when it sleeps. An observer tries only a shared lock, which disturbs no one.
Another machine cannot see that lock, and goes by the host's lease.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from treadle.engine.jobs.spool import LEASE_CLOCK
from treadle.engine.owner import HostId, Machine


class Liveness(Protocol):
    """Neither answer is in the log. A host may be neither alive nor lost, but never both."""

    def alive(self, host: HostId) -> bool:
        """Whether it is there, as far as can be told. This is what people are shown."""

    def lost(self, host: HostId) -> bool:
        """Whether another host may take its place. A frozen one can come back, and is fenced."""


class Lease:
    """A host's own knowledge of its lease, which needs no database to consult."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._until = 0.0

    def renewed(self, asked: float) -> None:
        """Counted from before the request, since the database stamped it some time after."""
        self._until = asked + self.seconds

    def remaining(self) -> float:
        """Seconds for which no other machine can take this host for lost. 0 once it has lapsed."""
        return max(0.0, self._until - now())


def now() -> float:
    """On a clock that all of a machine's processes share, and that runs on through sleep."""
    return time.clock_gettime(LEASE_CLOCK)


class Presence:
    def __init__(self, folder: Path, host: HostId) -> None:
        self.host = host
        self.wakeup = folder / f"{host.id}.bell"
        self._lock = folder / f"{host.id}.lock"

    @classmethod
    @contextmanager
    def announce(cls, folder: Path, machine: Machine | None = None) -> Iterator["Presence"]:
        pid = os.getpid()
        presence = cls(folder, HostId(f"{pid}-{os.urandom(4).hex()}", pid, machine))
        folder.mkdir(exist_ok=True)
        with locked(presence._lock):
            try:
                yield presence
            finally:
                presence.erase()

    def alive(self) -> bool:
        try:
            with self._lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def show(self, card: str) -> None:
        self._lock.write_text(card)

    def erase(self) -> None:
        """Only for tidiness: files that nobody holds show no life."""
        for path in (self.wakeup, self._lock):
            with suppress(OSError):
                path.unlink()


class Locks:
    """The liveness of this machine's hosts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def alive(self, host: HostId) -> bool:
        return Presence(self._folder, host).alive()

    def lost(self, host: HostId) -> bool:
        return not self.alive(host)

    def cards(self) -> Iterator[str]:
        """What each host has shown, whether or not it still lives."""
        for lock in self._folder.glob("*.lock"):
            with suppress(FileNotFoundError):
                yield lock.read_text()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
