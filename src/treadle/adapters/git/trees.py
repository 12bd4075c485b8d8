"""Reading, comparing and amending git's trees. Paths are relative to the root."""

import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git import paths
from treadle.adapters.git.git import Git, text
from treadle.adapters.git.index import Index, drafting

ABSENT, SUBMODULE = "000000", "160000"

AS_STORED = ("core.autocrlf=false",)
"""For checking files out. With a CR at the end of each line, no shell script would run."""


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Change(NamedTuple):
    old: Entry | None
    new: Entry | None

    @property
    def is_submodule(self) -> bool:
        return any(entry and entry.mode == SUBMODULE for entry in self)


class Tree:
    def __init__(self, git: Git, name: str) -> None:
        self._git = git
        self.name = name
        self._texts: dict[str, str] = {}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        found = {}
        for line in paths.split(self._git.run("ls-tree", "-r", "-z", self.name).stdout):
            about, _, path = line.partition("\t")
            mode, _, name = about.split()
            found[path] = Entry(mode, name)
        return found

    def read(self, path: str) -> str:
        """A file's text, which `os.fsencode` turns back into its bytes. "" if there is no file."""
        if path not in self._texts and (entry := self.entries.get(path)):
            found = self._git.run("cat-file", "blob", entry.id, allow=(0, 128)).stdout
            self._texts[path] = os.fsdecode(found).removeprefix("\ufeff")
        return self._texts.get(path, "")

    def changes(self, other: "Tree") -> dict[str, Change]:
        if other.name == self.name:
            return {}
        listing = paths.split(self._git.run("diff-tree", "-r", "-z", self.name, other.name).stdout)
        found = {}
        for about, path in zip(listing[::2], listing[1::2], strict=True):
            old_mode, new_mode, old, new, _ = about[1:].split()
            sides = (Entry(old_mode, old), Entry(new_mode, new))
            found[path] = Change(*(s if s.mode != ABSENT else None for s in sides))
        return found

    def amended(self, edits: Mapping[str, Entry | None], scratch: Path) -> "Tree":
        """This tree with some files replaced, and those given as None left out."""
        gone = Entry("0", "0" * len(self.name))
        if not edits:
            return self
        lines = (f"{' '.join(new or gone)}\t{path}" for path, new in edits.items())
        with self._index(scratch) as index:
            index.run("update-index", "-z", "--index-info", feed=paths.join(lines))
            return Tree(self._git, index.tree())

    def check_out(
        self,
        files: Collection[str],
        scratch: Path,
        into: Path | None = None,
        settings: Sequence[str] = (),
    ) -> None:
        """Write files as `git checkout` would, over whatever is there, and through no link."""
        if not files:
            return
        prefix = [f"--prefix={into.absolute()}/"] if into else []
        with self._index(scratch) as index:
            options = "--force", *prefix, "-z", "--stdin"
            index.run("checkout-index", *options, feed=paths.join(files), settings=settings)

    @contextmanager
    def _index(self, scratch: Path) -> Iterator[Index]:
        scratch.mkdir(0o700, parents=True, exist_ok=True)
        with drafting(scratch) as path:
            index = Index(self._git, path)
            index.run("read-tree", self.name)
            yield index


def read_blobs(git: Git, blobs: Collection[str], limit: int) -> dict[str, bytes]:
    """The content of those that have at most `limit` bytes."""

    def ask(option: str, names: Iterable[str]) -> bytes:
        return git.run(
            "cat-file", option, feed="".join(f"{one}\n" for one in names).encode()
        ).stdout

    rows = map(str.split, text(ask("--batch-check", blobs)).splitlines() if blobs else ())
    sizes = {row[0]: int(row[2]) for row in rows if row[1] == "blob" and int(row[2]) <= limit}
    found, stream = {}, io.BytesIO(ask("--batch", sizes) if sizes else b"")
    for name, size in sizes.items():
        stream.readline()
        found[name] = stream.read(size + 1)[:-1]
    return found
