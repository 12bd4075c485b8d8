"""Knowing a job's processes where there is no subreaper, as on macOS.

An orphan there goes to launchd, and the environment of Apple's own programs cannot be read. So the
keeper notes each process while it still has its parent or its session. The program also inherits
an open file, which tells of a process that left both before it was seen.
"""

import json
import os
import select
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from treadle.engine.jobs import spool
from treadle.files import replacing

UNREADABLE = (psutil.Error, OSError, SystemError)
"""On macOS, psutil 7.2.2 raises SystemError for some command lines and environments."""

MARK_FD = 99  # Clear of those that shells use, and under macOS's limit of 256.
POLL_SECONDS = 0.05  # Between looks, where the kernel does not report forks.
IDLE_SECONDS = 1.0  # Between looks, where it does.
SESSION_SECONDS = 3.0  # A session's id proves nothing for longer, since a stranger may get it.
CLOCK_MARGIN_SECONDS = 2.0  # A process's start time may be counted from a rounded boot time.


class Descendants:
    """Each child of a known process, and each process in the session of one.

    A session is only ever inherited, and the keeper began its own. So those hold no stranger.
    """

    def __init__(self, folder: Path, known: Iterable[psutil.Process]) -> None:
        self.folder = folder
        self._known = {process.pid: process for process in known}
        self._sessions: dict[int, float] = {}  # When each id was last seen to be ours.
        self._judged: set[int] = set()

    @classmethod
    def load(cls, folder: Path) -> "Descendants":
        """From those that the keeper last saved and that still live."""
        known = []
        with suppress(OSError, ValueError):
            for pid, started in json.loads((folder / spool.DESCENDANTS).read_bytes()):
                with suppress(*UNREADABLE):
                    if (process := psutil.Process(pid)).create_time() == started:
                        known.append(process)
        return cls(folder, known)

    def look(self) -> list[psutil.Process]:
        """Those that live. Only new pids are inspected, so this is cheap to repeat."""
        if not self._known and not self._sessions:
            return []
        pids, now = set(psutil.pids()), time.monotonic()
        living = [one for one in self._known.values() if one.is_running()]
        new = (pids - self._judged | pids & self._known.keys()) - {one.pid for one in living}
        self._judged, self._known = pids, {}
        self._sessions = {
            session: seen
            for session, seen in self._sessions.items()
            if now - seen < SESSION_SECONDS and session not in new
        }
        for process in living:
            self._add(process, now)
        others = []
        for pid in sorted(new):
            with suppress(*UNREADABLE):
                process = psutil.Process(pid)
                others.append((process, process.ppid(), _session_of(pid)))
        while found := [
            process
            for process, parent, session in others
            if process.pid not in self._known
            and (parent in self._known or session in self._sessions)
        ]:
            for process in found:
                self._add(process, now)
        return list(self._known.values())

    def _add(self, process: psutil.Process, now: float) -> None:
        self._known[process.pid] = process
        self._sessions[process.pid] = now  # It may begin a session, fork and exit, all unseen.
        if session := _session_of(process.pid):
            self._sessions[session] = now


class DescendantWatcher(Descendants):
    """The keeper's own. It saves what it finds, for a host that has to do without the keeper."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, [psutil.Process()])
        self._judged = set(psutil.pids())  # The program has yet to start.
        self._watched: set[psutil.Process] = set()
        self._due = 0.0
        self.fds: list[int] = []
        """Readable when a known process has forked."""
        if sys.platform == "darwin":
            self._forks = select.kqueue()
            self.fds = [self._forks.fileno()]

    def due_in(self) -> float:
        """Seconds until the next look, if no fork is reported first."""
        return max(self._due - time.monotonic(), 0.0)

    def look(self) -> list[psutil.Process]:
        if sys.platform == "darwin":
            self._forks.control(None, len(self._watched) + 1, 0)
        living = {one for one in super().look() if one.pid != os.getpid()}
        pause = POLL_SECONDS
        if sys.platform == "darwin":
            flags, note = select.KQ_EV_ADD | select.KQ_EV_CLEAR, select.KQ_NOTE_FORK
            for one in living - self._watched:
                with suppress(OSError):  # It has gone.
                    event = select.kevent(one.pid, select.KQ_FILTER_PROC, flags, note)
                    self._forks.control([event], 0)
            pause = IDLE_SECONDS if living <= self._watched else 0  # A new one may have forked.
        self._due = time.monotonic() + pause
        if living != self._watched:
            self._watched = living
            with suppress(*UNREADABLE), replacing(self.folder / spool.DESCENDANTS) as draft:
                draft.write_text(json.dumps([(one.pid, one.create_time()) for one in living]))
        return list(living)

    def close(self) -> None:
        if sys.platform == "darwin":
            self._forks.close()


def open_mark(folder: Path, token: str) -> int:
    """The file for the program to inherit as `MARK_FD`. Its mode lets nobody open it again."""
    return os.open(folder / f"mark-{token}", os.O_RDONLY | os.O_CREAT, 0)


def holds_mark(process: psutil.Process, folder: Path, token: str) -> bool:
    mark = folder / f"mark-{token}"
    with suppress(*UNREADABLE, RuntimeError):  # The last, if macOS cannot list the files.
        return mark.stat().st_mtime < process.create_time() + CLOCK_MARGIN_SECONDS and any(
            file.fd == MARK_FD and Path(file.path).name == mark.name
            for file in process.open_files()
        )
    return False


def _session_of(pid: int) -> int | None:
    with suppress(OSError):  # macOS gives none for a zombie.
        return os.getsid(pid)
    return None
