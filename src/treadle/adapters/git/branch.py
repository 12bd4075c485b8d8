"""A track's branch, whatever the agent has done to HEAD, the index or a merge.

Treadle commits the very tree that was checked, on this branch and on no other.
"""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git.git import BRANCHES, LOCK_SECONDS, text
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import Tree
from treadle.text.git import fetched_ref, merged_ref, published_ref, rewritten_ref

UNDER_WAY = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisection",
}

_PENDING = ("MERGE_HEAD", "rebase-merge/orig-head", "rebase-apply/orig-head")
"""Files that name commits to which a merge or a rebase under way will come back."""

_REWRITTEN = "Leave out private files, or sign"
_SIGNATURE = re.compile(rb"^gpgsig\S* .*\n(?: .*\n)*", re.MULTILINE)


class Committed(NamedTuple):
    commit: str | None
    """None if the branch had the work already."""
    exact: bool = True
    """False if somebody else's commit came in between, so that the tree is not the one given."""


class TrackBranch:
    """Methods block, and each is safe to repeat."""

    def __init__(self, git: Repository, track: str, name: str | None, first: str | None) -> None:
        """`first` is the commit that a worktree was made from. In place there is none."""
        self._git, self._track, self.name, self._first = git, track, name, first
        self._ref = f"{BRANCHES}{name}" if name else "HEAD"
        self.merged_ref = merged_ref(track)
        self._valid_tip: str | None = first
        """A tip that is known to descend from the first commit."""
        self._made: dict[str, str] = {}
        """The tree of the last commit that was made here, by that commit."""

    def obstacle(self) -> str:
        """Why work cannot be committed in git's present state. Empty if it can."""
        git, head = self._git, self._git.head()
        for marker, operation in UNDER_WAY.items():
            if (git.own_folder / marker).exists():
                return f"a {operation} is under way"
        if self._first is None:  # In a person's checkout, a merge or a switch may be theirs.
            if head.branch != self.name:
                return f"HEAD is {_place(head.branch)}, and no longer {_place(self.name)}"
            return "a merge is under way" if git.merging() else ""
        if head.commit is None:
            return f"HEAD is {_place(head.branch)}, which has no commit"
        if (tip := self.tip()) and tip != head.commit and not git.is_ancestor(tip, head.commit):
            return f"HEAD is {_place(head.branch)}, and lacks commits of the branch {self.name}"
        if head.commit != self._valid_tip and not self._descends(head.commit):
            return f"HEAD no longer descends from {self._first[:8]}, where the track began"
        self._valid_tip = head.commit
        return ""

    def _descends(self, commit: str) -> bool:
        """A person may have rewritten the remote's branch, which the worktree then followed."""
        roots = self._first, self._git.commit(published_ref(self._track))
        return any(root and self._git.is_ancestor(root, commit) for root in roots)

    def reattach(self) -> None:
        """With no obstacle, bring the branch to HEAD and HEAD onto it. No other branch moves."""
        head = self._git.head()
        if head.branch != self.name and head.commit:
            self._git.run("update-ref", "-m", "Follow HEAD", self._ref, head.commit)
            self._git.run("symbolic-ref", "HEAD", self._ref)

    def keep_if_dropped(self, tip: str) -> None:
        """The branch was once here, so its commits may be a person's or accepted work."""
        now = self.tip()
        if now and self._git.commit(tip) and not self._git.is_ancestor(tip, now):
            self._git.point(rewritten_ref(self._track, tip), tip)

    def commit(self, tree: str, message: str, seen: str | None, scratch: Path) -> Committed:
        """`seen` is the tip when the tree was recorded. What was committed since is not undone."""
        git, tip = self._git, self.tip()
        here = git.head().branch == self.name
        if not (parent := tip or seen or self._first) or not (here or self.name):
            return Committed(None)
        wanted, merging = tree, git.merging() if here and self._first else []
        if seen and seen != parent:
            since = Tree(git, seen).changes(Tree(git, parent))
            tree = Tree(git, tree).amended({p: one.new for p, one in since.items()}, scratch).name
        parents = [parent, *(one for one in merging if not git.is_ancestor(one, parent))]
        made = None
        if len(parents) > 1 or (self._made.get(parent) or git.tree_of(parent)) != tree:
            made = self._valid_tip = git.signed(git.commit_tree(tree, message, *parents))
            self._made = {made: tree}
        if here:
            wait_for_index(git)
            git.run("read-tree", "--reset", "-i", tree)
            git.run("update-index", "-q", "--refresh", allow=(0, 1))
        if made:
            git.run("update-ref", "-m", message, self._ref, made, tip or "")
        if merging:
            git.run("merge", "--quit")
        return Committed(made, tree == wanted)

    def tip(self) -> str | None:
        head = self._git.head()
        return head.commit if head.branch == self.name else self._git.commit(self._ref)

    def unshared(
        self, tips: Sequence[str], since: str, base_refs: Sequence[str]
    ) -> list[list[str]]:
        """The new commits that are only here, oldest first: each one's name and parents."""
        git, track = self._git, self._track
        shared = since, *base_refs, published_ref(track), fetched_ref(track), "--remotes"
        options = "--reverse", "--topo-order", "--parents", "--ignore-missing"
        listing = git.run("rev-list", *options, *tips, "--not", *shared, "--")
        return [line.split() for line in text(listing.stdout).splitlines()]

    def lack_signatures(self, commits: list[list[str]]) -> bool:
        """Whether any is unsigned, though the person's settings have commits signed."""
        if not commits or not self._git.signs():
            return False
        return not all(_SIGNATURE.search(self._read(commit)[0]) for commit, *_ in commits)

    def _read(self, commit: str) -> tuple[bytes, bytes]:
        header, _, message = self._git.run("cat-file", "commit", commit).stdout.partition(b"\n\n")
        return header + b"\n", message

    def rewrite(
        self, commits: list[list[str]], tree_for: Callable[[str, list[str]], str], side: str | None
    ) -> None:
        """Give commits other trees and any signature that is due, and keep messages and authors.

        The branch moves to them, and so does `side`, one that the agent made in its worktree.
        """
        git, new = self._git, dict[str, str]()
        for commit, *parents in commits:
            parents_now = [new.get(parent, parent) for parent in parents]
            tree = tree_for(commit, parents_now)
            same = tree == git.tree_of(commit) and parents_now == parents
            if same and not (self._first and self.lack_signatures([[commit]])):
                continue
            header, message = self._read(commit)
            rest = _SIGNATURE.sub(b"", header).splitlines(keepends=True)[1 + len(parents) :]
            lineage = "".join([f"tree {tree}\n", *(f"parent {one}\n" for one in parents_now)])
            content = b"".join([lineage.encode(), *rest, b"\n", message])
            stored = git.run("hash-object", "-t", "commit", "-w", "--stdin", feed=content)
            new[commit] = git.signed(text(stored.stdout).strip())
        for name in _PENDING if self._first else ():
            if (file := git.own_folder / name).exists():
                file.write_text(
                    "".join(f"{new.get(one, one)}\n" for one in file.read_text().split())
                )
        if (tip := self.tip()) in new and (self.name or not git.head().branch):
            git.run("update-ref", "-m", _REWRITTEN, self._ref, new[tip], tip)
        if side and (tip := git.commit(BRANCHES + side)) in new:
            git.run("update-ref", "-m", _REWRITTEN, BRANCHES + side, new[tip], tip)


def wait_for_index(git: Repository) -> None:
    lock, deadline = git.own_folder / "index.lock", time.monotonic() + LOCK_SECONDS
    while lock.exists() and time.monotonic() < deadline:
        time.sleep(0.02)


def _place(branch: str | None) -> str:
    return f"on the branch {branch}" if branch else "detached"
