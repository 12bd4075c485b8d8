"""A workspace's part in one repair: going to the red commit, and making the fix or shelving it."""

from collections.abc import Sequence

from treadle.text.excerpts import listed
from treadle.workspace.repository import Repository
from treadle.workspace.snapshots import passing_snapshot


class Fixing:
    """Methods block, and each is safe to repeat. None discards what is under no ref."""

    def __init__(
        self, git: Repository, branch: str | None, red: str, track: str, number: int
    ) -> None:
        self.git, self.branch, self.red = git, branch, red
        self.ref = f"refs/treadle/{track}/repair-{number}"
        self._published = f"refs/treadle/{track}/published"
        """The latest commit that the workspace and the remote branch were both at."""

    @property
    def published(self) -> str | None:
        return self.git.commit(self._published)

    def publish(self, commit: str) -> None:
        self.git.point(self._published, commit)

    def edits(self, litter: Sequence[str]) -> str:
        """How the workspace differs from its own branch's tip, in words. Empty if it does not."""
        if self.git.head().branch != self.branch:
            return f"{self.git.folder} is no longer on the branch {self.branch}."
        files = self.git.differing("HEAD", passing_snapshot(self.git, litter))
        files |= self.git.differing("--cached")
        return f"{self.git.folder} has edits to {listed(sorted(files))}." if files else ""

    def go_to_red(self, litter: Sequence[str], base: str | None) -> str:
        """Or say what is in the way. `base` is given for a worktree of Treadle's own."""
        if edits := self.edits(litter):
            return f"{edits} Push or remove them."
        head = self.git.head().commit
        if not self.git.is_ancestor("HEAD", self.red):
            if not head or not base or head not in (base, self.published):
                return f"{self.git.folder} has commits that are not pushed. Push or remove them."
            self.git.point(f"{self.ref}-before", head)  # A person has rewritten the branch.
        self.git.run("reset", "--quiet", "--keep", "--no-recurse-submodules", self.red)
        self.publish(self.red)
        return ""

    def moved_from(self, fix: str, litter: Sequence[str]) -> str:
        if edits := self.edits(litter):
            return f"{edits} Remove them, or push the fix yourself."
        if self.git.head().commit != fix:
            return f"{self.git.folder} has commits on top of the fix. Push or remove them."
        return ""

    def commit(self, tree: str, message: str) -> str:
        """One commit, so that nothing is pushed but the tree that was checked."""
        fix = self.git.commit(self.ref) or self._keep(tree, message)
        if self.git.head().branch == self.branch and not self.git.differing("HEAD", tree):
            self.git.run("update-ref", "-m", message, "HEAD", fix)
        return fix

    def shelve(self, fix: str | None, litter: Sequence[str], *, clear: bool) -> str | None:
        """Give the ref, if there is work. With `clear`, go back to the red commit afterwards."""
        tree = passing_snapshot(self.git, litter)
        kept = fix or self.git.commit(self.ref)
        if not kept and self.git.differing(self.red, tree):
            kept = self._keep(tree, f"Unfinished repair of CI on {self.red[:8]}")
        untouched = not self.git.differing(kept or self.red, tree)
        head = self.git.head()
        if clear and untouched and head.branch == self.branch and head.commit:
            if head.commit not in (self.red, kept):
                self.git.point(f"{self.ref}-commits", head.commit)
            self.git.run("read-tree", "--reset", tree)  # So that new files go too.
            self.git.run("reset", "--quiet", "--hard", "--no-recurse-submodules", self.red)
        return self.ref if kept else None

    def _keep(self, tree: str, message: str) -> str:
        self.git.point(self.ref, commit := self.git.commit_tree(tree, message, self.red))
        return commit
