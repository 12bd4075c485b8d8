"""Files of the work tree exactly as they are on disk. No link is ever followed."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from treadle.files import replacing

DRAFT = ".treadle-draft"
"""A file is written under this name, then renamed, so that a kill never leaves half of one."""


class FileContent(NamedTuple):
    mode: int
    data: bytes
    """For a link, its target."""


class Disk:
    def __init__(self, root: Path) -> None:
        self.root = root

    def mode(self, path: str) -> int:
        """0 where there is nothing, or only something that lies beyond a link."""
        mode = stat.S_IFDIR
        for step in (*folders(path), path):
            if not stat.S_ISDIR(mode) or not os.path.lexists(self.root / step):
                return 0
            mode = (self.root / step).lstat().st_mode
        return mode

    def is_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self.mode(path))

    def read(self, path: str, limit: int = -1) -> FileContent | None:
        mode = self.mode(path)
        if stat.S_ISLNK(mode):
            target = os.readlink(bytes(self.root / path))  # noqa: PTH115  A Path would tidy it.
            return FileContent(stat.S_IFLNK, target)
        if not stat.S_ISREG(mode):
            return None
        with (self.root / path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            return FileContent(mode, file.read(limit if 0 <= limit < size else -1))

    def walk(self, path: str) -> Iterator[str]:
        """The file at a path, or all the files in the folder there."""
        if self.is_folder(path):
            for child in list((self.root / path).iterdir()):
                yield from self.walk(f"{path}/{child.name}")
        elif self.mode(path):
            yield path

    def obstacles(self, path: str) -> list[str]:
        """The other files that must go before there can be a file at this path."""
        above = [step for step in folders(path) if self.mode(step) and not self.is_folder(step)]
        return above or [file for file in self.walk(path) if file != path]

    def write(self, path: str, content: FileContent, *, durable: bool = True) -> None:
        if obstacles := self.obstacles(path):
            raise FileExistsError(0, "it is in the way", obstacles[0])
        self.prune(path)
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target, DRAFT) as draft:
            if stat.S_ISLNK(content.mode):
                draft.symlink_to(os.fsdecode(content.data))
            else:
                with draft.open("xb") as file:
                    os.fchmod(file.fileno(), stat.S_IMODE(content.mode))
                    file.write(content.data)
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())

    def remove(self, path: str) -> None:
        if self.mode(path) and not self.is_folder(path):
            (self.root / path).unlink()

    def prune(self, path: str) -> None:
        """Remove a folder, if it holds nothing but folders."""
        if self.is_folder(path):
            for folder, _, _ in os.walk(self.root / path, topdown=False):
                with suppress(OSError):
                    Path(folder).rmdir()

    def erase(self, path: str) -> None:
        """Remove a file, and the folders that this leaves empty."""
        self.remove(path)
        with suppress(OSError):
            for folder in filter(self.is_folder, reversed(folders(path))):
                (self.root / folder).rmdir()


def folders(path: str) -> list[str]:
    """Those that lead to a path, outermost first."""
    return [str(parent) for parent in reversed(PurePath(path).parents[:-1])]
