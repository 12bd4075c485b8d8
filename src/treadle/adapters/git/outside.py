"""The files of a work tree that are no part of the work, and so are in no checkout of it."""

import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git import paths
from treadle.adapters.git.dependencies import (
    edited_by_hand,
    is_build_output,
    is_cache,
    is_cache_folder,
    is_dependency_folder,
)
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.ledger import MAX_FILE, Ledger, stamp_of
from treadle.adapters.git.repository import Repository

MAX_DESCRIBED = 50  # They go in the log.
MAX_PER_FOLDER = 5  # A build writes hundreds, which would hide the one file that matters.
MAX_COPIED_FILES = 500  # A folder with more, or a file over MAX_FILE, is lent through a link.

MAX_LOAN = 2**30  # Bytes that are copied for one run of the checks.

Files = dict[str, os.stat_result]


class Loan(NamedTuple):
    links: list[str]
    copies: Files

    @property
    def is_too_large(self) -> bool:
        return sum(status.st_size for status in self.copies.values()) > MAX_LOAN


class Outside:
    """Methods block. `places` are files, and folders with a final slash.

    A `withheld` file may be in the work too, as it once was.
    """

    def __init__(
        self,
        git: Repository,
        ledger: Ledger,
        places: Collection[str],
        withheld: Collection[str] = (),
        apart_from: Collection[Path] = (),
    ) -> None:
        self._git, self._ledger, self.root = git, ledger, git.folder
        self._withheld, self._apart_from = withheld, set(map(str, apart_from))
        self.repositories: list[str] = []
        """Those that a set-up or a check did not make."""
        self.caches: list[str] = []
        """Folders that say that they are caches, and whose files are listed all the same."""
        places = {*places, *withheld}
        self._places = {place: dict(self._walk(place.rstrip("/"))) for place in sorted(places)}

    def _walk(self, path: str) -> Iterator[tuple[str, os.stat_result]]:
        """An empty folder counts, since no checkout has one."""
        if is_cache(path) or (status := self._ledger.status(path)) is None:
            return
        if not stat.S_ISDIR(status.st_mode):
            yield path, status
            return
        if (folder := f"{self.root}/{path}") in self._apart_from:
            return
        with suppress(OSError):
            names = os.listdir(folder)  # noqa: PTH208  A Path for each is too slow here.
            if (
                ".git" in names
                and self._ledger.timeline.wrote(os.lstat(f"{folder}/.git")) != "check"
            ):
                self.repositories.append(path)
            if not names and not path.endswith("__pycache__"):
                yield path, status
            files = (
                one for name in names if name != ".git" for one in self._walk(f"{path}/{name}")
            )
            tagged = "CACHEDIR.TAG" in names and is_cache_folder(self.root / path)
            yield from self._of_cache(path, files) if tagged else files

    def _of_cache(
        self, path: str, files: Iterator[tuple[str, os.stat_result]]
    ) -> list[tuple[str, os.stat_result]]:
        """One such as Cargo's holds programs, which only checks that build there refresh."""
        found = []
        for file, status in () if Path(path).name.startswith(".") else files:
            if self._ledger.timeline.wrote(status) == "check":
                return []
            found.append((file, status))
        self.caches.append(f"{path}/")
        return found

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
                written = self._edited_by_hand(folder, written)
            if written:
                found[place] = written
        return found

    def _edited_by_hand(self, folder: Path, written: Files) -> Files:
        """An install may set the mode of a file that it does not write."""
        edited = edited_by_hand(folder, [self.root / path for path in written], self.root)
        names, at = {str(path.relative_to(self.root)) for path in edited}, self._ledger.timeline.at
        return {
            path: status
            for path, status in written.items()
            if path in names
            and (
                path in self._ledger.entries.by_hand
                or at(status.st_mtime_ns) == self._ledger.timeline.wrote(status)
            )
        }

    def remember(self, *authors: str) -> None:
        """Note that these files were written by hand, since a check may yet touch them."""
        found = {path for files in self.written_by(*authors).values() for path in files}
        self._ledger.entries.by_hand |= found

    @cached_property
    def undelivered(self) -> dict[str, Files]:
        """What the agent wrote here. To write to a person's database is only to use it."""
        found = {}
        for place, files in self.written_by("agent", "judge").items():
            if written := {path: files[path] for path in files if not self._is_lent_data(path)}:
                found[place] = written
        return found

    def _is_lent_data(self, path: str) -> bool:
        if path not in self._ledger.entries.lent:
            return False
        with suppress(OSError):
            content = Disk(self.root).read(path, limit=8_000)  # As far as git itself looks.
            return bool(content and b"\0" in content.data)
        return False

    def describe(self, found: Collection[Files]) -> tuple[str, ...]:
        """Each with the reason that it is not delivered. Lone files come before folders of many."""
        groups = sorted(found, key=len)
        named = [path for files in groups for path in sorted(files)[:MAX_PER_FOLDER]]
        rules = self._git.ignore_rules(named[:MAX_DESCRIBED])
        statuses = {path: status for files in groups for path, status in files.items()}

        def why(path: str) -> str:
            author = self._ledger.author_of(path, status := statuses[path])
            if path in self._withheld:
                return "it is private, or holds what looks like a secret"
            if author == "person":
                return "a person put it there, and can name it with --copy"
            if author == "check":
                return "left by an earlier run of the checks"
            if rule := rules.get(path):
                return f"ignored by `{paths.spell(rule.pattern)}` in {paths.spell(rule.source)}"
            if stat.S_ISDIR(status.st_mode):
                return "an empty folder"
            return "too large, unless it is added to git" if status.st_size > MAX_FILE else ""

        return tuple(
            f"{paths.spell(path)} ({why(path) or 'not tracked'})" for path in named[:MAX_DESCRIBED]
        )

    def leftovers(self) -> dict[str, Files]:
        """What this track's checks made, apart from dependencies."""
        found = {}
        for place, files in self.written_by("check").items():
            made = {path: files[path] for path in files.keys() - self._ledger.entries.lent}
            if made and not is_dependency_folder(self.root / place):
                found[place] = made
        return found

    def note_regenerated(self, checkout: Path) -> None:
        """Which of the agent's files the set-up and checks of a fresh checkout make as well."""
        entries = self._ledger.entries
        for path, status in (one for files in self.undelivered.values() for one in files.items()):
            if same_content(self.root / path, checkout / path):
                entries.reproduced[path] = stamp_of(status)
            elif Disk(checkout).mode(path):
                entries.regenerated.add(path)

    def lend(self, checkout: Path, *, personal: bool, leftovers: bool = False) -> None:
        """Stand in for a set-up: give a checkout the dependencies, and perhaps a person's files."""
        made = {} if leftovers or not personal else self.leftovers()
        for place, files in self._places.items():
            folder, kept_back = (
                place.rstrip("/"),
                {**self.undelivered.get(place, {}), **made.get(place, {})},
            )
            if is_dependency_folder(self.root / place):
                if not kept_back:
                    link(self.root, checkout, folder)
            elif not personal or (kept_back and place in self.caches):
                continue
            elif not kept_back and len(files) > MAX_COPIED_FILES:
                link(self.root, checkout, folder)
            else:
                for path in files.keys() - kept_back.keys():
                    self._copy(path, files[path], checkout)
        for path in self._ledger.entries.lent if personal else ():  # Folders that were empty.
            if Disk(self.root).is_folder(path) and not Disk(checkout).mode(path):
                self._copy(path, (self.root / path).lstat(), checkout)

    def loan(self, kept_back: Collection[str]) -> Loan:
        """For a checkout of other code, whose builds must not reach these files through a link."""
        loan, timeline = Loan([], {}), self._ledger.timeline
        for place, files in self._places.items():
            lent = {path: files[path] for path in files if path not in kept_back}
            if is_dependency_folder(self.root / place):
                loan.links.extend([place.rstrip("/")] * (len(lent) == len(files)))
            elif place not in self.caches:
                size = sum(status.st_size for status in files.values())
                large = len(files) > MAX_COPIED_FILES or size > MAX_FILE
                writers = {timeline.wrote(status) for status in files.values() if large}
                if large and not is_build_output(place) and writers.isdisjoint({"agent", "check"}):
                    loan.links.append(place.rstrip("/"))
                else:
                    loan.copies.update(lent)
        return loan

    def give(self, loan: Loan, checkout: Path) -> None:
        for path in loan.links:
            link(self.root, checkout, path)
        for path, status in loan.copies.items():
            if not Disk(checkout).mode(path):  # The old code may have it.
                self._copy(path, status, checkout, most=MAX_LOAN)

    def emptied(self) -> "Outside":
        """The same, with nothing left to lend."""
        return Outside(self._git, self._ledger, ())

    def _copy(
        self, path: str, status: os.stat_result, checkout: Path, most: int = MAX_FILE
    ) -> None:
        if Disk(checkout).obstacles(path):
            return
        Disk(checkout).remove(path)
        (checkout / path).parent.mkdir(parents=True, exist_ok=True)
        plain = stat.S_ISLNK(status.st_mode) or stat.S_ISREG(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            (checkout / path).mkdir(exist_ok=True)
        elif plain and status.st_size <= most and os.access(self.root / path, os.R_OK):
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
