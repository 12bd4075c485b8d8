"""Finding the work in a work tree, without touching the user's index."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git import submodules
from treadle.adapters.git.dependencies import (
    CACHE_EXCLUSIONS,
    without_caches,
)
from treadle.adapters.git.folders import Folders
from treadle.adapters.git.git import Call, GitError
from treadle.adapters.git.ledger import Author, FileRecord, Ledger, stamp_of
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Index, PrivateIndex, Tree


class ScanResult(NamedTuple):
    tree: str
    changed: Sequence[str] | None
    """The files taken in since the scan before. None if that is not known."""


class Scanner:
    """Follows a work tree with a private index. Methods block.

    The index holds what the user's does, as it is on disk now, and those untracked files that the
    ledger finds to be work. The user's own index, branch and stash are not touched.
    What an instance remembers is only a cache.
    """

    def __init__(self, git: Repository, scratch: Path, ledger: Ledger) -> None:
        self._git, self._scratch, self._ledger = git, scratch, ledger
        self._index: PrivateIndex | None = None
        self._untracked: list[str] = []
        """As git last listed them."""
        self._folders: Folders | None = None
        self._rules: object = None
        """Changes when something other than a .gitignore may have changed which files are work."""
        self.tree = ""
        """The work as the last scan saw it, with anything private still in it."""

    @property
    def index(self) -> PrivateIndex:
        assert self._index
        return self._index

    def scan(self, *, after_work: bool = False) -> ScanResult:
        """`after_work` says that files have likely changed. It affects only the time taken."""
        rules, known, self._rules = self._rules_now(), self._rules, None
        try:
            can_follow = rules == known and self.index.path.exists()
            scan = self._follow(after_work=after_work) if can_follow else None
        except GitError:  # `git gc` may have pruned what the private index names.
            scan = None
        scan = scan or self._begin()
        if moved := self._moved():
            self._take(moved)
            scan = ScanResult(self.tree, None)
        self._rules, self._ledger.entries.tree = rules, self.tree
        return scan

    def _moved(self) -> list[str]:
        """Renaming a folder leaves its files' times as they were, so they are known by content."""
        entries, git = self._ledger.entries, self._git
        if not entries.tree or entries.tree == self.tree:
            return []
        old = [path for path, note in entries.outside.items() if note.uncovered and note.digest]
        if not old:
            return []
        with suppress(GitError):  # `git gc` may have pruned the older tree.
            changes = Tree(git, entries.tree).changes(Tree(git, self.tree))
            gone = {one.old.id for one in changes.values() if one.old and not one.new}
            moved = [path for path, blob in git.blobs_of(old if gone else []) if blob in gone]
            for path in moved:
                del entries.outside[path]
            entries.work.update(moved)
            return moved
        return []

    def note_untracked(self, since: int) -> None:
        """Only see whose the untracked files are now, which takes far less than a scan.

        `since` is a moment just after the last scan, by the file system's clock.
        """
        self._folders = self._folders or Folders(self._git.folder, self._ignored_folders())
        if not self._folders.unchanged_since(since):
            self._untracked = self.index.files("--others", *CACHE_EXCLUSIONS)
        self._work_among(self._untracked)

    def _ignored_folders(self) -> Collection[str]:
        """Git also lists a folder whose files merely happen to be ignored, all of them."""
        listed = [path[:-1] for path in self.index.ignored() if path.endswith("/")]
        return self._git.ignore_rules(listed).keys()

    def is_stale(self) -> bool:
        return self._rules != self._rules_now()

    def forget(self) -> None:
        """Have the next scan begin afresh."""
        self._rules = None

    @contextmanager
    def staging(self, tree: str) -> Iterator[None]:
        """Within this, the user's index is brought to a tree that the private one may have."""
        current = tree == self.tree and not self.is_stale()
        yield
        self._rules = self._rules_now() if current else None

    def _follow(self, *, after_work: bool) -> ScanResult | None:
        with self.index.start_taking() if after_work else nullcontext() as started:
            changed = self._changes()
            if any(path.rpartition("/")[2] == ".gitignore" for path in changed):
                return None
            if changed:
                self._take(changed, started)
        return ScanResult(self.tree, changed)

    def _begin(self) -> ScanResult:
        self._index = index = PrivateIndex(self._git, self._scratch)
        self._folders = None
        entries = self._ledger.entries
        entries.work = set(filter(self._ledger.status, entries.work))
        swept_in = self._nested_repositories()
        index.gitlinks -= swept_in
        index.drop(swept_in)
        self._take([*index.unmerged, *self._changes()])
        return ScanResult(self.tree, None)

    def _take(self, files: Sequence[str], started: Call | None = None) -> None:
        self.index.take(files, started)
        self.tree = self.index.tree()

    def _nested_repositories(self) -> set[str]:
        """`git add --all` stages only the commit of such a one, which nobody else can fetch."""
        made = {path for path in self.index.gitlinks if self._maker_of(path) == "agent"}
        return made - submodules.declared(self._git) if made else made

    def _changes(self) -> list[str]:
        modified, self._untracked = self.index.changes(*CACHE_EXCLUSIONS)
        return [*modified, *self._work_among(self._untracked)]

    def _work_among(self, untracked: list[str]) -> list[str]:
        files = [file for path in without_caches(untracked) for file in self._files_at(path)]
        return self._ledger.select(files)

    def _files_at(self, path: str) -> list[str]:
        """A repository that the agent made is so many files, unless it is a submodule."""
        folder, entries = path.rstrip("/"), self._ledger.entries
        if folder == path:
            return [path]
        if folder in submodules.declared(self._git) and self._git.at(folder).head().commit:
            self.index.gitlinks.add(folder)
            entries.work.add(folder)
            return [folder]
        if folder in entries.outside or (maker := self._maker_of(folder)) is None:
            return []
        if maker in ("check", "person"):
            entries.outside[folder] = FileRecord(maker, (0, 0, 0), fixed=True)
            return []
        inner = Index(self._git.at(folder)).files("--cached", "--others", *CACHE_EXCLUSIONS)
        names = {path + name for name in without_caches(inner)}
        files = [file for name in names for file in self._files_at(name)]
        return list(set(files) - self._git.ignore_rules(files).keys())

    def _maker_of(self, repository: str) -> Author | None:
        """None if it has no history of its own, as a linked worktree does not."""
        status = self._ledger.status(f"{repository}/.git/config")
        return self._ledger.timeline.wrote(status) if status else None

    def _rules_now(self) -> object:
        files = self._git.common_folder / "info/exclude", self._git.own_folder / "index"
        found = [path.stat() if path.exists() else None for path in files]
        return [status and (status.st_ino, stamp_of(status)) for status in found]
