"""What a track's new commits bring in: private files, changes from the base, conflict markers.

What came from the base branch is not the agent's change, so it is left out of comparisons.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from treadle.actors.settings import Worktree
from treadle.actors.track.values import Withheld
from treadle.adapters.git.branch import TrackBranch
from treadle.adapters.git.git import BRANCHES, GitError, text
from treadle.adapters.git.ledger import Ledger
from treadle.adapters.git.lfs import read_contents
from treadle.adapters.git.privacy import Privacy
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Tree, TreeEntry

_PUSH = re.compile(rb"> (\d++) \S++\tupdate by push")

MAX_CONFLICT_READ = 20 * 2**20  # Bytes. Lock files conflict often, and are the largest that do.

_CONFLICT_START = re.compile(rb"^<{7,} ", re.MULTILINE)
_CONFLICT_END = re.compile(rb"^>{7,} ", re.MULTILINE)


class Commits:
    """Methods block. While HEAD stands still, `vet` looks at no commit again."""

    def __init__(
        self,
        git: Repository,
        branch: TrackBranch,
        worktree: Worktree | None,
        ledger: Ledger,
        privacy: Privacy,
        scratch: Path,
    ) -> None:
        self._git, self._branch, self._worktree = git, branch, worktree
        self._ledger, self._privacy, self._scratch = ledger, privacy, scratch
        self.heads: list[str] = []
        """HEAD and what is being merged into it, as they were last vetted."""
        self.leaked: dict[str, Withheld] = {}
        self._bases: dict[str, str | None] = {}

    @property
    def start(self) -> str | None:
        return self._worktree.base if self._worktree else self._ledger.entries.first_head

    @property
    def clean(self) -> list[str]:
        """Those commits that the work builds on, and that have nothing private in them."""
        entries = self._ledger.entries
        merging = [] if entries.leaking else self.heads[1:]
        return [entries.clean_head, *merging] if entries.clean_head else []

    def base_refs(self) -> list[str]:
        base = self._worktree.base_branch if self._worktree else None
        own, began = self._branch.name, self._ledger.timeline.began
        refs = find_base_refs(self._git, base, own, follow=not self._worktree)
        merged = self._git.refs(self._branch.merged_ref) if self._worktree else []
        return [*(ref for ref in refs if not pushed_since(self._git, ref, began)), *merged]

    def _moved_by_person(self) -> bool:
        """While checks run in a person's own checkout, it is they who commit and no check."""
        entries, log = self._ledger.entries, self._git.own_folder / "logs/HEAD"
        author = self._ledger.timeline.wrote(log.stat()) if log.exists() else None
        theirs = author == "person" or (author == "check" and not self._worktree)
        return theirs and not entries.leaking

    def _accept_as_persons(self, head: str) -> None:
        entries, git = self._ledger.entries, self._git
        if entries.lent and entries.clean_head and entries.clean_head != head:
            with suppress(GitError):  # `git gc` may have pruned the older one.
                changes = Tree(git, entries.clean_head).changes(Tree(git, head))
                self._ledger.release(path for path, one in changes.items() if one.new)
        entries.clean_head = head
        entries.persons_tips = list(filter(None, (head, self._branch.tip())))

    def add_own(self, commit: str, parent: str | None) -> None:
        """Treadle's commit needs no vetting, and has no more of the base than its parents."""
        entries = self._ledger.entries
        if self.heads[:1] == [parent] and self._heads_now() == [commit] and not entries.leaking:
            self.heads, entries.clean_head = [commit], commit

    def vet(self, *, rewrite: bool, after_turn: bool = False) -> None:
        """Look for what is private in the new commits.

        With `rewrite`, HEAD is brought back onto the track's branch if it can be, and what is
        private is taken out of that branch's history. In a worktree, unsigned commits are signed
        if the person's settings ask.
        """
        entries, branch, heads = self._ledger.entries, self._branch, self._heads_now()
        off_branch = rewrite and (entries.leaking or self._git.head().branch != branch.name)
        if heads == self.heads and not off_branch:
            return
        if heads and not after_turn and self._moved_by_person():
            self._accept_as_persons(heads[0])
        side = self._git.head().branch if self._worktree and rewrite else None
        if committable := rewrite and not branch.obstacle():
            branch.reattach()
        entries.first_head = entries.first_head or next(iter(heads), None)
        if (since := entries.clean_head or entries.first_head) is None:
            return
        entries.clean_head = since
        tip = branch.tip() if rewrite else None
        new, self.leaked = self._leaks([*heads, *filter(None, [tip])], since)
        if rewrite and (self.leaked or (self._worktree and branch.lack_signatures(new))):
            branch.rewrite(new, self._cleaned, None if side in entries.branches else side)
            _, self.leaked = self._leaks(heads := self._heads_now(), since)
        if rewrite and tip != since:
            branch.keep_if_dropped(since)
        entries.leaking = bool(self.leaked)
        off_branch = rewrite and not committable and self._git.head().branch != branch.name
        entries.clean_head = heads[0] if heads and not (self.leaked or off_branch) else since
        self.heads, self._bases = heads, {}

    def _leaks(self, tips: list[str], since: str) -> tuple[list[list[str]], dict[str, Withheld]]:
        new, entries = [], self._ledger.entries
        if {*tips} - {since}:
            theirs = filter(None, (entries.first_head, *entries.persons_tips))
            new = self._branch.unshared(tips, since, [*self.base_refs(), *theirs])
        leaks = [self._private_in(commit, parents) for commit, *parents in new]
        return new, {path: one for leak in leaks for path, one in leak.items()}

    def base(self, origin: str) -> str | None:
        """If the base branch has been merged in, the tree `origin` with what that brought."""
        if origin not in self._bases:
            git, start, tree = self._git, self.start, None
            moved = start and self.heads not in ([], [start])
            if start and moved and (span := merged_in(git, start, self.heads, self.base_refs())):
                tree = rebased_tree(git, origin, *span, self._scratch)
            self._bases[origin] = tree
        return self._bases[origin]

    def _heads_now(self) -> list[str]:
        head = self._git.head().commit
        return [head, *self._git.merging()] if head else []

    def _private_in(self, commit: str, parents: Sequence[str]) -> dict[str, Withheld]:
        return self._privacy.withheld(parents or self.clean[:1], commit, self._ledger)

    def _cleaned(self, commit: str, parents: list[str]) -> str:
        parent, private = (parents or self.clean)[0], self._private_in(commit, parents)
        return self._privacy.without(private, self._git.tree_of(commit), parent, self._scratch)


def find_base_refs(
    git: Repository, base: str | None, own: str | None, *, follow: bool
) -> list[str]:
    """The base branch, here and on each remote. If none was recorded, the default branch.

    To `follow` is to count what others push to the track's own branch too.
    """
    usual = ["main", "master"]
    if base is None:
        pointers = git.words("for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/*/HEAD")
        usual = pointers or usual
    names = [name for name in ([base] if base else usual) if name != own]
    patterns = [f"{at}{name}" for name in names for at in (BRANCHES, "refs/remotes/*/")]
    patterns += [f"refs/remotes/*/{own}"] if follow and own else []
    return git.refs(*patterns) if patterns else []


def pushed_since(git: Repository, ref: str, moment: int) -> bool:
    """Whether a push moved the ref. The agent's commits would then pass for the base's."""
    log = git.common_folder / "logs" / ref
    pushes = _PUSH.findall(log.read_bytes()) if log.is_file() else []
    return any(int(second) >= moment // 10**9 for second in pushes)


def merged_in(
    git: Repository, start: str, heads: Sequence[str], refs: Sequence[str]
) -> tuple[str, str] | None:
    """The last commit of the base that `start` had, and the later one that `heads` have."""

    def shared(commit: str) -> list[str]:
        return text(git.run("merge-base", commit, *refs, allow=(0, 1, 128)).stdout).split()

    if not refs or not (then := shared(start)):
        return None
    now = then[0]
    for commit in (commit for head in heads for commit in shared(head)):
        now = commit if commit != now and git.is_ancestor(now, commit) else now
    return (then[0], now) if now != then[0] else None


def rebased_tree(git: Repository, origin: str, old: str, new: str, scratch: Path) -> str:
    """The tree that a track would have begun with, had the base been at `new` and not at `old`."""
    ours = Tree(git, old).changes(Tree(git, origin))
    edits = {}
    for path, (was, now) in Tree(git, old).changes(Tree(git, new)).items():
        edits[path] = _merged_entry(git, was, ours[path].new, now) if path in ours else now
    return Tree(git, origin).amended(edits, scratch).name


def _merged_entry(git: Repository, *entries: TreeEntry | None) -> TreeEntry | None:
    """Merge one file three ways. In a conflict, the base's version wins."""
    was, ours, theirs = entries
    if not (was and ours and theirs and was.is_file and ours.is_file and theirs.is_file):
        return theirs
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "was", "theirs")]
        for file, entry in zip(files, (ours, was, theirs), strict=True):
            file.write_bytes(git.run("cat-file", "blob", entry.id).stdout)
        if git.run("merge-file", "--theirs", *map(os.fspath, files), allow=range(256)).returncode:
            return theirs
        return TreeEntry(
            theirs.mode, git.words("hash-object", "-w", "--no-filters", str(files[0]))[0]
        )


def markers_in(data: bytes) -> int:
    return (
        min(len(_CONFLICT_START.findall(data)), len(_CONFLICT_END.findall(data)))
        if b"<<<<<<< " in data
        else 0
    )


def conflicted_files(
    git: Repository, olds: Sequence[str], tree: str, *, merged: bool = True
) -> list[str]:
    """The files with more markers than they have in any of `olds`.

    A test or a page may well be about conflicts, if it is new or git has `merged` nothing.
    """
    sides = [Tree(git, old).changes(Tree(git, tree)) for old in dict.fromkeys(olds)]
    files = {path: change.new for path, change in sides[0].items()}
    changed = {path: new for path, new in files.items() if new and all(path in s for s in sides)}
    counts = _count_markers(git, {new.id for new in changed.values()})
    found = []
    for path, new in changed.items():
        if count := counts.get(new.id):
            before = {old.id for side in sides if (old := side[path].old)}
            if count > max(_count_markers(git, before).values(), default=0) and (
                (before and merged) or not _may_quote_markers(path)
            ):
                found.append(path)
    return found


def _count_markers(git: Repository, ids: set[str]) -> dict[str, int]:
    """Git LFS stores a pointer that has markers as if it were the file, under a clean pointer."""
    return {one: markers_in(data) for one, data in read_contents(git, ids, MAX_CONFLICT_READ)}


def _may_quote_markers(path: str) -> bool:
    from treadle.adapters.git.guard.conventions import TESTS  # Slow to load, and seldom needed.

    return path in TESTS or path.endswith((".md", ".mdx", ".rst"))
