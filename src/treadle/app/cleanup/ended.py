"""Cleaning up after tracks that have ended."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from treadle.actors.promotion import PROMOTION
from treadle.actors.track.state import Track
from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.repository import BRANCHES
from treadle.adapters.git.snapshots import observing
from treadle.adapters.git.unsaved import unsaved
from treadle.adapters.git.worktrees import LinkedTree
from treadle.adapters.home import Home
from treadle.app import environments
from treadle.app.cleanup.leftovers import (
    USUAL,
    Keep,
    Kind,
    Leftover,
    Policy,
    dispose,
    remove_file,
    remove_spool,
    require_quiet,
)
from treadle.app.tracks import Tracks
from treadle.app.worktrees import BRANCH_PREFIX, check_checkout, linked_tree
from treadle.engine.presence import locked
from treadle.engine.replica import UnreadableStream
from treadle.errors import TreadleError


class Sweep:
    """Cleans up after any number of tracks, and folds the others only once for all of them."""

    def __init__(
        self, tracks: Tracks, environment: Mapping[str, str], policy: Policy = USUAL
    ) -> None:
        self.tracks, self.environment, self.policy = tracks, environment, policy
        self._repository_of = cache(self._read_repository)

    def _read_repository(self, name: str) -> str | None:
        """One track that cannot be read must not keep all the others from being cleaned up."""
        with suppress(UnreadableStream):
            return self.tracks.get(name).assignment.repository
        return None

    def clean_up(self, name: str) -> list[Leftover]:
        """The track can still be woken afterwards, though not meanwhile."""
        with locked(self.tracks.home.admission):
            return list(Cleaner(self, name).leftovers())

    def started_in(self, folder: Path) -> list[Track]:
        """The names are read afresh, since a track may start between two clean-ups."""
        wanted, names = str(folder), self.tracks.names()
        return [self.tracks.get(name) for name in names if self._repository_of(name) == wanted]


def retire(home: Home, name: str, environment: Mapping[str, str]) -> str:
    """Clean up after one track, from any thread. Say why its worktree is kept, if it is."""
    with Tracks.open(home) as tracks:
        for leftover in Sweep(tracks, environment).clean_up(name):
            if (leftover.kind, leftover.action) == ("worktree", "kept"):
                return f"its worktree is kept: {leftover.reason}"
    return ""


class Cleaner:
    def __init__(self, sweep: Sweep, name: str) -> None:
        self.sweep = sweep
        self.tracks, self.environment, self.policy = sweep.tracks, sweep.environment, sweep.policy
        replica = self.tracks.replica(name)
        self.track: Track = replica.state
        self.ended = replica.updated
        self.spool = self.tracks.home.spool(self.track.assignment.id)

    def leftovers(self) -> Iterator[Leftover]:
        assignment = self.track.assignment
        if assignment.worktree and self.tracks.machines.is_here(assignment.machine):
            yield from self.in_git(linked_tree(assignment, self.environment))
        if (path := check_checkout(self.tracks.home, assignment)).exists():
            yield self.dispose("worktree", path, partial(self.remove_checkout, path))
        if self.spool.exists():
            yield self.dispose(
                "spool", self.spool, partial(remove_spool, self.spool, self.ended, self.policy)
            )
        if (path := environments.path_of(self.tracks.home, assignment)).exists():
            yield self.dispose(
                "environment", path, partial(remove_file, path, "its track has ended", self.policy)
            )

    def in_git(self, tree: LinkedTree) -> Iterator[Leftover]:
        if tree.root.exists():
            yield (worktree := self.dispose("worktree", tree.root, lambda: self.remove_tree(tree)))
            if worktree.action == "kept":
                return
        with suppress(TreadleError):  # The repository has gone, and the branch with it.
            if tip := tree.repository.commit(BRANCHES + tree.branch):
                yield self.dispose("branch", tree.branch, lambda: self.remove_branch(tree, tip))

    def dispose(self, kind: Kind, path: Path | str, remove: Callable[[], str]) -> Leftover:
        def attempt() -> str:
            if not self.track.conclusion:
                raise Keep("its track has not ended")
            if self.track.repairs.active:
                raise Keep(f"repair is in force (treadle repair cancel {self.track.name})")
            if self.track.outbox.unsent:
                raise Keep("its track has a notification to send")
            if PROMOTION.pending(self.tracks.promotion(self.track.name)):
                raise Keep(f"its promotion has not finished (treadle promote {self.track.name})")
            require_quiet(self.spool)
            return remove()

        return dispose(self.track.name, kind, path, attempt, self.policy)

    def remove_tree(self, tree: LinkedTree) -> str:
        if not tree.stands:
            raise Keep("git no longer knows it as a worktree")
        for other in self.sweep.started_in(tree.root):
            needs_it = not other.over or Path(other.assignment.workspace) != tree.root
            if needs_it and self.tracks.machines.is_here(other.assignment.machine):
                raise Keep(f"the track {other.name} was started in it")
        with observing(self.track, self.environment) as workspace:
            if reason := unsaved(tree, workspace, rescue=not self.policy.dry_run):
                raise Keep(reason)
        if not self.policy.dry_run:
            tree.remove()
        return "all its work is committed"

    def remove_checkout(self, path: Path) -> str:
        if not self.policy.dry_run:
            Checkout(self.track.assignment, path, self.environment).discard()
        return "it was only for checks"

    def remove_branch(self, tree: LinkedTree, tip: str) -> str:
        """Tracks' branches do not count as a place to be saved, since they are removed in turn."""
        refs = tree.repository.refs(f"--contains={tip}", BRANCHES, "refs/remotes/")
        names = (ref.split("/", 2)[2] for ref in refs)
        holders = [
            name for name in names if name != tree.branch and not name.startswith(BRANCH_PREFIX)
        ]
        if not holders:
            raise Keep("it has commits that are on no other branch")
        if not self.policy.dry_run:
            tree.remove()  # Git's record of it, if it was deleted by hand.
            tree.delete_branch(tip)
        worktree = self.track.assignment.worktree
        base = worktree and worktree.base_branch
        return f"its commits are on {base if base in holders else holders[0]}"
