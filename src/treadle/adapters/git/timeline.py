"""Who was using a work tree, and when. A file's author is whoever was there as it changed.

Times come from the file system's own clock, which is the one that stamps the files.
"""

import os
import time
from bisect import bisect_left, bisect_right
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

Author = Literal["agent", "judge", "unknown", "check", "person"]
"""A set-up counts as a check. If several were there within one tick, the first of these wins."""

AUTHORS: tuple[Author, ...] = get_args(Author)
MARGIN_SECONDS = 1  # For the two clocks to disagree by.
MAX_TICK_SECONDS = 2  # That of the coarsest file system.


class Timeline:
    """One line for each change of author. The author before the first line is unknown."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _marks(self) -> list[tuple[int, Author]]:
        lines = self._path.read_text("latin-1").splitlines() if self._path.exists() else []
        parts = (line.partition(" ") for line in lines)  # A power cut may have torn the last.
        marks = [(int(at), who) for at, _, who in parts if at.isdigit() and who in AUTHORS]
        return [(-1, "unknown"), *marks]

    @property
    def present(self) -> Author:
        return self._marks[-1][1]

    @property
    def resting(self) -> Author:
        """Who has the work tree between checks: an agent that is still up, or else a person."""
        others = (who for _, who in reversed(self._marks) if who not in ("check", "judge"))
        return "agent" if next(others) == "agent" else "person"

    @property
    def began(self) -> int:
        """When the track first had the work tree."""
        return next((at for at, _ in self._marks if at > 0), 0)

    def begin(self, author: Author) -> None:
        """Say whose the files are that were there before anything was recorded."""
        if len(self._marks) == 1:
            self.record(0, author)

    def hand_to(self, author: Author, ended: float | None = None) -> None:
        """`ended` is when the last author left, by the wall clock. A host may have missed it."""
        if author == (last := self.present):
            return
        now = moment = self._now()
        if ended and time.time() - ended > 2 * MARGIN_SECONDS:
            moment = int((ended + MARGIN_SECONDS) * 1e9)
        # What a check wrote in its last tick is its own. Its first must then be its own too.
        self.record(max(moment + (last == "check"), self._marks[-1][0]), author)
        if author == "check" and self.at(now) != "check":
            patience = time.monotonic() + MAX_TICK_SECONDS
            while self._now() <= now and time.monotonic() < patience:
                time.sleep(0.001)

    def at(self, moment: int) -> Author:
        return min(self._during(moment, moment), key=AUTHORS.index)

    def wrote(self, status: os.stat_result) -> Author:
        """By the inode's time, which no program can set. But a new link elsewhere moves that."""
        return self.at(status.st_ctime_ns if status.st_nlink == 1 else status.st_mtime_ns)

    def agent_came_after(self, moment: int) -> bool:
        return "agent" in self._during(moment, self._marks[-1][0]) and self.at(moment) != "agent"

    def _during(self, start: int, end: int) -> list[Author]:
        first = bisect_left(self._marks, start, key=lambda mark: mark[0])
        last = bisect_right(self._marks, max(start, end), key=lambda mark: mark[0])
        return [who for _, who in self._marks[max(0, first - 1) : max(1, last)]]

    def _now(self) -> int:
        make_folder(self._path.parent)
        self._path.touch()
        return self._path.stat().st_ctime_ns

    def record(self, moment: int, author: Author) -> None:
        make_folder(self._path.parent)
        with self._path.open("a") as file:
            file.write(f"\n{moment} {author}")
        self._marks.append((moment, author))


def make_folder(folder: Path) -> None:
    """It lies two deep in git's own folder, which must not be made again if it has gone."""
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        folder.mkdir(exist_ok=True)
