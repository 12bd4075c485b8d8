"""Keeping a workspace's branch in step with the remote's, which people may push to as well."""

from treadle.actors.track.state import Track
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import peek
from treadle.text.excerpts import listed
from treadle.text.git_names import private_ref


class Following:
    """Methods block, and each is safe to repeat. None discards what is under no ref."""

    def __init__(self, git: Repository, track: Track) -> None:
        self.git, self.branch, self._track = git, track.assignment.branch, track
        self._published = private_ref(track.name, "published")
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
            self.git.point(private_ref(self._track.name, f"rewritten-{head[:8]}"), head)
        self.git.run("reset", "--quiet", "--keep", "--no-recurse-submodules", commit)
        self.publish(commit)
        return ""
