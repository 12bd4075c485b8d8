"""The files of a work tree that are no part of the work, and so are in no checkout of it.

Looking at them all is slow where there is a large `node_modules`, so only a COMPLETE and `gc` do.
"""

import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from treadle.workspace import caches, paths
from treadle.workspace.dependencies import edited_by_hand, is_dependency_folder
from treadle.workspace.disk import Disk
from treadle.workspace.ledger import MAX_FILE, Ledger, stamp_of
from treadle.workspace.repository import Repository

MAX_DESCRIBED = 50  # They go in the log.
MAX_PER_FOLDER = 5  # A build writes hundreds, which would hide the one file that matters.
MAX_COPIED_FILES = 500  # A folder with more, or a file over MAX_FILE, is lent through a link.

Files = dict[str, os.stat_result]


class Outside:
    """Methods block. `places` are files, and folders with a final slash.

    A `withheld` file may be in the work too, as it once was.
    """

    def __init__(
        self,
        git: Repository,
        ledger: Ledger,
        places: Collection[str],
        withheld: Collection[str],
        apart_from: Path | None = None,
    ) -> None:
        self._git, self._ledger, self.root = git, ledger, git.folder
        self._withheld, self._apart_from = withheld, str(apart_from)
        self.repositories: list[str] = []
        """Those that a set-up or a check did not make."""
        places = {*places, *withheld}
        self._places = {place: dict(self._walk(place.rstrip("/"))) for place in sorted(places)}

    def _walk(self, path: str) -> Iterator[tuple[str, os.stat_result]]:
        """An empty folder counts, since no checkout has one."""
        if caches.is_cache(path) or (status := self._ledger.status(path)) is None:
            return
        if not stat.S_ISDIR(status.st_mode):
            yield path, status
            return
        if (folder := f"{self.root}/{path}") == self._apart_from:
            return
        with suppress(OSError):
            names = os.listdir(folder)  # noqa: PTH208  A Path for each is too slow here.
            if "CACHEDIR.TAG" in names and caches.is_cache_folder(self.root / path):
                return
            if not names and not path.endswith("__pycache__"):
                yield path, status
            for name in names:
                if name != ".git":
                    yield from self._walk(f"{path}/{name}")
                elif self._ledger.timeline.wrote(os.lstat(f"{folder}/.git")) != "check":
                    self.repositories.append(path)

    def written_by(self, *authors: str, since: int = 0) -> dict[str, Files]:
        """By place. What an install of the project's own dependencies explains is left out."""
        found = {}
        for place, files in self._places.items():
            written = {
                path: status
                for path, status in files.items()
                if status.st_ctime_ns >= since and self._ledger.author_of(path, status) in authors
            }
            if written and is_dependency_folder(folder := self.root / place):
                edited = edited_by_hand(folder, [self.root / one for one in written], self.root)
                names = {str(path.relative_to(self.root)) for path in edited}
                written = {path: written[path] for path in names & written.keys()}
            if written:
                found[place] = written
        return found

    @cached_property
    def strays(self) -> dict[str, Files]:
        """What the agent wrote here. It is noted, since a check may yet touch it."""
        found = self.written_by("agent", "judge")
        self._ledger.entries.by_hand = {path for files in found.values() for path in files}
        return found

    def describe_strays(self) -> tuple[str, ...]:
        """Each with the reason that it is not delivered. Lone files come before folders of many."""
        groups = sorted(self.strays.values(), key=len)
        named = [path for files in groups for path in sorted(files)[:MAX_PER_FOLDER]]
        rules = self._git.ignore_rules(named[:MAX_DESCRIBED])
        sizes = {path: status for files in groups for path, status in files.items()}

        def why(path: str) -> str:
            if path in self._withheld:
                return "it is private, or holds what looks like a secret"
            if rule := rules.get(path):
                return f"ignored by `{paths.spell(rule.pattern)}` in {paths.spell(rule.source)}"
            if stat.S_ISDIR(sizes[path].st_mode):
                return "an empty folder"
            return "too large, unless it is added to git" if sizes[path].st_size > MAX_FILE else ""

        return tuple(
            f"{paths.spell(path)} ({why(path) or 'not tracked'})" for path in named[:MAX_DESCRIBED]
        )

    def note_reproduced(self, checkout: Path) -> None:
        """What a fresh checkout has come to hold as well is not the only copy of anything."""
        for files in self.strays.values():
            for path, status in files.items():
                if same_content(self.root / path, checkout / path):
                    self._ledger.entries.reproduced[path] = stamp_of(status)

    def lend(self, checkout: Path, *, personal: bool) -> None:
        """Stand in for a set-up: give a checkout the dependencies, and perhaps a person's files."""
        lent = self.written_by("person", "unknown", "check") if personal else {}
        for place, files in self._places.items():
            folder, strays = place.rstrip("/"), self.strays.get(place, {})
            if is_dependency_folder(self.root / place):
                if not strays:
                    link(self.root, checkout, folder)
            elif place in lent and not strays and len(files) > MAX_COPIED_FILES:
                link(self.root, checkout, folder)
            else:
                for path, status in lent.get(place, {}).items():
                    self._copy(path, status, checkout)

    def _copy(self, path: str, status: os.stat_result, checkout: Path) -> None:
        if Disk(checkout).obstacles(path):
            return
        Disk(checkout).remove(path)
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        plain = stat.S_ISLNK(status.st_mode) or stat.S_ISREG(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            (checkout / path).mkdir(exist_ok=True)
        elif plain and status.st_size <= MAX_FILE and os.access(self.root / path, os.R_OK):
            shutil.copy2(self.root / path, checkout / path, follow_symlinks=False)
        else:
            link(self.root, checkout, path)


def link(root: Path, checkout: Path, path: str) -> None:
    disk = Disk(checkout)
    disk.prune(path)
    if not disk.mode(path) and not disk.obstacles(path):
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        (checkout / path).symlink_to(root / path)


def same_content(one: Path, other: Path) -> bool:
    """Of two files, and not of one that is seen through a link."""
    with suppress(OSError):
        if one.is_symlink() or other.is_symlink():
            return one.readlink() == other.readlink()
        return not one.samefile(other) and filecmp.cmp(one, other, shallow=False)
    return False
