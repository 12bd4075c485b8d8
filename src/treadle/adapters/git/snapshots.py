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
    is_cache_folder,
    is_dependency_folder,
)
from treadle.adapters.git.disk import Disk
from treadle.adapters.git.git import BRANCHES, GitError
from treadle.adapters.git.ledger import Ledger, digest_of
from treadle.adapters.git.outside import Outside
from treadle.adapters.git.personal import PersonalEdits
from treadle.adapters.git.privacy import MAX_READ, Privacy
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.scanner import Scanner, ScanResult
from treadle.adapters.git.trees import AS_STORED, PrivateIndex, Tree

MAX_LENT = 5_000  # Of a person's files outside the work that are remembered, shortest paths first.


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
        return self.git.saved_folder / self.assignment.id

    def snapshot(self, *, rewrite: bool = False) -> WorkSnapshot:
        """The work as it is now. `rewrite` is for a branch that the track commits on."""
        taken = self.take(rewrite=rewrite)
        self.save_ledger()
        return taken

    def take(self, *, rewrite: bool, after_work: bool = False) -> WorkSnapshot:
        """A snapshot, for a caller that will `save_ledger` itself."""
        with self._explained():
            self.commits.vet(rewrite=rewrite)
            return self._scan(after_work=after_work)

    def save_ledger(self) -> None:
        with self._explained():
            self.ledger.save()

    def peek(self) -> WorkSnapshot:
        """For an observer: it records nothing, and its head has nothing private in its history."""
        with self._explained():
            self.commits.vet(rewrite=False)
            return self._scan()._replace(head=self.ledger.entries.clean_head)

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
        """This is slow where there is a large `node_modules`."""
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

    def _scan(self, *, after_work: bool = False) -> WorkSnapshot:
        last, self._last = self._last, None
        scan, clean = self.scanner.scan(after_work=after_work), self.commits.clean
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
