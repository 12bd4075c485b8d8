"""Exchanging files in the work tree, and back, so that a kill at any instant loses nothing.

Both versions of every file are on record before the first is touched. Either direction then only
makes the disk agree with one side of the record, which can be done any number of times.
"""

import os
import time
from collections.abc import Mapping
from hashlib import blake2b
from pathlib import Path, PurePath

from msgspec import Struct, field, msgpack

from treadle.actors.track.values import ChangedTestFiles
from treadle.adapters.git.disk import DRAFT, Disk, FileContent, folders

CLOCK_LAG = 0.02
"""Seconds by which the clock that stamps files may trail the one that we read."""


class Exchange(Struct):
    changed_files: ChangedTestFiles = field(name="suspects")
    agents: dict[bytes, FileContent | None]
    originals: dict[bytes, FileContent | None]
    new_folders: set[bytes]


class Journal:
    def __init__(self, root: Path, file: Path, saved: Path) -> None:
        """`saved` is a folder for files that match neither version: somebody's edits."""
        self._disk = Disk(root)
        self._file = file
        self._saved = Disk(saved)

    def read(self) -> Exchange | None:
        if not self._file.exists():
            return None
        return msgpack.decode(self._file.read_bytes(), type=Exchange)

    def begin(
        self, changed_files: ChangedTestFiles, originals: Mapping[str, FileContent | None]
    ) -> Exchange:
        disk = self._disk
        written = [path for path in originals if originals[path]]
        wanted = {file: None for path in written for file in disk.obstacles(path)} | {**originals}
        exchange = Exchange(
            changed_files,
            {os.fsencode(path): disk.read(path) for path in wanted},
            {os.fsencode(path): content for path, content in wanted.items()},
            {os.fsencode(up) for path in written for up in folders(path) if not disk.is_folder(up)},
        )
        Disk(self._file.parent).write(self._file.name, FileContent(0o600, msgpack.encode(exchange)))
        return exchange

    def apply(self, exchange: Exchange) -> None:
        next_second()
        self._put(exchange.originals, exchange.agents)

    def undo(self, exchange: Exchange) -> None:
        next_second()
        disk = self._disk
        for folder in filter(disk.is_folder, map(os.fsdecode, exchange.new_folders)):
            # Left there, a check's caches would claim a folder that may be work again.
            for path in disk.walk(folder):
                if os.fsencode(path) not in exchange.originals:
                    self._clear(path)
        self._put(exchange.agents, exchange.originals)
        for folder in map(os.fsdecode, exchange.new_folders):
            disk.prune(folder)
        self._file.unlink()

    def _put(
        self, wanted: Mapping[bytes, FileContent | None], other: Mapping[bytes, FileContent | None]
    ) -> None:
        disk = self._disk
        for name, content in sorted(wanted.items(), key=lambda item: item[1] is not None):
            path = os.fsdecode(name)
            disk.remove(str(PurePath(path).with_name(DRAFT)))
            found = disk.read(path)
            if found == content:
                continue
            if found != other[name]:
                self._clear(path)
            if content is None:
                disk.remove(path)
                continue
            for obstacle in disk.obstacles(path):
                self._clear(obstacle)
            disk.write(path, content)

    def _clear(self, path: str) -> None:
        """Take away a file that is not on record, and save it."""
        content = self._disk.read(path)
        if content and not path.endswith((".pyc", DRAFT)):
            version = blake2b(content.data, digest_size=4).hexdigest()
            self._saved.write(f"{path}.{version}", content)
        self._disk.remove(path)


def next_second() -> None:
    """Wait until a file written now is newer than all else, even to a cache that counts seconds."""
    time.sleep(1 - time.time() % 1 + CLOCK_LAG)
