"""A job's stdout or stderr, of which the spool keeps the beginning and the end.

The keeper copies it from a pipe into parts. The first is the file `stdout`, and each later one is
named for its offset in all that was printed, as `stdout.8388608`. Only the first part and the last
two are kept, so an offset never changes its meaning, and a slow reader skips what is gone.
"""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle.engine.jobs import spool
from treadle.engine.jobs.wakeup import has_listener

PART_BYTES = 8 << 20  # Far more than a test suite that is meant to be read prints.
PROTOCOL_PART_BYTES = 64 << 20  # An agent's events may hold images, and each must stay whole.
PART_LINES = 250_000  # The time to read goes by lines, which may be very short.
PIPE_BYTES = 1 << 20  # The most that a pipe can be made to hold.
CHUNK_BYTES = 64 << 10  # Few enough lines to split without holding up other tasks.
LONG_LINE_BYTES = 256 << 10  # A longer one is read as several, which bounds the memory.

SPOOL_BYTES = 1 << 30  # Several times the largest job, so none goes before it has been read.


class Recorder:
    """The keeper's end. The program writes to `inlet`, and waits while the disk is full."""

    def __init__(self, first: int, path: Path, part_bytes: int) -> None:
        # The inlet stays open here too, so there is never an end of file to handle.
        self.fd, self.inlet = os.pipe()
        os.set_blocking(self.fd, False)
        self.unwritten = b""
        self._file, self._path, self._part_bytes = first, path, part_bytes
        self._later: list[Path] = []
        self._size = self._part_start = self._part_lines = 0

    def copy(self) -> None:
        """Store what is in the pipe now, or as much of it as the disk takes."""
        with suppress(OSError):
            self.write(b"")
            for _ in range(PIPE_BYTES // CHUNK_BYTES):
                self.write(data := os.read(self.fd, CHUNK_BYTES))
                if len(data) < CHUNK_BYTES:
                    return

    def write(self, data: bytes) -> None:
        self.unwritten += data
        while self.unwritten:
            if not self._room() or self._part_lines >= PART_LINES:
                self._begin_part()
            written = os.write(self._file, self.unwritten[: min(self._room(), CHUNK_BYTES)])
            self._part_lines += self.unwritten.count(b"\n", 0, written)
            self._size += written
            self.unwritten = self.unwritten[written:]

    def close(self) -> None:
        for fd in (self.fd, self.inlet, self._file):
            os.close(fd)

    def _room(self) -> int:
        return self._part_start + self._part_bytes - self._size

    def _begin_part(self) -> None:
        while len(self._later) > 1:
            self._later.pop(0).unlink(missing_ok=True)
        path = self._path.with_suffix(f".{self._size}")
        full, self._file = self._file, spool.create(path)
        os.close(full)
        self._later.append(path)
        self._part_start, self._part_lines = self._size, 0


class Chunk(NamedTuple):
    offset: int
    data: bytes


class JobOutput:
    """Any process's view of it. `path` is the first part, which may not exist yet."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def size(self) -> int:
        """Of all that was printed, kept or not."""
        offset, status = self._last()
        return offset + status.st_size if status else 0

    def modified(self) -> float:
        _, status = self._last()
        return status.st_mtime if status else 0.0

    def half_full(self, part_bytes: int) -> bool:
        """Whether what is printed next may be too late to count as the beginning."""
        offset, status = self._last()
        return bool(offset or (status and status.st_size > part_bytes // 2))

    def read(self, offset: int, end: int) -> Chunk:
        """The next bytes before `end`. After a gap, they begin with a whole line or word."""
        for start in self._offsets_from(offset):
            at = max(start, offset)
            with suppress(FileNotFoundError), self._part(start).open("rb", buffering=0) as file:
                if data := os.pread(file.fileno(), max(min(end - at, CHUNK_BYTES), 0), at - start):
                    kept = data if at == offset else _without_torn_start(data)
                    return Chunk(at + len(data) - len(kept), kept)
        return Chunk(max(offset, end), b"")

    def tail(self, size: int) -> bytes:
        """The last bytes, from a whole word on: half a secret would escape redaction."""
        end = self.size()
        data = b"".join(chunk.data for chunk in self._chunks(max(end - size, 0), end))
        return b"".join(data.split(maxsplit=1)[1:]) if end > size else data

    def blocks(self) -> Iterator[str]:
        """The beginning and the end as text, many lines at a time, less each block's last newline.

        It is bounded here too, since a job that an earlier release began has one part of any size.
        """
        size, position, rest = self.size(), 0, b""
        ends = [(0, PART_BYTES), (size - 2 * PART_BYTES, size)]
        for start, end in ends if size > 3 * PART_BYTES else [(0, size)]:
            for offset, data in self._chunks(start, end):
                if offset > position:
                    yield f"[... about {offset - position:,} bytes not kept ...]"
                    rest = _without_torn_start(data)
                else:
                    rest += data
                position = offset + len(data)
                block, newline, rest = rest.rpartition(b"\n")
                if not newline and len(rest) > LONG_LINE_BYTES:
                    block, _, word = rest.rpartition(b" ")
                    block, rest = (block, word) if block else (word, b"")
                if block or newline:
                    yield block.decode(errors="replace")
        if rest:
            yield rest.decode(errors="replace")

    def _chunks(self, offset: int, end: int) -> Iterator[Chunk]:
        while offset < end:
            chunk = self.read(offset, end)
            offset = chunk.offset + len(chunk.data)
            if chunk.data:
                yield chunk

    def _offsets(self) -> list[int]:
        try:
            small = _is_small(self._path.stat())
            names = [] if small else [path.name for path in self._path.parent.iterdir()]
        except FileNotFoundError:
            names = []
        prefix = f"{self._path.name}."
        later = (name.removeprefix(prefix) for name in names if name.startswith(prefix))
        return [0, *sorted(int(offset) for offset in later if offset.isdecimal())]

    def _offsets_from(self, offset: int) -> list[int]:
        offsets = self._offsets()
        return offsets[sum(start <= offset for start in offsets) - 1 :]

    def _part(self, offset: int) -> Path:
        return self._path.with_suffix(f".{offset}") if offset else self._path

    def _last(self) -> tuple[int, os.stat_result | None]:
        try:
            if _is_small(status := self._path.stat()):
                return 0, status
        except (FileNotFoundError, NotADirectoryError):
            return 0, None
        offset = self._offsets()[-1]
        try:
            return offset, self._part(offset).stat()
        except FileNotFoundError:  # The keeper has gone on meanwhile.
            return self._last()


def _is_small(first: os.stat_result) -> bool:
    """Too small to be full, as nearly all are, so there is no later part to look for."""
    return first.st_size < PART_LINES


def _without_torn_start(data: bytes) -> bytes:
    """Half a secret would escape redaction."""
    return data.partition(b"\n" if b"\n" in data else b" ")[2]


class Retention:
    """Deletes the oldest output. Each job is measured once, so the cost does not grow with them."""

    def __init__(self, folder: Path, limit: int = SPOOL_BYTES) -> None:
        self._folder, self._limit = folder, limit
        self._unmeasured: list[Path] | None = None
        self._finished: deque[tuple[Path, int]] = deque()
        self._total = 0

    def make_room_for(self, job: Path) -> None:
        if self._unmeasured is None:
            self._unmeasured = [path.parent for path in self._folder.glob(f"*/{spool.FACTS}")]
        jobs, self._unmeasured, ended = self._unmeasured, [job], []
        for one in jobs:
            if one == job:
                continue
            if has_listener(one / spool.WAKEUP_PIPE):
                self._unmeasured.append(one)
            else:
                with suppress(OSError):
                    size = sum(part.stat().st_size for part in _output_of(one))
                    ended.append(((one / spool.FACTS).stat().st_mtime, one, size))
        for _, one, size in sorted(ended):
            self._finished.append((one, size))
            self._total += size
        while self._total > self._limit:
            oldest, size = self._finished.popleft()
            self._total -= size
            with suppress(OSError):
                for part in _output_of(oldest):
                    os.unlink(part)  # noqa: PTH108


def _output_of(job: Path) -> list[os.DirEntry[str]]:
    with os.scandir(job) as files:
        return [file for file in files if file.name.startswith((spool.STDOUT, spool.STDERR))]
