"""Finding and ending the processes of one job, and no others."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from treadle.engine.jobs.descendants import UNREADABLE, Descendants, holds_mark
from treadle.engine.jobs.spool import MARK

GRACE_SECONDS = 3.0  # From TERM to KILL: enough for an agent to save its session.
KILL_SECONDS = 2.0  # What outlasts KILL for this long is another user's, or stuck in the kernel.
ROUND_SECONDS = 0.02  # Between searches, each of which reads the whole process table.


class Member(NamedTuple):
    process: psutil.Process  # Knows its start time, and refuses to signal a recycled pid.
    parent: int
    zombie: bool


class ProcessTree:
    """The keeper's children and session, whatever carries the job's token, and their offspring.

    With no subreaper, orphans are not the keeper's children, and `descendants` knows them.
    """

    def __init__(
        self, token: str, keeper: psutil.Process | None, descendants: Descendants | None = None
    ) -> None:
        self._descendants = descendants
        self._token = token
        self._keeper = keeper
        self._known: set[psutil.Process] = set()  # Still ours when their parents have died.

    def living(self) -> list[int]:
        # A process that is in the middle of a fork or an exec can slip through one search.
        for _ in range(2):
            if pids := [pid for pid, member in self._search().items() if not member.zombie]:
                return pids
        return []

    def end(self, grace: float, any_left: Callable[[], object]) -> bool:
        """TERM, then after `grace` KILL, until `any_left` denies it. False if some survive."""
        kill_at = time.monotonic() + grace
        warned: set[int] = set()
        while any_left():
            now = time.monotonic()
            if now > kill_at + KILL_SECONDS:
                return False
            members = self._search()
            if now >= kill_at:
                self._kill(members)
            else:
                # What a warned process starts is its clean-up, and is spared while it lives.
                spared = {pid for pid in warned & members.keys() if not members[pid].zombie}
                for pid, member in members.items():
                    if member.parent in spared:
                        spared.add(pid)
                    elif pid not in warned:
                        warned.add(pid)
                        send(member.process, signal.SIGTERM, signal.SIGCONT)
            time.sleep(ROUND_SECONDS)
        return True

    def _kill(self, members: dict[int, Member]) -> None:
        keeper = self._keeper_pid()
        for pid, member in members.items():
            if member.parent == keeper:
                # A signal to a group cannot be outrun by forking. The group of a keeper's child
                # lies in a session that the keeper or the job began, so it holds no stranger.
                with suppress(OSError):
                    if (group := os.getpgid(pid)) != keeper and member.process.is_running():
                        os.killpg(group, signal.SIGKILL)
            send(member.process, signal.SIGKILL)

    def _search(self) -> dict[int, Member]:
        """The members by pid, parents first."""
        children: dict[int, list[Member]] = defaultdict(list)
        marked: dict[int, Member] = {}
        keeper = self._keeper_pid()
        if self._descendants:
            self._known.update(self._descendants.look())
        for pid in psutil.pids():
            if pid in (os.getpid(), keeper):
                continue
            with suppress(*UNREADABLE):
                process = psutil.Process(pid)
                with process.oneshot():
                    zombie = process.status() == psutil.STATUS_ZOMBIE
                    member = Member(process, process.ppid(), zombie)
                children[member.parent].append(member)
                if process in self._known or os.getsid(pid) == keeper or self._has_token(process):
                    marked[pid] = member
        queue = [member for member in marked.values() if member.parent not in marked]
        if keeper:
            queue = children.pop(keeper, []) + queue
        for member in queue:
            queue.extend(children.pop(member.process.pid, []))
        self._known = {member.process for member in queue}
        return {member.process.pid: member for member in queue}

    def _has_token(self, process: psutil.Process) -> bool:
        with suppress(*UNREADABLE):
            if self._token in process.environ().get(MARK, "").split():
                return True
        known = self._descendants
        return known is not None and holds_mark(process, known.folder, self._token)

    def _keeper_pid(self) -> int | None:
        return self._keeper.pid if self._keeper and self._keeper.is_running() else None


def send(process: psutil.Process, *signals: signal.Signals) -> None:
    with suppress(psutil.Error):
        for number in signals:
            process.send_signal(number)
