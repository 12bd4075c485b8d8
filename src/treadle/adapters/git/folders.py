"""Telling by the times of a work tree's folders that no file has come into it.

A folder's time changes whenever a name in it does. Among 60,000 files, to read those times is
several times quicker than for git to list what is untracked.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from treadle.adapters.git.dependencies import is_cache_folder, is_dependency_folder

MAX_FOLDERS = 50_000  # Past this many, git is about as quick.


class Folders:
    def __init__(self, root: Path, ignored: Iterable[str]) -> None:
        """Nothing is looked at in a folder that is `ignored`, or that holds a cache or installs."""
        self._root = str(root)
        self._skipped = {f"{root}/{path}" for path in (".git", *ignored)}
        self._listed: dict[str, tuple[tuple[int, int], list[str]]] = {}
        """For each folder, its inode and time when it was read, and the folders that it had."""

    def unchanged_since(self, moment: int) -> bool:
        """`moment` is by the file system's clock."""
        folders = [self._root]
        try:
            for folder in folders:
                status = os.lstat(folder)
                if status.st_ctime_ns >= moment or len(folders) > MAX_FOLDERS:
                    return False
                folders += self._within(folder, (status.st_ino, status.st_ctime_ns))
        except OSError:
            return False
        return True

    def _within(self, folder: str, stamp: tuple[int, int]) -> list[str]:
        if folder not in self._listed or self._listed[folder][0] != stamp:
            with os.scandir(folder) as entries:
                inner = [one.path for one in entries if one.is_dir(follow_symlinks=False)]
            self._listed[folder] = stamp, [*filter(self._may_hold_work, inner)]
        return self._listed[folder][1]

    def _may_hold_work(self, folder: str) -> bool:
        path = Path(folder)
        return not (folder in self._skipped or is_dependency_folder(path) or is_cache_folder(path))
