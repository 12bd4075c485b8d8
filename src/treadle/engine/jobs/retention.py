"""Bounding the output of all the finished jobs in one track's spool."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from treadle.engine.jobs import spool
from treadle.engine.jobs.bell import has_listener

SPOOL_BYTES = 1 << 30  # Several times the largest job, so none goes before it has been read.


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
            if has_listener(one / spool.BELL):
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
