"""Reading the lines of output that is still being written."""

from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

import trio

from treadle.engine.jobs.output import Output

MAX_LINE_BYTES = 32 << 20  # Above any event that an agent prints; it bounds the reader's memory.
FIRST_PAUSE_SECONDS = 0.02  # Output comes in bursts, so look again soon.
LAST_PAUSE_SECONDS = 0.1  # The longest that output waits to be noticed.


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
        output: Output,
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
