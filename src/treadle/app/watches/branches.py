"""An issue's branch, which people may push to as well. All of this blocks."""

from collections.abc import Mapping
from contextlib import suppress

from treadle.actors.track.state import Track
from treadle.actors.watch.board import Pull
from treadle.adapters.git.git import GitError
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.upstream import Following
from treadle.adapters.home import Home
from treadle.app.cleanup.ended import retire
from treadle.app.tracks import Tracks
from treadle.app.worktrees import linked_tree
from treadle.text.git_names import private_ref


class Branch:
    def __init__(self, track: Track, environment: Mapping[str, str]) -> None:
        self._track, self._tree = track, linked_tree(track.assignment, environment)
        self._git, self._base = self._tree.repository, track.assignment.first_commit

    def tip(self) -> str:
        return self._tree.require_tip()

    def changes_anything(self) -> bool:
        return bool(self._git.differing(self._base, self.tip()))

    def take_in(self, remote: Remote) -> None:
        self._tree.take_in(remote, self._track, self._base)

    def push(self, remote: Remote, *, exists: bool) -> None:
        """Nothing is merged here, since no check would have run on the result."""
        ours, name = self.tip(), self._tree.branch
        theirs = remote.fetch_tip(name, self._track.name) if exists else None
        if theirs is None or self._git.is_ancestor(theirs, ours):
            remote.push(ours, name)
        elif not self._git.is_ancestor(ours, theirs):
            raise GitError(
                f"somebody else has pushed to {name}. Take their commits in, then approve: "
                f"git -C {self._tree.root} pull --no-rebase {remote.name} {name}"
            )

    def mark_published(self, commit: str) -> None:
        Following(self._git, self._track).publish(commit)


class HandedIn(Branch):
    """That of a track which any machine may have, as its host has last put it on the remote."""

    def __init__(self, track: Track, repository: Repository) -> None:
        super().__init__(track, repository.environment)
        assert track.checkpoint
        self._git, self._kept = repository, track.checkpoint

    def fetch(self, remote: Remote) -> None:
        remote.fetch_ref(self._kept.ref, private_ref(self._track.name, "handed-in"))

    def tip(self) -> str:
        return self._kept.head


def clean_up(home: Home, name: str, environment: Mapping[str, str], pull: Pull | None) -> str:
    """Say why the worktree is kept, if it is."""
    if kept := retire(home, name, environment):
        return kept
    with Tracks.open(home) as tracks:
        tree = linked_tree(tracks.get(name).assignment, environment)
    if pull and pull.state == "merged" and tree.tip() == pull.head:
        with suppress(GitError):  # It has gone already, or a person has it checked out.
            tree.delete_branch(pull.head)  # After a squash, git cannot tell that it was merged.
    return ""
