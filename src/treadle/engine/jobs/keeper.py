"""The keeper: takes a job, runs its program, enforces its deadline and records its exit.

It waits on its wake-up pipe, for hosts and signals, and on the program's pipes. It needs no
host to finish. A job may have a lease: a file that says until when it may run, which a host renews.
"""

import math
import os
import select
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from treadle.engine.jobs import spool
from treadle.engine.jobs.output import PART_BYTES, PROTOCOL_PART_BYTES, Recorder
from treadle.engine.jobs.spool import LEASE_CLOCK, Cause, JobFacts
from treadle.engine.jobs.wakeup import WakeupPipe
from treadle.files import replacing

if TYPE_CHECKING:
    from treadle.engine.jobs.descendants import DescendantWatcher
    from treadle.engine.jobs.tree import ProcessTree


CANNOT_START = 127  # As a shell reports it.
LOOK_SECONDS = 1.0  # Without a subreaper, no signal says that lingering children have finished.
SETTLE_SECONDS = 0.25  # A sandbox's own processes outlive its program by a moment.
RESETTABLE = [int(number) for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}]


def read_clocks() -> tuple[float, float]:
    """Since boot, and by the wall clock."""
    return time.clock_gettime(LEASE_CLOCK), time.time()


def grant_lease(path: Path, since: tuple[float, float], seconds: float) -> None:
    with replacing(path) as draft:
        draft.write_text(" ".join(str(reading + seconds) for reading in since))


def lease_remaining(path: Path) -> float:
    """By the stricter of two clocks: a reboot sets the first back, and a person the second."""
    try:
        since_boot, wall = map(float, path.read_text().split())
    except (OSError, ValueError):
        return 0.0
    return max(0.0, min(since_boot - time.clock_gettime(LEASE_CLOCK), wall - time.time()))


class Order(NamedTuple):
    """A launch as it crosses the pipe, in bytes so that no two locales need agree."""

    folder: bytes
    argv: list[bytes]
    cwd: bytes
    env: dict[bytes, bytes]
    seconds: float
    stdin: bytes | None
    merge_stderr: bool
    linger: bool
    lease: bytes | None = None


class Feed:
    """Writes each message whole to the program's stdin, as fast as the program reads."""

    def __init__(self) -> None:
        self.outlet, self.fd = os.pipe()
        os.set_blocking(self.fd, False)
        self.rest = memoryview(b"")
        self.broken = False

    def write(self) -> None:
        try:
            self.rest = self.rest[os.write(self.fd, self.rest) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.rest, self.broken = memoryview(b""), True


class Keeper:
    def __init__(self, order: Order, subreaper: bool) -> None:
        self.order = order
        self.subreaper = subreaper
        self.folder = Path(os.fsdecode(order.folder))
        self.token = spool.new_token()
        self.feed: Feed | None = None
        self.program: int | None = None
        self.status: int | None = None
        self.seconds = 0.0
        self.told_to_end = False
        self.descendants: DescendantWatcher | None = None
        self.inherited: dict[int, int] = {}  # Each descriptor, by the number that the program gets.

    def take(self) -> bool:
        """Bid for the job with a folder that is complete, so nobody sees it half made."""
        staging = spool.stage(self.folder)
        try:
            self._prepare(staging)
        except OSError:
            spool.discard(staging)
            raise
        return spool.take(staging, self.folder)

    def _prepare(self, staging: Path) -> None:
        self.wakeup = WakeupPipe(staging / spool.WAKEUP_PIPE)
        signal.set_wakeup_fd(self.wakeup.fd, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        part_bytes = PROTOCOL_PART_BYTES if self.order.stdin is None else PART_BYTES
        self.stdout, self.stderr = self.recorders = [
            Recorder(spool.create(staging / name), self.folder / name, size)
            for name, size in ((spool.STDOUT, part_bytes), (spool.STDERR, PART_BYTES))
        ]
        if self.order.stdin is None:
            self.feed = Feed()
            self.stdin = self.feed.outlet
        else:
            self.stdin = os.open(staging / spool.STDIN, os.O_RDWR | os.O_CREAT, 0o600)
            spool.append(self.stdin, self.order.stdin)
            os.lseek(self.stdin, 0, os.SEEK_SET)
        if not self.subreaper:
            self._watch_descendants(staging)
        self.facts = spool.create(staging / spool.FACTS)
        self._record(
            ["taken", self.token, os.getpid()], spool.allowed(spool.START, self.order.seconds)
        )
        self.began = time.monotonic()

    def _watch_descendants(self, staging: Path) -> None:
        from treadle.engine.jobs.descendants import MARK_FD, DescendantWatcher, open_mark

        self.inherited[MARK_FD] = open_mark(staging, self.token)
        self.descendants = DescendantWatcher(self.folder)

    def spawn(self) -> None:
        order, mark = self.order, spool.MARK.encode()
        # An outer job's token stays, so that ending it reaches the jobs of a Treadle inside it.
        tokens = b" ".join([*order.env.get(mark, b"").split(), self.token.encode()])
        stderr = self.stdout if order.merge_stderr else self.stderr
        if not self._lease_left():
            self.status = -signal.SIGKILL
            self._record(["refused"])
            os.close(self.stdin)
            return
        fds = {0: self.stdin, 1: self.stdout.inlet, 2: stderr.inlet, **self.inherited}
        try:
            os.chdir(order.cwd)
            os.putenv(b"PATH", order.env.get(b"PATH", os.defpath))  # Where posix_spawnp looks.
            self.program = os.posix_spawnp(
                order.argv[0],
                order.argv,
                order.env | {mark: tokens},
                file_actions=[(os.POSIX_SPAWN_DUP2, fd, target) for target, fd in fds.items()],
                setpgroup=0,  # Its `kill 0` must not reach the keeper.
                setsigdef=RESETTABLE,
            )
        except (OSError, ValueError) as error:
            self._refuse(error, stderr)
        os.chdir("/")
        os.close(self.stdin)

    def _refuse(self, error: OSError | ValueError, stderr: Recorder) -> None:
        reason = f"{error.strerror}" if isinstance(error, OSError) else str(error)
        program, cwd = self.order.argv[0], self.order.cwd
        if getattr(error, "filename", None) == cwd:
            line = b"cannot start %b: cannot enter %b: %b\n" % (program, cwd, reason.encode())
        else:
            line = b"cannot start %b: %b\n" % (program, reason.encode())
        self.status = CANNOT_START
        self._record(["refused"])
        stderr.write(line)

    def keep(self) -> bool:
        """See the job to its end. Even if the spool cannot be written, nothing is left running.

        Says whether this process may take another job. It may not once it has been told to end
        this one, because a host that tires of waiting will kill it and its children.
        """
        try:
            spool.sync(self.folder)  # While the program loads, and before it is sent anything.
            cause = self._watch_program()
            lingering = cause == "exited" and self.order.linger and self._any_stay()
            if lingering:
                self._record_exit(cause, lingering=True)
                self._watch_children()
        finally:
            cleared = self._end_tree()
        if not lingering:
            self._record_exit(cause, lingering=not cleared)
        elif cleared:
            self._copy_output()
            self._record(["cleared"])
        self._hang_up()
        return cleared and not self.told_to_end

    def _hang_up(self) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        self._listen()
        for recorder in self.recorders:
            recorder.close()
        for fd in (self.wakeup.fd, self.facts, *self.inherited.values()):
            os.close(fd)
        if self.descendants:
            self.descendants.close()
        self._close_feed()

    def _close_feed(self) -> None:
        if self.feed:
            os.close(self.feed.fd)
            self.feed = None

    def _watch_program(self) -> Cause:
        if self.program is None and self.status != CANNOT_START:
            return "lapsed"
        while self.status is None:
            cause = self._wait()
            self._reap()
            if cause and self.status is None:
                return cause
        return "exited"

    def _watch_children(self) -> None:
        self._close_feed()
        while self._any_left() and not self._wait():
            pass

    def _wait(self) -> Cause | None:
        """Act on the facts and sleep until something changes. Return a reason to end, if any."""
        facts = JobFacts(os.pread(self.facts, os.fstat(self.facts).st_size, 0))
        remaining = facts.deadline - time.monotonic()
        if remaining <= 0:
            return "deadline"
        if not (leased := self._lease_left()):
            return "lapsed"
        feed = self.feed
        more = feed is not None and self._feed(feed, facts)
        writers = [feed.fd] if feed and more else []
        self._sleep(writers, min(remaining, leased, LOOK_SECONDS))
        self._listen()
        return "ended" if self.told_to_end else None

    def _sleep(self, writers: list[int], seconds: float) -> None:
        """Copy the program's output until a wake-up comes, a writer has room or the time is up."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            pipes = [recorder.fd for recorder in self.recorders if not recorder.unwritten]
            if watcher := self.descendants:
                pipes, left = pipes + watcher.fds, min(left, watcher.due_in())
            readable, writable, _ = select.select([self.wakeup.fd, *pipes], writers, [], left)
            if watcher and (not watcher.due_in() or set(watcher.fds) & set(readable)):
                watcher.look()
            for recorder in self.recorders:
                if recorder.fd in readable or recorder.unwritten:
                    recorder.copy()
            if writable or self.wakeup.fd in readable:
                return

    def _copy_output(self) -> None:
        for recorder in self.recorders:
            recorder.copy()

    def _listen(self) -> None:
        self.told_to_end |= spool.END in self.wakeup.read()

    def _lease_left(self) -> float:
        path = self.order.lease
        return lease_remaining(Path(os.fsdecode(path))) if path else math.inf

    def _feed(self, feed: Feed, facts: JobFacts) -> bool:
        """Write what the pipe has room for. True if more waits."""
        unsent = [name for name in facts.messages if name not in facts.sent]
        if unsent and not feed.rest and not feed.broken:
            name = unsent.pop(0)
            file = self.folder / facts.messages[name]
            feed.rest = memoryview(file.read_bytes())
            self._record(["sent", name])
            spool.flush(self.facts)  # Even after a power cut, unmarked must mean unsent.
            file.unlink()
        if feed.rest:
            feed.write()
        return bool(feed.rest or unsent) and not feed.broken

    def _reap(self) -> bool:
        """Collect the children that have died. True if others live."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return True
                if pid == self.program and self.status is None:
                    self.status = os.waitstatus_to_exitcode(status)
                    self.seconds = time.monotonic() - self.began
        return False

    def _any_stay(self) -> bool:
        give_up_at = time.monotonic() + SETTLE_SECONDS
        while (left := self._any_left()) and time.monotonic() < give_up_at:
            self._copy_output()
            time.sleep(SETTLE_SECONDS / 50)
        return left

    def _any_left(self) -> bool:
        return self._reap() or (not self.subreaper and bool(self._tree().living()))

    def _end_tree(self) -> bool:
        if not self._any_left():
            return True
        from treadle.engine.jobs.tree import GRACE_SECONDS

        tree = self._tree()
        grace = min(GRACE_SECONDS, self._lease_left())  # Another machine may be about to take over.

        def any_left() -> object:
            self._copy_output()  # Or a full pipe would hold up their clean-up.
            return self._reap() or (not self.subreaper and tree.living())

        return tree.end(grace, any_left)

    def _tree(self) -> "ProcessTree":
        import psutil

        from treadle.engine.jobs.tree import ProcessTree

        return ProcessTree(self.token, psutil.Process(), self.descendants)

    def _record_exit(self, cause: Cause, lingering: bool) -> None:
        self._copy_output()
        if self.status is None:  # The program has outlasted KILL.
            self.status, self.seconds = -signal.SIGKILL, time.monotonic() - self.began
        self._record(["exit", self.status, self.seconds, cause, lingering])

    def _record(self, *facts: list[object]) -> None:
        spool.append(self.facts, spool.encode(*facts))
