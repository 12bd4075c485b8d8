"""Snapshots of a work tree, the litter that checks leave in it, and commits of accepted work.

Work is what `git add --all` would stage, less the litter: root-relative literal paths, with folders
ending in "/". A file in the user's index is always work, even if it is ignored or was once litter.
"""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from treadle.workspace import paths
from treadle.workspace.disk import Disk
from treadle.workspace.git import LOCK_SECONDS, Git, GitError
from treadle.workspace.index import Index, PrivateIndex
from treadle.workspace.trees import Tree, spelled

MAX_LITTER = 1_000
"""Paths in all, old and new: they go in the log and on git's command line. Any more are work."""


class Snapshot(NamedTuple):
    tree: str
    head: str | None
    branch: str | None


class Swept(NamedTuple):
    litter: tuple[str, ...]
    """Only the paths that are new."""
    tree: str


class _Rules(NamedTuple):
    """Changes whenever something other than a .gitignore may have changed which files are work."""

    exclusions: object
    users_index: object


class _Capture(NamedTuple):
    tree: str
    whole: bool
    """Whether git could take in every file."""
    rules: _Rules
    forced: frozenset[bytes]
    """Excluded files that are work because the user's index holds them."""


class Workspace:
    """One track's work tree. Methods block, and are for one thread at a time.

    What an instance remembers only spares it processes: a new one gives the same answers.
    """

    def __init__(self, root: Path, scratch: Path, environment: Mapping[str, str]) -> None:
        self._git = Git(root, environment)
        self._scratch = scratch
        self._users = Index(self._git)
        self._private = PrivateIndex(self._git, scratch)
        self._skipped = scratch / "skipped"
        """Lists what git could not take into the last snapshot, lest a sweep think it new."""
        self._last: _Capture | None = None

    def snapshot(self, litter: Sequence[str]) -> Snapshot:
        """The work as it is now. The user's index, branch and stash are not touched."""
        with self._explained():
            last, self._last = self._last, None
            if last is None:
                self._private.tidy()
            try:
                self._last = self._save(litter, last, afresh=False)
            except GitError:
                # A power cut may have torn the private index, or `git gc` pruned what it names.
                self._last = self._save(litter, None, afresh=True)
            return Snapshot(self._last.tree, *self._git.head())

    def sweep(self, litter: Sequence[str]) -> Swept:
        """What has appeared since the last snapshot, and the tree without it. Saves nothing."""
        with self._explained(), self._private.draft(save=False) as draft:
            changes = draft.untracked(litter, "--modified", "-t")
            if not changes and self._last and self._last.rules == self._rules(litter):
                return Swept((), self._last.tree)
            skipped = set(paths.split(self._skipped.read_bytes()) if self._skipped.exists() else ())
            untracked = (change[2:] for change in changes if change.startswith(b"?"))
            found = [paths.spell(path) for path in untracked if path not in skipped]
            new = tuple(found[: max(0, MAX_LITTER - len(litter))])
            return Swept(new, self._capture(draft, (*litter, *new), self._last).tree)

    def keep(self, ref: str, tree: str) -> None:
        """Point a private ref straight at a tree, so that git never prunes it."""
        self._git.point(ref, tree)

    def lines_changed(self, old: str, new: str) -> int:
        """Added and removed. A file that is binary, empty or only renamed counts as one."""
        rows = self._git.run("diff-tree", "-r", "-M", "--numstat", old, new).stdout.splitlines()
        counts = (row.split(b"\t")[:2] for row in rows)
        return sum(max(1, sum(int(n) for n in pair if n.isdigit())) for pair in counts)

    def revert(self, now: str, to: str) -> tuple[str, ...]:
        """Make the work tree, which is at tree `now`, equal to `to`. Returns the paths that differ.

        It is safe to repeat. The user's index, ignored files and submodules are left alone.
        """
        wanted = Tree(self._git, to)
        changes = Tree(self._git, now).changes(wanted)
        files = {path: change.new for path, change in changes.items() if not change.is_submodule}
        added = {path for path in files if not files[path]}
        if rules := [path for path in files.keys() - added if Path(path).name == ".gitignore"]:
            # A file that merely ceased to be ignored was there all along.
            wanted.check_out(rules, self._scratch)
            added -= self._ignored(added)
        for path in added:
            Disk(self._git.folder).erase(path)
        if written := [path for path in files if files[path]]:
            wanted.check_out(written, self._scratch)
        return spelled(changes)

    def commit(self, message: str, litter: Sequence[str]) -> str | None:
        """Commit all work on the user's branch. None if all of it is committed already."""
        lock = self._git.own_folder / "index.lock"
        deadline = time.monotonic() + LOCK_SECONDS
        while lock.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        self._users.add(litter)
        if litter:
            self._users.add((), "--update")  # Litter that has since been added to git is work.
        compared = ("diff", "--cached", "--quiet", "--no-ext-diff", "--ignore-submodules=dirty")
        merging = (self._git.own_folder / "MERGE_HEAD").exists()  # Even if it changes no file.
        if not merging and self._git.run(*compared, allow=(0, 1)).returncode == 0:
            return None
        self._git.run(
            *("commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "--file=-"),
            feed=message.encode(),
            settings=self._git.missing_identity(),
        )
        return self._git.head().commit

    def _save(self, litter: Sequence[str], last: _Capture | None, *, afresh: bool) -> _Capture:
        with self._private.draft(save=True, afresh=afresh) as draft:
            capture = self._capture(draft, litter, last)
            if capture.whole:
                self._skipped.unlink(missing_ok=True)
            else:
                self._skipped.write_bytes(paths.join(draft.untracked(litter)))
        return capture

    def _capture(self, draft: Index, litter: Sequence[str], last: _Capture | None) -> _Capture:
        """Bring a draft, which `last` describes if it is known, in line with the work tree."""
        rules = self._rules(litter)
        added = draft.add(litter)
        if b".gitignore" in added.stdout:
            last = None
        forced = last.forced if last and last.rules == rules else self._users.excluded(litter)
        if not last or (last.forced, last.rules.exclusions) != (forced, rules.exclusions):
            # Adding never drops a file that was taken in before it came to be excluded.
            draft.update(draft.excluded(litter) - forced, "--force-remove")
        draft.force(forced)
        return _Capture(draft.tree(), added.returncode == 0, rules, forced)

    def _ignored(self, files: set[str]) -> set[str]:
        listing = paths.join(os.fsencode(f"./{path}") for path in files)
        found = self._git.run("check-ignore", "-z", "--stdin", feed=listing, allow=(0, 1)).stdout
        return {os.fsdecode(path).removeprefix("./") for path in paths.split(found)}

    def _rules(self, litter: Sequence[str]) -> _Rules:
        exclusions = (tuple(litter), _stamp(self._git.common_folder / "info/exclude"))
        return _Rules(exclusions, _stamp(self._git.own_folder / "index"))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise GitError(
                f"cannot keep snapshots in {self._scratch}: {error.strerror}. "
                "Make that folder writable, with free space on its disk."
            ) from error


def passing_snapshot(git: Git, litter: Sequence[str]) -> str:
    """The tree of the work as it is now, for an observer, who must not touch a track's index."""
    with TemporaryDirectory() as scratch:
        return Workspace(git.folder, Path(scratch), git.environment).snapshot(litter).tree


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
