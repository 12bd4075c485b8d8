"""Git's trees, and the private indexes that build them. Paths are relative to the root.

A private index follows the work tree so that the user's never has to. Each has a file name of its
own, so a dead host's git, or the lock that it left, is in nobody's way.
"""

import io
import os
import re
import shutil
import stat
import time
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

from treadle.adapters.git import paths
from treadle.adapters.git.git import Call, Git, text

ABANDONED_SECONDS = 24 * 3600
"""An index this old belongs to a host that died, or that can as well make another."""

LARGE = 2**18
"""Bytes of an index, past which two gits side by side are quicker than one."""

# Whatever the repository's settings say, the index stands alone and no edit goes unseen.
_SETTINGS = (
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "index.sparse=false",
    "index.skipHash=true",  # From git 2.40, this makes a large one quicker to write.
)

# The entries of `ls-files -v --stage` that are not plain files, of which there may be very many.
_UNUSUAL = re.compile(r"\0(?!H 1[02])(.) (\d+) \w+ (\d)\t([^\0]*)")

MAX_TEXT = 2**22

ABSENT, SUBMODULE = "000000", "160000"

AS_STORED = ("core.autocrlf=false",)
"""For checking files out. With a CR at the end of each line, no shell script would run."""


class Index:
    """The index at a path, or the user's own."""

    def __init__(self, git: Git, path: Path | None = None) -> None:
        self._git = git
        self._path = path

    def run(
        self, *arguments: str | bytes, feed: bytes | None = None, settings: Sequence[str] = ()
    ) -> CompletedProcess[bytes]:
        with self.start(*arguments, fed=feed is not None, settings=settings) as call:
            return call.finish(feed)

    def start(
        self, *arguments: str | bytes, fed: bool = False, settings: Sequence[str] = ()
    ) -> Call:
        ours = _SETTINGS if self._path else ()
        return self._git.start(*arguments, fed=fed, index=self._path, settings=(*ours, *settings))

    def ignored(self) -> list[str]:
        """What git ignores, with wholly ignored folders collapsed."""
        return self.files("--others", "--ignored", "--exclude-standard", "--directory")

    def files(self, *options: str) -> list[str]:
        return paths.split(self.run("ls-files", "-z", *options).stdout)

    def update(self, files: Collection[str], *options: str) -> None:
        if files:
            self.run("update-index", *options, "-z", "--stdin", feed=paths.join(files))

    def drop(self, files: Collection[str]) -> None:
        self.update(files, "--force-remove")

    def tree(self) -> str:
        return text(self.run("write-tree").stdout).strip()


class PrivateIndex(Index):
    """Begins as a copy of the user's, which spares hashing every file, without its blind spots."""

    def __init__(self, git: Git, scratch: Path) -> None:
        self.path = _draft_in(scratch)
        super().__init__(git, self.path)
        scratch.mkdir(0o700, parents=True, exist_ok=True)
        weakref.finalize(self, _remove, self.path)
        _tidy(scratch)
        with suppress(FileNotFoundError), (git.own_folder / "index").open("rb") as source:
            with self.path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            # By the index's own time, git knows which files are too fresh to trust.
            written = os.fstat(source.fileno()).st_mtime_ns
            os.utime(self.path, ns=(written, written))
        listing = os.fsdecode(self.run("ls-files", "-z", "-v", "--stage").stdout)
        unusual = _UNUSUAL.findall(f"\0{listing}")
        self.unmerged = sorted({file for _, _, stage, file in unusual if stage != "0"})
        ours, theirs = ({one[3] for one in unusual if one[2] == side} for side in "23")
        self.on_both_sides = ours & theirs
        self.gitlinks = {file for _, mode, _, file in unusual if mode == SUBMODULE}
        assumed = [file for tag, *_, file in unusual if tag.islower()]
        self.update(assumed, "--no-assume-unchanged")
        # A skipped file that is absent belongs to a sparse checkout: it has not been deleted.
        skipped = (file for tag, *_, file in unusual if tag in "Ss")
        present = [file for file in skipped if os.path.lexists(f"{git.folder}/{file}")]
        self.update(present, "--no-skip-worktree")
        self.overlooked = {*assumed, *present}
        """The files whose edits the user's index hides."""

    def changes(self, *exclusions: str) -> tuple[set[str], list[str]]:
        """The files that may differ on disk, and those that it lacks."""
        if not self.path.exists() or self.path.stat().st_size < LARGE:
            listing = self.files("-t", "--others", "--modified", *exclusions)
            untracked = [one[2:] for one in listing if one[0] == "?"]
            return {one[2:] for one in listing if one[0] != "?"}, untracked
        with self.start("diff-files", "-z", "--name-only", "--ignore-submodules=dirty") as modified:
            untracked = self.files("--others", *exclusions)
            return set(paths.split(modified.finish().stdout)), untracked

    def start_taking(self) -> Call:
        """The git for `take`, which can load while the files are being found."""
        return self.start(
            "update-index", "--add", "--remove", "--replace", "-z", "--stdin", fed=True
        )

    def take(self, files: Collection[str], started: Call | None = None) -> None:
        """Take in these files, or their deletion. One that cannot be read stays as it was."""
        gone, present = [], []
        for file in files:
            path = f"{self._git.folder}/{file}"
            if not _can_be_staged(path):
                gone.append(file)
            elif os.access(path, os.R_OK, follow_symlinks=False):
                present.append(file)
        if started and gone:  # It holds the lock.
            started.finish(b"")
            started = None
        self.drop(gone)  # First, since git obeys a deleted .gitattributes that the index still has.
        if present or started:
            with started or self.start_taking() as call:
                call.finish(paths.join(present))


@contextmanager
def drafting(scratch: Path) -> Iterator[Path]:
    """A path for an index that no other git has, and that is gone afterwards."""
    path = _draft_in(scratch)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def _draft_in(scratch: Path) -> Path:
    return scratch.absolute() / f"draft-{os.urandom(8).hex()}"


def _remove(path: Path) -> None:
    with suppress(OSError):  # A later host tidies it away.
        path.unlink()


def _tidy(scratch: Path) -> None:
    for path in scratch.glob("draft-*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_ctime > ABANDONED_SECONDS:
                path.unlink()


def _can_be_staged(path: str) -> bool:
    """A file, a link or a repository, with no link on the way to it."""
    folder = path.rpartition("/")[0]
    try:
        mode = os.lstat(path).st_mode
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    if os.path.realpath(folder) != folder:
        return False
    return os.path.lexists(f"{path}/.git") or stat.S_ISLNK(mode) or stat.S_ISREG(mode)


class TreeEntry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


Edits = dict[str, TreeEntry | None]
"""What to have at each path, or None to leave it out."""


class TreeChange(NamedTuple):
    old: TreeEntry | None
    new: TreeEntry | None

    @property
    def is_submodule(self) -> bool:
        return any(entry and entry.mode == SUBMODULE for entry in self)


class Tree:
    def __init__(self, git: Git, name: str) -> None:
        self._git = git
        self.name = name
        self._texts: dict[str, str] = {}

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        found = {}
        for line in paths.split(self._git.run("ls-tree", "-r", "-z", self.name).stdout):
            about, _, path = line.partition("\t")
            mode, _, name = about.split()
            found[path] = TreeEntry(mode, name)
        return found

    def read(self, path: str) -> str:
        """A file's text, without any BOM. "" if there is no file."""
        if path not in self._texts and (entry := self.entries.get(path)):
            found = self._git.run("cat-file", "blob", entry.id, allow=(0, 128)).stdout
            self._texts[path] = os.fsdecode(found).removeprefix("\ufeff")
        return self._texts.get(path, "")

    def changes(self, other: "Tree") -> dict[str, TreeChange]:
        if other.name == self.name:
            return {}
        listing = paths.split(self._git.diff_trees(self.name, other.name))
        found = {}
        for about, path in zip(listing[::2], listing[1::2], strict=True):
            old_mode, new_mode, old, new, _ = about[1:].split()
            sides = (TreeEntry(old_mode, old), TreeEntry(new_mode, new))
            found[path] = TreeChange(*(s if s.mode != ABSENT else None for s in sides))
        return found

    def amended(self, edits: Mapping[str, TreeEntry | None], scratch: Path) -> "Tree":
        """This tree with some files replaced, and those given as None left out."""
        gone = TreeEntry("0", "0" * len(self.name))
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


def store(git: Git, content: str, mode: str = "100644") -> TreeEntry:
    """Write a text as `Tree.read` gives it."""
    stored = git.run("hash-object", "-w", "--stdin", feed=os.fsencode(content))
    return TreeEntry(mode, text(stored.stdout).strip())


def read_texts(git: Git, entries: Collection[TreeEntry]) -> dict[TreeEntry, str]:
    """As `Tree.read` gives them, for those that are files of at most `MAX_TEXT` bytes."""
    files = [entry for entry in entries if entry.is_file]
    blobs = read_blobs(git, {entry.id for entry in files}, MAX_TEXT)
    return {
        one: os.fsdecode(blobs[one.id]).removeprefix("\ufeff") for one in files if one.id in blobs
    }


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
