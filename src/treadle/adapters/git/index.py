"""A private git index, which follows the work tree so that the user's never has to.

Each has a file under a name of its own, so a dead host's git, or the lock that it left, is in
nobody's way.
"""

import os
import re
import shutil
import stat
import time
import weakref
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import CompletedProcess

from treadle.adapters.git import paths
from treadle.adapters.git.git import Git, text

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
)

# The entries of `ls-files -v --stage` that are not plain files, of which there may be very many.
_UNUSUAL = re.compile(r"\0(?!H 1[02])(.) (\d+) \w+ (\d)\t([^\0]*)")


class Index:
    """The index at a path, or the user's own."""

    def __init__(self, git: Git, path: Path | None = None) -> None:
        self._git = git
        self._path = path

    def run(
        self, *arguments: str | bytes, feed: bytes | None = None, settings: Sequence[str] = ()
    ) -> CompletedProcess[bytes]:
        ours = _SETTINGS if self._path else ()
        return self._git.run(*arguments, feed=feed, index=self._path, settings=(*ours, *settings))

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
        self.gitlinks = {file for _, mode, _, file in unusual if mode == "160000"}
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
        with ThreadPoolExecutor(1) as beside:
            others = beside.submit(self.files, "--others", *exclusions)
            modified = self.run("diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
            return set(paths.split(modified.stdout)), others.result()

    def take(self, files: Collection[str]) -> None:
        """Take in these files, or their deletion. One that cannot be read stays as it was."""
        gone, present = [], []
        for file in files:
            path = f"{self._git.folder}/{file}"
            if not _can_be_staged(path):
                gone.append(file)
            elif os.access(path, os.R_OK, follow_symlinks=False):
                present.append(file)
        self.drop(gone)
        self.update(present, "--add", "--remove", "--replace")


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
