"""Finding a snapshot's place in a branch's history, since the log knows trees and not commits."""

from typing import NamedTuple

from treadle.adapters.git.git import text
from treadle.adapters.git.repository import Repository

MAX_COMMITS = 10_000  # Searched from the tip. No track's work lies further back.


class DatedCommit(NamedTuple):
    id: str
    tree: str
    time: int


class History:
    """The first parents of a tip, newest first."""

    def __init__(self, git: Repository, tip: str) -> None:
        listing = ("--first-parent", f"--max-count={MAX_COMMITS}", "--format=%H %T %ct")
        rows = text(git.run("rev-list", "--no-commit-header", *listing, tip, "--").stdout)
        self._git = git
        self._commits = [
            DatedCommit(commit, tree, int(time))
            for commit, tree, time in map(str.split, rows.splitlines())
        ]

    def beneath(self, tree: str, time: float) -> DatedCommit:
        """The commit that has this tree, or else the tip as it was when the tree was recorded."""
        exact = (commit for commit in self._commits if commit.tree == tree)
        earlier = (commit for commit in self._commits if commit.time <= time)
        return next(exact, None) or next(earlier, self._commits[-1])

    def commit_of(self, tree: str, time: float, message: str) -> str:
        """A commit with exactly this tree. One that has to be made is on no branch."""
        parent = self.beneath(tree, time)
        return parent.id if parent.tree == tree else self._git.commit_tree(tree, message, parent.id)
