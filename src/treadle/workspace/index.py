"""A private git index, which follows the work tree so that the user's never has to.

Git replaces an index and never writes into one. So each operation works on a draft, a hard link
under a name of its own, and a dead host's git or the lock that it left is in nobody's way. A link
also keeps the modification time, by which git knows which files are too fresh to trust.
"""

import os
import shutil
import stat
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import CompletedProcess

from treadle.workspace import paths
from treadle.workspace.git import Git, text

ABANDONED_SECONDS = 24 * 3600
"""A draft this old belongs to a host that died: git is never given nearly so long."""

# Whatever the repository's settings say, the index stands alone and no edit goes unseen.
_SETTINGS = (
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
)


class Index:
    """The index at a path, or the user's own."""

    def __init__(self, git: Git, path: Path | None = None) -> None:
        self._git = git
        self._path = path

    def run(
        self, *arguments: str | bytes, feed: bytes | None = None, allow: Sequence[int] = (0,)
    ) -> CompletedProcess[bytes]:
        settings = _SETTINGS if self._path else ()
        return self._git.run(
            *arguments, feed=feed, index=self._path, settings=settings, allow=allow
        )

    def files(self, *options: str | bytes) -> list[bytes]:
        return paths.split(self.run("ls-files", "-z", *options).stdout)

    def excluded(self, litter: Sequence[str]) -> frozenset[bytes]:
        """The files that it holds although they are ignored, or are litter."""
        return frozenset(self.files("--cached", "--ignored", *paths.ignoring(litter)))

    def untracked(self, litter: Sequence[str], *options: str) -> list[bytes]:
        """What it lacks, with wholly new folders collapsed."""
        collapsed = ("--others", "--directory", "--no-empty-directory")
        return self.files(*collapsed, *options, *paths.ignoring(litter))

    def add(self, litter: Sequence[str], which: str = "--all") -> CompletedProcess[bytes]:
        """Take in the work tree, and list the changes. Status 1 means that some were skipped.

        Git skips a file that it cannot read, and a nested repository that has no commit.
        """
        added = self.run(
            *("add", which, "--verbose", "--ignore-errors", "--no-warn-embedded-repo"),
            *("--pathspec-from-file=-", "--pathspec-file-nul"),
            feed=paths.all_but(litter),
            allow=(0, 1),
        )
        if b"failed to insert into database" in added.stderr:
            raise self._git.failure("add", added.stderr)
        return added

    def force(self, files: Collection[bytes]) -> None:
        """Take in these files, or their deletion, although they are excluded."""
        plain = [file for file in files if _plain(self._git.folder / os.fsdecode(file))]
        self.update(plain, "--add", "--remove", "--replace", "--ignore-skip-worktree-entries")

    def update(self, files: Collection[bytes], *options: str) -> None:
        if files:
            self.run("update-index", *options, "-z", "--stdin", feed=paths.join(files))

    def tree(self) -> str:
        return text(self.run("write-tree").stdout).strip()


class PrivateIndex:
    """The work tree as the last snapshot saw it."""

    def __init__(self, git: Git, scratch: Path) -> None:
        self._git = git
        self._saved = scratch.absolute() / "index"

    @contextmanager
    def draft(self, *, save: bool, afresh: bool = False) -> Iterator[Index]:
        """A copy to work on. With `save`, it becomes the private index if all goes well."""
        with drafting(self._saved.parent) as path:
            if afresh or not self._saved.exists():
                self._seed(path)
            else:
                path.hardlink_to(self._saved)
            yield Index(self._git, path)
            if save:
                path.replace(self._saved)

    def tidy(self) -> None:
        for path in self._saved.parent.glob("draft-*"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_ctime > ABANDONED_SECONDS:
                    path.unlink()

    def _seed(self, path: Path) -> None:
        """Start from the user's index, to spare hashing every file, without its blind spots."""
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with suppress(FileNotFoundError), (self._git.own_folder / "index").open("rb") as source:
            with path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
            written = os.fstat(source.fileno()).st_mtime_ns
            os.utime(path, ns=(written, written))
        index = Index(self._git, path)
        tagged = [(entry[:1], entry[2:]) for entry in index.files("-v")]
        index.update([file for tag, file in tagged if tag.islower()], "--no-assume-unchanged")
        # A skipped file that is absent belongs to a sparse checkout: it has not been deleted.
        skipped = (file for tag, file in tagged if tag in b"Ss")
        root = bytes(self._git.folder) + b"/"
        index.update([f for f in skipped if os.path.lexists(root + f)], "--no-skip-worktree")


@contextmanager
def drafting(scratch: Path) -> Iterator[Path]:
    """A path for an index that no other git has, and that is gone afterwards."""
    path = scratch.absolute() / f"draft-{os.urandom(8).hex()}"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def _plain(path: Path) -> bool:
    """False for what `git update-index` dies on: a folder, no permission, a link on the way."""
    if os.path.realpath(path.parent) != str(path.parent):
        return False
    try:
        mode = path.lstat().st_mode
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and os.access(path, os.R_OK))
