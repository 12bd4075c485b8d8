"""Removing what ended tracks leave behind, but never work that is saved nowhere else."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.actors.base import Value
from treadle.actors.fleet.actor import FLEET
from treadle.actors.promotion.actor import PROMOTION
from treadle.actors.track.messages import Start
from treadle.actors.track.state import Track
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.state import Watch
from treadle.errors import TreadleError
from treadle.process.job import Job
from treadle.runtime.presence import locked
from treadle.runtime.replica import UnreadableStream
from treadle.service import environments
from treadle.service.containment.authority import require_person
from treadle.service.home import Home
from treadle.service.notifications import webhooks
from treadle.service.starting.worktrees import BRANCH_PREFIX, linked_tree, merge_checkout
from treadle.service.tracks import Tracks
from treadle.text.durations import format_duration
from treadle.workspace.unsaved import unsaved
from treadle.workspace.worktrees import BRANCHES, LinkedTree, Repository

SPOOL_SECONDS = 7 * 24 * 3600  # Raw output explains a failure to someone back from a week off.

Kind = Literal["worktree", "branch", "spool", "environment", "webhook"]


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


def retire(home: Home, name: str, environment: Mapping[str, str]) -> str:
    """Clean up after one track, from any thread. Say why its worktree is kept, if it is."""
    with Tracks.open(home) as tracks:
        for leftover in clean_up(tracks, name, environment):
            if (leftover.kind, leftover.action) == ("worktree", "kept"):
                return f"its worktree is kept: {leftover.reason}"
    return ""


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
        if assignment.worktree and self.tracks.is_here(assignment.machine):
            yield from self.in_git(linked_tree(assignment, self.environment))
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
        for other in map(self.tracks.get, self.tracks.names()):
            needs_it = not other.over or Path(other.assignment.workspace) != tree.root
            here = self.tracks.is_here(other.assignment.machine)
            if here and other.assignment.repository == str(tree.root) and needs_it:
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


def require_quiet(spool: Path) -> None:
    if any(Job(job).alive() for job in spool.glob("*/")):
        raise Keep("a process of its track is still running")


def remove_spool(spool: Path, since: float, policy: Policy) -> str:
    if any(spool.glob("guard/swap-*")):
        raise Keep("it holds files that the test guard has yet to put back")
    age = format_duration(policy.spool_seconds)
    if time.time() - since < policy.spool_seconds:
        raise Keep(f"it is less than {age} old")
    if not policy.dry_run:
        shutil.rmtree(spool)
    return f"it is more than {age} old"


def remove_file(path: Path, reason: str, policy: Policy) -> str:
    if not policy.dry_run:
        path.unlink()
    return reason


def belongings(tracks: Tracks) -> tuple[set[Path], bool]:
    """The paths that the log accounts for, and whether all of it could be read."""
    home, (statuses, unreadable) = tracks.home, tracks.all()
    started = [tracks.get(status.name) for status in statuses]
    rivals: list[Start] = []
    watches: list[Watch] = []
    try:
        rivals += (rival for fleet in tracks.states_of(FLEET) for rival in fleet.rivals)
        watches += tracks.states_of(WATCH)
    except UnreadableStream as error:
        unreadable.append(error)
    ids = {track.assignment.id for track in started}
    waiting = [rival for rival in rivals if rival.assignment.id not in ids]
    owners: list[Track | Start] = [*started, *waiting]
    addresses = [owner.settings.notify_webhook for owner in owners]
    addresses += [one.target.address for track in started for one in track.outbox.unsent]
    addresses += [watch.terms.settings.notify_webhook for watch in watches]
    paths = {webhooks.path_of(home, address) for address in addresses if address}
    paths |= {environments.path_of_watch(home, watch.name) for watch in watches}
    paths.add(environments.path_of_machine(home))
    for assignment in (owner.assignment for owner in owners):
        paths |= {home.spool(assignment.id), environments.path_of(home, assignment)}
        paths |= {Path(assignment.workspace), merge_checkout(assignment)}
    return paths, not unreadable


def strays(tracks: Tracks, policy: Policy) -> Iterator[Leftover]:
    """Files in the state folder that belong to no track, or to one that cannot be read."""
    home, (known, whole) = tracks.home, belongings(tracks)

    def remove(kind: Kind, path: Path) -> str:
        if not whole:
            raise Keep("it may belong to a track that cannot be read")
        if home.has_served_another_log():
            raise Keep("it may belong to a track in another log")
        if kind == "worktree":
            raise Keep("no track accounts for what it holds")
        if kind == "spool":
            require_quiet(path)
            return remove_spool(path, path.stat().st_mtime, policy)
        return remove_file(path, "it belongs to no track", policy)

    folders: dict[Kind, Path] = {
        "worktree": home.worktrees,
        "spool": home.spools,
        "environment": home.environments,
        "webhook": home.webhooks,
    }
    for kind, folder in folders.items():
        for path in sorted(set(folder.glob("*")) - known):
            yield dispose(None, kind, path, partial(remove, kind, path), policy)
