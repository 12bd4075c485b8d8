"""A host's view of one agent or check. Its state is all in the spool, so any host can adopt it."""

import os
import signal
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import trio

from treadle.engine.jobs import spool
from treadle.engine.jobs.output import JobOutput
from treadle.engine.jobs.spool import KEEPER_MARK, START, Exit, JobFacts, Moment
from treadle.engine.jobs.wakeup import has_listener, send_wakeup, sleep_while_held
from treadle.errors import DiskError, TreadleError

if TYPE_CHECKING:
    import psutil


MAX_LINE_BYTES = 32 << 20  # Above any event that an agent prints; it bounds the reader's memory.
FIRST_PAUSE_SECONDS = 0.02  # Output comes in bursts, so look again soon.
LAST_PAUSE_SECONDS = 0.1  # The longest that output waits to be noticed.

__all__ = ["KEEPER_MARK", "START", "Exit", "Job"]

PROMPT_SECONDS = 0.25  # A keeper that takes longer to end a job may have been stopped.
END_SECONDS = 4.0  # The grace period and a margin. After that the host does the keeper's work.


class OutputLine(NamedTuple):
    data: bytes  # Without its newline.
    end: int  # The offset from which to follow on.


def pauses() -> Iterator[float]:
    """How long to sleep between polls that find nothing."""
    seconds = FIRST_PAUSE_SECONDS
    while True:
        yield seconds
        seconds = min(seconds * 1.5, LAST_PAUSE_SECONDS)


class Follower:
    """Yields batches of lines, empty ones while idle, until the writer has finished.

    It holds nothing open, so it can be dropped anywhere, and a cancelled step loses nothing.
    """

    def __init__(
        self,
        output: JobOutput,
        offset: int,
        finished: Callable[[], bool],
        sleep: Callable[[float], Awaitable[None]],
    ) -> None:
        self._output = output
        self._offset = offset
        self._finished = finished
        self._sleep = sleep
        self._pauses = pauses()
        self._idle = False
        self._rest = bytearray()
        self._final_size: int | None = None  # Children that linger could write for ever.

    def unterminated(self) -> OutputLine:
        """What has been read of a last line that has no newline yet. Its data may be empty."""
        return OutputLine(bytes(self._rest), self._offset)

    def __aiter__(self) -> "Follower":
        return self

    async def __anext__(self) -> list[OutputLine]:
        if self._idle:
            await self._sleep(next(self._pauses))
        else:
            await trio.lowlevel.checkpoint()
        if self._final_size is None and self._finished():
            self._final_size = self._output.size()
        chunk = self._read()
        self._idle = not chunk and self._final_size is None
        if chunk:
            self._pauses = pauses()
            return self._split(chunk)
        if self._idle:
            return []
        if not self._rest:
            raise StopAsyncIteration
        last = self.unterminated()
        self._rest.clear()
        return [last]

    def _read(self) -> bytes:
        size = self._output.size() if self._final_size is None else self._final_size
        while self._offset < size:
            offset, data = self._output.read(self._offset, size)
            if offset > self._offset:  # The rest of the line in hand was not kept.
                self._offset = offset
                self._rest.clear()
            if data:
                return data
        return b""

    def _split(self, chunk: bytes) -> list[OutputLine]:
        end = self._offset - len(self._rest)
        self._offset += len(chunk)
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = b"".join((self._rest, whole[0]))
            self._rest.clear()
        self._rest += rest
        lines = [OutputLine(data, end := end + len(data) + 1) for data in whole]
        if len(self._rest) > MAX_LINE_BYTES:
            lines.append(
                OutputLine(bytes(memoryview(self._rest)[:MAX_LINE_BYTES]), end + MAX_LINE_BYTES)
            )
            del self._rest[:MAX_LINE_BYTES]
        return lines


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.stdout = self.folder / spool.STDOUT
        self.stderr = self.folder / spool.STDERR
        self._streams = JobOutput(self.stdout), JobOutput(self.stderr)
        self._wakeup = self.folder / spool.WAKEUP_PIPE
        self._facts_file = self.folder / spool.FACTS
        self._parsed = (
            0,
            JobFacts(b""),
        )  # Facts are only appended, so their size is their version.
        self._output = (0, time.monotonic())  # Its size, and when that was first seen.

    def taken(self) -> bool:
        return self.folder.exists()

    def alive(self) -> bool:
        """Whether its keeper lives. To detect a lost keeper, ask this before `exit`."""
        return has_listener(self._wakeup)

    def started(self) -> bool:
        """False only when it is certain that the program has not run."""
        return self.taken() and not self._facts().refused

    def exit(self) -> Exit | None:
        return self._facts().exit

    def send(self, name: str, data: bytes) -> None:
        """Have the keeper write `data` to the program's stdin: in order, and once for each name."""
        if self.alive() and name not in self._facts().messages:
            file = f"message-{spool.new_token()}"
            with self._writing():
                (self.folder / file).write_bytes(data)
                self._record(["message", name, file])
        send_wakeup(self._wakeup)

    def sent(self, name: str) -> bool:
        """Whether the keeper has begun to write it. If not, the program has seen none of it."""
        return name in self._facts().sent

    def allow(self, name: str, seconds: float) -> None:
        """Set the deadline to `seconds` after the moment that `name` was first allowed."""
        if self.alive():
            with self._writing():
                self._record(spool.allowed(name, seconds))
            send_wakeup(self._wakeup)

    def allowed(self, name: str) -> bool:
        return name in self._facts().allowed

    def elapsed(self, name: str = START, *, until_last_output: bool = False) -> float:
        """Awake seconds from when `name` was first allowed until the exit, or else until now."""
        alive, facts = self.alive(), self._facts()
        since = facts.allowed.get(name)
        if since is None:
            return 0.0
        if facts.exit:
            span = facts.allowed[START].awake + facts.exit.seconds - since.awake
        elif alive:
            span = time.monotonic() - since.awake
        else:
            span = self._span_without_keeper(since)
        if until_last_output:
            span = min(span, JobOutput(self.stdout).modified() - since.wall)
        return max(span, 0.0)

    def began(self) -> float | None:
        """When it was launched, by the wall clock."""
        since = self._facts().allowed.get(START)
        return since.wall if since else None

    def last_active(self) -> float:
        """When it last wrote, or exited by itself, by the wall clock."""
        began, exited = self.began(), self.exit()
        ran_until = began + exited.seconds if began and exited and exited.cause == "exited" else 0
        return max(self._last_output(), ran_until)

    def quiet_for(self) -> float:
        """Awake seconds since this object last saw stdout or stderr grow, or was made."""
        size, now = sum(stream.size() for stream in self._streams), time.monotonic()
        if size != self._output[0]:
            self._output = (size, now)
        return now - self._output[1]

    def follow(self, offset: int = 0) -> Follower:
        """The lines of stdout from `offset`, until the exit is recorded or the keeper is lost."""
        return Follower(JobOutput(self.stdout), offset, self._finished, self._sleep)

    async def wait(self) -> Exit | None:
        """The exit, once there is one, or None if the keeper was lost."""
        await trio.lowlevel.checkpoint_if_cancelled()
        pause = pauses()
        while not self._finished():
            await self._sleep(next(pause))
        return self.exit()

    async def gone(self) -> None:
        """Return once there is no keeper, which stays as long as children linger."""
        await trio.lowlevel.checkpoint_if_cancelled()
        pause = pauses()
        while self.alive():
            await self._sleep(next(pause))

    async def end(self) -> None:
        """Return when no process of the job is left and none can start."""
        began = time.monotonic()
        if not self.taken():
            with self._writing():
                self._take_with_tombstone()
        while send_wakeup(self._wakeup, spool.END) and time.monotonic() - began < END_SECONDS:
            with trio.move_on_after(PROMPT_SECONDS):
                await self.gone()
                break
            self._signal_keeper(signal.SIGCONT)
        if not self._facts().cleared:
            await trio.to_thread.run_sync(self._end_without_keeper, began)
            with trio.move_on_after(PROMPT_SECONDS):
                await self.gone()

    def _take_with_tombstone(self) -> None:
        staging = spool.stage(self.folder)
        (staging / spool.STDOUT).touch()
        (staging / spool.STDERR).touch()
        facts = spool.encode(["refused"], ["exit", -signal.SIGTERM, 0.0, "ended", False])
        (staging / spool.FACTS).write_bytes(facts)
        spool.take(staging, self.folder)

    def _end_without_keeper(self, began: float) -> None:
        from treadle.engine.jobs.descendants import Descendants
        from treadle.engine.jobs.tree import GRACE_SECONDS, ProcessTree

        token = self._facts().token
        if token is None:  # Only a power cut loses it, and that ended the processes too.
            return
        tree = ProcessTree(token, self._keeper(), Descendants.load(self.folder))
        cleared = tree.end(max(began + GRACE_SECONDS - time.monotonic(), 0.0), tree.living)
        self._signal_keeper(signal.SIGKILL)
        if not cleared and (pids := tree.living()):
            raise TreadleError(
                f"processes {', '.join(map(str, pids))} of {self.folder} survive SIGKILL. "
                "They may belong to another user or wait on a device: end them yourself."
            )
        with suppress(OSError):  # This fact only saves a search.
            self._record(["cleared"])

    def _keeper(self) -> "psutil.Process | None":
        import psutil

        from treadle.engine.jobs.descendants import UNREADABLE

        pid = self._facts().keeper
        with suppress(*UNREADABLE):
            # While the keeper holds its pipe, its pid cannot have gone to another process.
            # The command line guards against a pid from another container.
            if pid and KEEPER_MARK in (keeper := psutil.Process(pid)).cmdline() and self.alive():
                return keeper
        return None

    def _signal_keeper(self, number: signal.Signals) -> None:
        from treadle.engine.jobs.tree import send

        if keeper := self._keeper():
            send(keeper, number)

    def _span_without_keeper(self, since: Moment) -> float:
        """Only the output shows how long the job ran, and a reboot resets the monotonic clock."""
        import psutil

        span = self._last_output() - since.wall
        awake = time.monotonic() - since.awake
        return span if psutil.boot_time() > since.wall else min(span, awake)

    def _last_output(self) -> float:
        return max(stream.modified() for stream in self._streams)

    def _finished(self) -> bool:
        return self.taken() and (not self.alive() or self.exit() is not None)

    async def _sleep(self, seconds: float) -> None:
        if self.taken():
            await sleep_while_held(self._wakeup, seconds)
        else:
            await trio.sleep(seconds)

    def _facts(self) -> JobFacts:
        if _size_of(self._facts_file) != self._parsed[0]:
            try:
                lines = self._facts_file.read_bytes()
            except FileNotFoundError:
                lines = b""
            self._parsed = (len(lines), JobFacts(lines))
        return self._parsed[1]

    def _record(self, fact: list[object]) -> None:
        fd = spool.create(self._facts_file)
        try:
            spool.append(fd, spool.encode(fact))
        finally:
            os.close(fd)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DiskError(
                f"cannot write to {self.folder}: {error.strerror}. "
                "Make room there or fix its permissions, then try again."
            ) from error


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
