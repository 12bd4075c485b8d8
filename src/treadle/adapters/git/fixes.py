"""A workspace's part in one repair: making the fix on the red commit, or shelving it."""

from treadle.actors.track.state import Track
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.upstream import Following
from treadle.text.git_names import private_ref


class Fixing(Following):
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
        fix = self.git.commit(self.ref) or self._keep(tree, message)
        if self.git.head().branch == self.branch and not self.git.differing("HEAD", tree):
            self.git.run("update-ref", "-m", message, "HEAD", fix)
        return fix

    def shelve(self, fix: str | None, *, clear: bool) -> str | None:
        """Give the ref, if there is work. With `clear`, go back to the red commit afterwards."""
        tree = self.tree()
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
