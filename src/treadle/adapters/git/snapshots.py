"""One track's work tree, and snapshots of the work in it.

A snapshot is the one tree that is checked, recorded and delivered. The `Scanner` finds the work,
the `ledger` says whose each untracked file is, and `privacy` what must be left out.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.settings import Assignment
from treadle.actors.track.state import Track
from treadle.actors.track.values import Withheld
from treadle.adapters.git import paths, submodules
from treadle.adapters.git.branch import Committed, TrackBranch
from treadle.adapters.git.commits import MAX_CONFLICT_READ, Commits, conflicted_files, markers_in
from treadle.adapters.git.dependencies import (
    CACHE_EXCLUSIONS,
    is_cache_folder,
    is_dependency_folder,
    without_caches,
)
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.git import GitError
from treadle.adapters.git.ledger import Author, FileRecord, Ledger, digest_of, stamp_of
from treadle.adapters.git.outside import Outside
from treadle.adapters.git.personal import PersonalEdits
from treadle.adapters.git.privacy import MAX_READ, Privacy
from treadle.adapters.git.repository import BRANCHES, Repository
from treadle.adapters.git.trees import AS_STORED, Index, PrivateIndex, Tree

MAX_LENT = 5_000  # Of a person's files outside the work that are remembered: the shallowest.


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
        self._rules: object = None
        """Changes when something other than a .gitignore may have changed which files are work."""
        self.tree = ""
        """The work as the last scan saw it, with anything private still in it."""

    @property
    def index(self) -> PrivateIndex:
        assert self._index
        return self._index

    def scan(self) -> ScanResult:
        rules, known, self._rules = self._rules_now(), self._rules, None
        try:
            scan = self._follow() if rules == known and self.index.path.exists() else None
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

    def note_untracked(self) -> None:
        """Only see whose the untracked files are now, which takes far less than a scan."""
        self._work_among(self.index.files("--others", *CACHE_EXCLUSIONS))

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

    def _follow(self) -> ScanResult | None:
        changed = self._changes()
        if any(path.rpartition("/")[2] == ".gitignore" for path in changed):
            return None
        if changed:
            self._take(changed)
        return ScanResult(self.tree, changed)

    def _begin(self) -> ScanResult:
        self._index = index = PrivateIndex(self._git, self._scratch)
        entries = self._ledger.entries
        entries.work = set(filter(self._ledger.status, entries.work))
        swept_in = self._nested_repositories()
        index.gitlinks -= swept_in
        index.drop(swept_in)
        self._take([*index.unmerged, *self._changes()])
        return ScanResult(self.tree, None)

    def _take(self, files: Sequence[str]) -> None:
        self.index.take(files)
        self.tree = self.index.tree()

    def _nested_repositories(self) -> set[str]:
        """`git add --all` stages only the commit of such a one, which nobody else can fetch."""
        made = {path for path in self.index.gitlinks if self._maker_of(path) == "agent"}
        return made - submodules.declared(self._git) if made else made

    def _changes(self) -> list[str]:
        modified, untracked = self.index.changes(*CACHE_EXCLUSIONS)
        return [*modified, *self._work_among(untracked)]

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


class WorkSnapshot(NamedTuple):
    tree: str
    head: str | None
    withheld: Mapping[str, Withheld]
    """The files that `tree` has as they were, or not at all."""


class Workspace:
    """Methods block, and are for one thread at a time. Making one does no I/O.

    Its memory only saves git calls: a new one gives the same answers.
    """

    def __init__(
        self,
        assignment: Assignment,
        scratch: Path,
        environment: Mapping[str, str],
        copy: Sequence[str] = (),
        check_artifacts: Sequence[str] = (),
    ) -> None:
        self.git = git = Repository(Path(assignment.workspace), environment)
        self.scratch, self.assignment, self._check_artifacts = scratch, assignment, check_artifacts
        first = assignment.first_commit if assignment.worktree else None
        self.branch = TrackBranch(git, assignment.name, assignment.branch, first)
        source = Repository(Path(assignment.repository, assignment.subfolder), environment)
        self.privacy = Privacy(
            git, Path(assignment.repository), lambda: source.untracked(copy if first else ())
        )
        self._last: WorkSnapshot | None = None
        self._clean: list[str] = []
        """The commits that the last snapshot was compared with."""
        self._may_be_conflicted = True

    @cached_property
    def ledger(self) -> Ledger:
        """The items that have a worktree in turn share one."""
        assignment = self.assignment
        folder = (
            self.git.own_folder / "treadle" / ("items" if assignment.is_item else assignment.id)
        )
        return Ledger(self.git.folder, folder, self._check_artifacts)

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner(self.git, self.scratch, self.ledger)

    @property
    def index(self) -> PrivateIndex:
        return self.scanner.index

    @cached_property
    def commits(self) -> Commits:
        worktree = self.assignment.worktree
        return Commits(self.git, self.branch, worktree, self.ledger, self.privacy, self.scratch)

    @cached_property
    def personal(self) -> PersonalEdits:
        return PersonalEdits(self.git, self.ledger, self.scratch / "copies", self.saved)

    @property
    def saved(self) -> Path:
        """For what would otherwise be lost. It outlasts `git clean`, the worktree and the track."""
        return self.git.common_folder / "treadle-saved" / self.assignment.id

    def snapshot(self, *, rewrite: bool = False) -> WorkSnapshot:
        """The work as it is now. `rewrite` is for a branch that the track commits on."""
        with self._explained():
            self.commits.vet(rewrite=rewrite)
            taken = self._take()
            self.ledger.save()
            return taken

    def peek(self) -> WorkSnapshot:
        """For an observer: it records nothing, and its head has nothing private in its history."""
        with self._explained():
            self.commits.vet(rewrite=False)
            return self._take()._replace(head=self.ledger.entries.clean_head)

    def take_over(self, apart_from: Collection[Path] = ()) -> None:
        """Note what a person has done here, before an agent can change or commit it."""
        with self._explained():
            self.commits.vet(rewrite=False)
            ledger, entries, tree = self.ledger, self.ledger.entries, self.scanner.scan().tree
            self._last, heads = None, self.commits.heads
            uncommitted = Tree(self.git, heads[0]).changes(Tree(self.git, tree)) if heads else {}
            entries.work |= {
                path for path in uncommitted if not uncommitted[path].old
            } - entries.staged
            for path in self.index.overlooked.intersection(uncommitted):
                if (status := ledger.status(path)) and ledger.timeline.wrote(status) == "person":
                    entries.hidden.add(path)
            entries.hidden &= self.index.overlooked
            if self.assignment.worktree:
                entries.branches = {ref.removeprefix(BRANCHES) for ref in self.git.refs(BRANCHES)}
            theirs = self.outside_by_hand(apart_from).written_by("person").values()
            lent = sorted((path for files in theirs for path in files), key=len)[:MAX_LENT]
            entries.lent.update(lent)
            entries.by_hand.update(lent if self.assignment.worktree else ())
            private = list(filter(self.privacy.is_private, lent))
            ledger.keep_private(private)
            self.personal.note(uncommitted, private)
            ledger.save()

    def outside(self, apart_from: Collection[Path] = ()) -> Outside:
        """This is slow where there is a large `node_modules`, so only a COMPLETE and `gc` ask."""
        withheld, places = self.peek().withheld, self.index.files("--others", "--directory")
        places += submodules.ignored_in(self.git, self.index.gitlinks)
        return Outside(self.git, self.ledger, places, withheld, apart_from)

    def outside_by_hand(self, apart_from: Collection[Path] = ()) -> Outside:
        """As of the last scan, and with no folder of dependencies or cache."""
        folders = (
            (place, self.git.folder / place)
            for place in self.index.files("--others", "--directory")
        )
        places = [
            at for at, path in folders if not (is_dependency_folder(path) or is_cache_folder(path))
        ]
        return Outside(self.git, self.ledger, places, (), apart_from)

    def _take(self) -> WorkSnapshot:
        last, self._last = self._last, None
        scan, clean = self.scanner.scan(), self.commits.clean
        head = self.commits.heads[0] if self.commits.heads else None
        known = last if clean == self._clean else None
        if known and scan.changed == []:
            self._last = known._replace(head=head)
            return self._last
        withheld, tree = {}, scan.tree
        if (self._may_be_private(scan) or not known or known.withheld) and clean:
            withheld = self.privacy.withheld(clean, tree, self.ledger)
            tree = self.privacy.without(withheld, tree, clean[0], self.scratch)
        personal = (path for path in withheld if withheld[path].kind == "personal")
        self.ledger.entries.staged = set(personal)
        self._last, self._clean = WorkSnapshot(tree, head, withheld), clean
        return self._last

    def _may_be_private(self, scan: ScanResult) -> bool:
        """Whether the changed files may hold something private. Also notes conflict markers."""
        disk, private = Disk(self.git.folder), scan.changed is None
        hidden = self.ledger.entries.hidden
        self._may_be_conflicted |= scan.changed is None
        for path in scan.changed or ():
            with suppress(PermissionError):
                if content := disk.read(path, limit=MAX_CONFLICT_READ):
                    self._may_be_conflicted |= bool(markers_in(content.data))
                    private = (
                        private
                        or path in hidden
                        or self.privacy.may_matter(path, content.data[:MAX_READ])
                    )
        return private

    def withheld(self, taken: WorkSnapshot) -> tuple[Withheld, ...]:
        """All that is private, and that git would have taken or the agent has committed."""
        found = {}
        for path, note in self.ledger.entries.outside.items():
            if note.uncovered and self.privacy.is_private(path):
                copied = path in self.privacy.copied
                found[path] = Withheld(paths.spell(path), "copied" if copied else "personal")
            elif note.author == "agent" and not note.fixed:
                found[path] = Withheld(paths.spell(path), "large")
        found |= taken.withheld
        found |= {path: replace(one, committed=True) for path, one in self.commits.leaked.items()}
        return tuple(found[path] for path in sorted(found))

    def conflicted(self, tree: str) -> list[str]:
        """The files in which a merge has left its markers."""
        commits = self.commits
        if not self._may_be_conflicted or not commits.start:
            return []
        olds = [commits.start, *commits.base_refs(), *self.git.merging()]
        traces = (self.git.own_folder / name for name in ("ORIG_HEAD", "AUTO_MERGE"))
        times = (trace.stat().st_ctime_ns for trace in traces if trace.exists())
        merged = (
            bool(self.git.merging() or self.index.unmerged)
            or max(times, default=0) > self.ledger.timeline.began
        )
        found = conflicted_files(self.git, olds, tree, merged=merged)
        self._may_be_conflicted = bool(found)
        return found

    def commit(self, tree: str, message: str, seen: str | None) -> Committed:
        """`seen` is the commit that was checked out when the tree was recorded."""
        with self._explained():
            with self.scanner.staging(tree):
                made = self.branch.commit(tree, message, seen, self.scratch)
            if not made.exact:
                self.scanner.forget()
            elif made.commit:
                self.commits.add_own(made.commit, seen)
                self._clean = self.commits.clean
                self.ledger.save()
            return made

    def revert(self, now: WorkSnapshot, to: str) -> None:
        """Make the work, which is as in `now`, equal to the tree `to`. It is safe to repeat.

        The user's index, ignored files and submodules are left alone. A file that is in the way,
        and that `now` does not hold, is saved first.
        """
        disk, wanted = Disk(self.git.folder), Tree(self.git, to)
        changes = Tree(self.git, now.tree).changes(wanted)
        files = {path: change for path, change in changes.items() if not change.is_submodule}
        written = [path for path in files if files[path].new]
        unheld = {path for path in files if not files[path].old or path in now.withheld}
        in_the_way = {one for path in written for one in disk.obstacles(path)} - files.keys()
        for path in unheld | in_the_way:
            if content := disk.read(path):
                Disk(self.saved).write(f"replaced/{path}.{digest_of(content.data)[:8]}", content)
        added = {path for path in files if not files[path].new}
        if rules := [path for path in written if Path(path).name == ".gitignore"]:
            # A file that merely ceased to be ignored was there all along.
            wanted.check_out(rules, self.scratch, settings=AS_STORED)
            added -= self.git.ignore_rules(added).keys()
        originals = self.personal.originals()
        for path in added:
            disk.erase(path)
            if (one := originals.get(path)) and (copy := Disk(one.copy.parent).read(one.copy.name)):
                disk.write(path, copy)
                self.ledger.give_back(path)
        if written:
            wanted.check_out(written, self.scratch)
        self.ledger.entries.work |= {path for path in written if not files[path].old}
        self.ledger.save()
        self.scanner.forget()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise GitError(
                f"cannot keep snapshots in {error.filename or self.scratch}: {error.strerror}. "
                "Make that folder writable, with free space on its disk."
            ) from error


@contextmanager
def observing(track: Track, environment: Mapping[str, str]) -> Iterator[Workspace]:
    """For a process that is not the track's host, and must not touch its index."""
    with TemporaryDirectory() as scratch:
        copy, check_artifacts = track.settings.copy, track.work.check_artifacts
        yield Workspace(track.assignment, Path(scratch), environment, copy, check_artifacts)


def peek(track: Track, environment: Mapping[str, str]) -> WorkSnapshot:
    with observing(track, environment) as workspace:
        return workspace.peek()
