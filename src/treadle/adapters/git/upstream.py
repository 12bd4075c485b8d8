"""A branch that is also on a remote: following what people push, and committing a repair."""

from treadle.actors.track.state import Track
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import peek
from treadle.text.git import private_ref, published_ref, rewritten_ref
from treadle.text.shorten import listed


class PublishedBranch:
    """Methods block, and each is safe to repeat. None discards what is under no ref."""

    def __init__(self, git: Repository, track: Track) -> None:
        self.git, self.branch, self._track = git, track.assignment.branch, track
        self._published = published_ref(track.name)
        """The latest commit that the workspace and the remote branch were both at."""

    @property
    def published(self) -> str | None:
        return self.git.commit(self._published)

    def publish(self, commit: str) -> None:
        self.git.point(self._published, commit)

    def tree(self) -> str:
        return peek(self._track, self.git.environment).tree

    def edits(self) -> str:
        """How the workspace differs from its own branch's tip, in words. Empty if it does not."""
        if self.git.head().branch != self.branch:
            return f"{self.git.folder} is no longer on the branch {self.branch}."
        files = self.git.differing("HEAD", self.tree())
        files |= self.git.differing("--cached")
        return f"{self.git.folder} has edits to {listed(sorted(files))}." if files else ""

    def go_to(self, commit: str, base: str | None) -> str:
        """Move to a commit, or return the obstacle. `base` is given for Treadle's own worktree."""
        if edits := self.edits():
            return f"{edits} Push or remove them."
        head = self.git.head().commit
        if not self.git.is_ancestor("HEAD", commit):
            if not head or not base or head not in (base, self.published):
                return f"{self.git.folder} has commits that are not pushed. Push or remove them."
            # A person has rewritten the branch.
            self.git.point(rewritten_ref(self._track.name, head), head)
        self.git.run("reset", "--quiet", "--keep", "--no-recurse-submodules", commit)
        self.publish(commit)
        return ""


class RepairBranch(PublishedBranch):
    def __init__(self, git: Repository, track: Track, red: str, number: int) -> None:
        super().__init__(git, track)
        self.red, self.ref = red, private_ref(track.name, f"repair-{number}")

    def moved_from(self, fix: str) -> str:
        if edits := self.edits():
            return f"{edits} Remove them, or push the fix yourself."
        if self.git.head().commit != fix:
            return f"{self.git.folder} has commits on top of the fix. Push or remove them."
        return ""

    def commit(self, tree: str, message: str) -> str:
        """One commit, so that nothing is pushed but the tree that was checked."""
        fix = self.git.commit(self.ref) or self._keep(
            self.git.signed(self.git.commit_tree(tree, message, self.red))
        )
        if self.git.head().branch == self.branch and not self.git.differing("HEAD", tree):
            self.git.run("update-ref", "-m", message, "HEAD", fix)
        return fix

    def set_aside(self, fix: str | None, *, clear: bool) -> str | None:
        """Give the ref, if there is work. With `clear`, go back to the red commit afterwards."""
        tree = self.tree()
        kept = fix or self.git.commit(self.ref)
        if not kept and self.git.differing(self.red, tree):
            message = f"Unfinished repair of CI on {self.red[:8]}"
            kept = self._keep(self.git.commit_tree(tree, message, self.red))
        untouched = not self.git.differing(kept or self.red, tree)
        head = self.git.head()
        if clear and untouched and head.branch == self.branch and head.commit:
            if head.commit not in (self.red, kept):
                self.git.point(f"{self.ref}-commits", head.commit)
            self.git.run("read-tree", "--reset", tree)  # So that new files go too.
            self.git.run("reset", "--quiet", "--hard", "--no-recurse-submodules", self.red)
        return self.ref if kept else None

    def _keep(self, commit: str) -> str:
        self.git.point(self.ref, commit)
        return commit
