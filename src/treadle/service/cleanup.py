"""Removing what ended tracks leave behind, but never work that is saved nowhere else."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.actors.base import Value
from treadle.actors.track.state import Track
from treadle.errors import TreadleError
from treadle.process.job import Job
from treadle.runtime.presence import locked
from treadle.runtime.replica import UnreadableStream
from treadle.service import environments, fleets
from treadle.service.containment.authority import require_person
from treadle.service.tracks import Tracks
from treadle.service.worktrees import BRANCH_PREFIX, linked_tree
from treadle.text.durations import format_duration
from treadle.workspace.unsaved import unsaved
from treadle.workspace.worktrees import BRANCHES, LinkedTree, Repository

SPOOL_SECONDS = 7 * 24 * 3600  # Raw output explains a failure to someone back from a week off.

Kind = Literal["worktree", "branch", "spool", "environment"]


class Leftover(Value, frozen=True):
    """`treadle gc --json` prints an array of these."""

    track: str | None
    kind: Kind
    path: str
    """For a branch, its name."""
    action: Literal["removed", "would_remove", "kept"]
    reason: str


class Policy(NamedTuple):
    dry_run: bool = False
    spool_seconds: float = SPOOL_SECONDS


USUAL = Policy()


class Keep(TreadleError):
    """Says why something stays."""


def collect(tracks: Tracks, environment: Mapping[str, str], policy: Policy) -> list[Leftover]:
    """Clean up after every track, and after starts that were killed before they were recorded."""
    if not policy.dry_run:
        require_person(tracks.home, "clean up")
    leftovers = []
    for name in tracks.names():
        with suppress(UnreadableStream):  # Its files are reported as strays.
            leftovers += clean_up(tracks, name, environment, policy)
    with locked(tracks.home.admission):
        return leftovers + list(strays(tracks, policy))


def clean_up(
    tracks: Tracks, name: str, environment: Mapping[str, str], policy: Policy = USUAL
) -> list[Leftover]:
    """Clean up after one track. It can still be woken afterwards, though not meanwhile."""
    with locked(tracks.home.admission):
        return list(Cleaner(tracks, name, environment, policy).leftovers())


def dispose(
    track: str | None, kind: Kind, path: Path | str, attempt: Callable[[], str], policy: Policy
) -> Leftover:
    """`attempt` says why the thing is spare. Whatever goes wrong is a reason to keep it."""
    try:
        reason = attempt()
    except (TreadleError, OSError) as error:
        return Leftover(track, kind, str(path), "kept", str(error))
    return Leftover(track, kind, str(path), "would_remove" if policy.dry_run else "removed", reason)


class Cleaner:
    def __init__(
        self, tracks: Tracks, name: str, environment: Mapping[str, str], policy: Policy
    ) -> None:
        replica = tracks.replica(name)
        self.tracks, self.environment, self.policy = tracks, environment, policy
        self.track: Track = replica.state
        self.ended = replica.updated
        self.spool = tracks.home.spool(self.track.assignment.id)

    def leftovers(self) -> Iterator[Leftover]:
        assignment = self.track.assignment
        if assignment.worktree:
            yield from self.in_git(linked_tree(assignment, self.environment))
        if self.spool.exists():
            yield self.dispose("spool", self.spool, self.remove_spool)
        if (path := environments.path_of(self.tracks.home, assignment)).exists():
            yield self.dispose("environment", path, partial(self.remove_environment, path))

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
            if self.track.outbox.unsent:
                raise Keep("its track has a notification to send")
            if self.spool.exists() and any(Job(job).alive() for job in self.spool.glob("*/")):
                raise Keep("a process of its track is still running")
            return remove()

        return dispose(self.track.name, kind, path, attempt, self.policy)

    def remove_tree(self, tree: LinkedTree) -> str:
        if not tree.stands:
            raise Keep("git no longer knows it as a worktree")
        for other in map(self.tracks.get, self.tracks.names()):
            needs_it = not other.conclusion or Path(other.assignment.workspace) != tree.root
            if other.assignment.repository == str(tree.root) and needs_it:
                raise Keep(f"the track {other.name} was started in it")
        folder = Repository(
            tree.repository.folder / self.track.assignment.subfolder, self.environment
        )
        copied = set(folder.untracked(self.track.settings.copy))
        if reason := unsaved(tree, self.track.litter, copied, self.ended):
            raise Keep(reason)
        if not self.policy.dry_run:
            tree.remove()
        return "all its work is committed"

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
        return f"its commits are on {holders[0]}"

    def remove_spool(self) -> str:
        if any(self.spool.glob("guard/swap-*")):
            raise Keep("it holds files that the test guard has yet to put back")
        reason = require_old(self.ended, self.policy)
        if not self.policy.dry_run:
            shutil.rmtree(self.spool)
        return reason

    def remove_environment(self, path: Path) -> str:
        if not self.policy.dry_run:
            path.unlink()
        return "its track has ended"


def require_old(since: float, policy: Policy) -> str:
    age = format_duration(policy.spool_seconds)
    if time.time() - since < policy.spool_seconds:
        raise Keep(f"it is less than {age} old")
    return f"it is more than {age} old"


def strays(tracks: Tracks, policy: Policy) -> Iterator[Leftover]:
    """Files that are named for a track which the log does not hold, or which cannot be read."""
    home, (statuses, unreadable) = tracks.home, tracks.all()
    known = {tracks.get(status.name).assignment.id for status in statuses}
    known |= {rival.assignment.id for fleet in fleets.every(tracks) for rival in fleet.rivals}

    def remove(path: Path) -> str:
        if unreadable:
            raise Keep("it may belong to a track that cannot be read")
        if not policy.dry_run:
            path.unlink()
        return "it belongs to no track"

    for path in sorted(home.environments.glob("*")):
        if path.suffix != ".json" or path.stem not in known:
            yield dispose(None, "environment", path, partial(remove, path), policy)
    for path in sorted(home.worktrees.glob("*")):
        if path.name not in known:
            yield Leftover(
                None, "worktree", str(path), "kept", "no track accounts for what it holds"
            )
