"""Removing what ended tracks leave behind, but never work that is saved nowhere else."""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from treadle.actors.fleet import FLEET
from treadle.actors.promotion import Promoted
from treadle.actors.track.actor import TRACK
from treadle.actors.track.item_track import left_as_it_is
from treadle.actors.track.messages import Start
from treadle.actors.track.state import Track
from treadle.adapters import attachments
from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.git import BRANCHES
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing
from treadle.adapters.git.worktrees import LinkedTree, unsaved_work
from treadle.adapters.home import SPOOLS, WORKTREES, Home
from treadle.adapters.notify import webhooks
from treadle.app import environments
from treadle.app.authority import require_person
from treadle.app.tracks import Tracks
from treadle.app.worktrees import (
    BRANCH_PREFIX,
    check_checkout,
    lane_checkouts,
    linked_tree,
    merge_checkout,
)
from treadle.engine.actor import Value
from treadle.engine.jobs.spool import WAKEUP_PIPE
from treadle.engine.jobs.wakeup import has_listener
from treadle.engine.presence import locked
from treadle.engine.replica import UnreadableStream
from treadle.errors import TreadleError
from treadle.text.durations import format_duration
from treadle.text.git import private_ref

SPOOL_SECONDS = 7 * 24 * 3600  # Raw output explains a failure to someone back from a week off.

LeftoverKind = Literal["worktree", "branch", "spool", "environment", "webhook"]


class Leftover(Value, frozen=True):
    """`treadle gc --json` prints an array of these."""

    track: str | None
    kind: LeftoverKind
    path: str
    """For a branch, its name."""
    action: Literal["removed", "would_remove", "kept"]
    reason: str
    young: bool = False
    """It is kept only until it is older."""


class CleanupPolicy(NamedTuple):
    dry_run: bool = False
    spool_seconds: float = SPOOL_SECONDS


DEFAULT_POLICY = CleanupPolicy()


class MustKeep(TreadleError):
    """Says why something stays."""


class TooYoung(MustKeep):
    pass


def dispose(
    track: str | None,
    kind: LeftoverKind,
    path: Path | str,
    attempt: Callable[[], str],
    policy: CleanupPolicy,
) -> Leftover:
    """`attempt` says why the thing is spare. Whatever goes wrong is a reason to keep it."""
    try:
        reason = attempt()
    except (TreadleError, OSError) as error:
        return Leftover(track, kind, str(path), "kept", str(error), isinstance(error, TooYoung))
    return Leftover(track, kind, str(path), "would_remove" if policy.dry_run else "removed", reason)


def require_quiet(spool: Path) -> None:
    if any(map(has_listener, spool.glob(f"*/{WAKEUP_PIPE}"))):
        raise MustKeep("a process of its track is still running")


def remove_spool(spool: Path, since: float, policy: CleanupPolicy) -> str:
    if any(spool.glob("guard/swap-*")):
        raise MustKeep("it holds files that the test guard has yet to put back")
    age = format_duration(policy.spool_seconds)
    if time.time() - since < policy.spool_seconds:
        raise TooYoung(f"it is less than {age} old")
    if not policy.dry_run:
        shutil.rmtree(spool)
    return f"it is more than {age} old"


def remove_file(path: Path, reason: str, policy: CleanupPolicy) -> str:
    if not policy.dry_run:
        path.unlink()
    return reason


class Cleanup:
    """Cleans up after any number of tracks, and folds the others only once for all of them."""

    def __init__(
        self, tracks: Tracks, environment: Mapping[str, str], policy: CleanupPolicy = DEFAULT_POLICY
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
            return list(TrackCleanup(self, name).leftovers())

    def started_in(self, folder: Path) -> list[Track]:
        """The names are read afresh, since a track may start between two clean-ups."""
        wanted, names = str(folder), self.tracks.names()
        return [self.tracks.get(name) for name in names if self._repository_of(name) == wanted]


def remove_if_saved(home: Home, name: str, environment: Mapping[str, str]) -> str:
    """Clean up after one track, from any thread. Say why its worktree is kept, if it is."""
    with Tracks.open(home) as tracks:
        for leftover in Cleanup(tracks, environment).clean_up(name):
            if (leftover.kind, leftover.action) == ("worktree", "kept"):
                return f"its worktree is kept: {leftover.reason}"
    return ""


class TrackCleanup:
    def __init__(self, cleanup: Cleanup, name: str) -> None:
        self.cleanup = cleanup
        self.tracks, self.environment, self.policy = (
            cleanup.tracks,
            cleanup.environment,
            cleanup.policy,
        )
        replica = self.tracks.replica(name)
        self.track: Track = replica.state
        self.ended = replica.updated
        self.spools = self.tracks.spools_of(self.track)

    def leftovers(self) -> Iterator[Leftover]:
        assignment = self.track.assignment
        if assignment.worktree and self.tracks.machines.is_here(assignment.machine):
            for track in (*self.workers(), self.track):
                yield from self.in_git(track)
        home = self.tracks.home
        for path in (check_checkout(home, assignment), *lane_checkouts(home, assignment)):
            if path.exists():
                yield self.dispose("worktree", path, partial(self.remove_checkout, path))
        if self.spools:
            yield self.dispose("spool", self.spools[0], self.remove_spools)
        for path in filter(Path.exists, environments.paths_of(home, assignment)):
            yield self.dispose(
                "environment", path, partial(remove_file, path, "its track has ended", self.policy)
            )

    def workers(self) -> list[Track]:
        """For each worker, the last item to have had it."""
        items = self.tracks.item_assignments(self.track.name) if self.track.parallel.count else []
        last = {one.workspace: one for one in items}.values()
        return [
            self.tracks.get(one.name) for one in last if self.tracks.machines.is_here(one.machine)
        ]

    def in_git(self, track: Track) -> Iterator[Leftover]:
        tree = linked_tree(track.assignment, self.environment)
        if tree.root.exists():
            worktree = self.dispose("worktree", tree.root, partial(self.remove_tree, track, tree))
            yield worktree
            if worktree.action == "kept":
                return
        with suppress(TreadleError):  # The repository has gone, and the branch with it.
            if tip := tree.repository.commit(BRANCHES + tree.branch):
                in_hand = any(one.worker.track == track.name for one in self.track.parallel.items)
                if track.item and not in_hand:
                    remove = partial(self.retire_branch, track, tree)
                else:
                    remove = partial(self.remove_branch, tree, tip)
                yield self.dispose("branch", tree.branch, remove)

    def dispose(self, kind: LeftoverKind, path: Path | str, remove: Callable[[], str]) -> Leftover:
        def attempt() -> str:
            self.require_unused()
            return remove()

        return dispose(self.track.name, kind, path, attempt, self.policy)

    def require_unused(self) -> None:
        name = self.track.name
        if not self.track.conclusion:
            raise MustKeep("its track has not ended")
        if self.track.repairs.enabled_or_closing:
            raise MustKeep(f"repair is in force (treadle repair cancel {name})")
        if self.track.outbox.unsent:
            raise MustKeep("its track has a notification to send")
        if self.track.remote.task == "pull_request":
            raise MustKeep(f"its pull request is being opened (treadle pr {name})")
        if (promotion := self.tracks.promotion(name)) and not promotion.closed:
            raise MustKeep(f"its promotion has not finished (treadle promote {name})")
        attachments.require_none(self.tracks.home, self.track.assignment.workspace)
        for spool in self.spools:
            require_quiet(spool)

    def remove_spools(self) -> str:
        """Its items' go with its own, and are not listed one by one."""
        for policy in (self.policy._replace(dry_run=True), self.policy):
            reasons = [remove_spool(spool, self.ended, policy) for spool in self.spools]
        return reasons[0]

    def remove_tree(self, track: Track, tree: LinkedTree) -> str:
        if not tree.exists:
            raise MustKeep("git no longer knows it as a worktree")
        self.require_no_guest(tree)
        with observing(track, self.environment) as workspace:
            kept = track.work.tree if track.item and left_as_it_is(track) else ""
            if reason := unsaved_work(tree, workspace, rescue=not self.policy.dry_run, kept=kept):
                raise MustKeep(reason)
        if not self.policy.dry_run:
            tree.remove()
        return "all its work is committed"

    def require_no_guest(self, tree: LinkedTree) -> None:
        for other in self.cleanup.started_in(tree.root):
            needs_it = not other.ended_for_good or Path(other.assignment.workspace) != tree.root
            is_here = self.tracks.machines.is_here(other.assignment.machine)
            if needs_it and is_here and not other.removed:
                raise MustKeep(f"the track {other.name} was started in it")

    def remove_checkout(self, path: Path) -> str:
        if not self.policy.dry_run:
            Checkout(self.track.assignment, path, self.environment).discard()
        return "it was only for checks"

    def retire_branch(self, item: Track, tree: LinkedTree) -> str:
        if not self.policy.dry_run:
            tree.remove()
            tree.retire_branch(item.name)
        return f"its item is over, and {private_ref(item.name, 'tip')} keeps its commits"

    def remove_branch(self, tree: LinkedTree, tip: str) -> str:
        """Tracks' branches do not count as a place to be saved, since they are removed in turn."""
        refs = tree.repository.refs(f"--contains={tip}", BRANCHES, "refs/remotes/")
        names = (ref.split("/", 2)[2] for ref in refs)
        holders = [
            name for name in names if name != tree.branch and not name.startswith(BRANCH_PREFIX)
        ]
        squashed = "" if holders else squashed_into(self.tracks, self.track, tree.repository, tip)
        if not (holders or squashed):
            raise MustKeep("it has commits that are on no other branch")
        if not self.policy.dry_run:
            tree.remove()  # Git's record of it, if it was deleted by hand.
            tree.delete_branch(tip)
        if squashed:
            return f"its changes are on {squashed}"
        worktree = self.track.assignment.worktree
        base = worktree and worktree.base_branch
        return f"its commits are on {base if base in holders else holders[0]}"


def squashed_into(tracks: Tracks, track: Track, git: Repository, tip: str) -> str:
    """The base branch, here or on a remote, that has this work in commits of its own."""
    worktree, promotion = track.assignment.worktree, tracks.promotion(track.name)
    if not (worktree and (base := worktree.base_branch)):
        return ""
    end = promotion.end if promotion and promotion.request.work == tip else None
    for ref in git.refs(BRANCHES + base, f"refs/remotes/*/{base}"):
        landed = isinstance(end, Promoted) and git.commit(end.commit)
        if (landed and git.is_ancestor(landed, ref)) or git.has_changes_of(ref, tip):
            return ref.split("/", 2)[2]
    return ""


def known_paths(tracks: Tracks) -> tuple[set[Path], bool]:
    """The paths that the log accounts for, and whether all of it could be read."""
    from treadle.actors.watch.actor import WATCH  # Only `gc` needs these.
    from treadle.actors.watch.state import Watch

    home, unreadable = tracks.home, tracks.all().unreadable
    started = [track for track in tracks.readable_states_of(TRACK) if not track.item]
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
    senders: list[Track | Watch] = [*started, *watches]
    addresses += [one.target.address for sender in senders for one in sender.outbox.unsent]
    addresses += [watch.terms.settings.notify_webhook for watch in watches]
    paths = {webhooks.path_of(home, address) for address in addresses if address}
    paths |= {environments.path_of_watch(home, watch.name) for watch in watches}
    paths.add(environments.path_of_machine(home))
    for assignment in (owner.assignment for owner in owners):
        paths |= {home.spool(assignment.id), *environments.paths_of(home, assignment)}
        paths |= {merge_checkout(home, assignment), check_checkout(home, assignment)}
        paths.add(Path(assignment.workspace))
    for whole in (track for track in started if track.parallel.count):
        paths |= {*tracks.spools_of(whole), *lane_checkouts(home, whole.assignment)}
        paths |= {Path(one.workspace) for one in tracks.item_assignments(whole.name)}
    return paths, not unreadable


def stray_files(tracks: Tracks, policy: CleanupPolicy) -> Iterator[Leftover]:
    """Files in the state folder that belong to no track, or to one that cannot be read."""
    home, (known, all_readable) = tracks.home, known_paths(tracks)

    def remove(kind: LeftoverKind, path: Path) -> str:
        if not all_readable:
            raise MustKeep("it may belong to a track that cannot be read")
        if home.has_served_another_log():
            raise MustKeep("it may belong to a track in another log")
        if kind == "worktree":
            raise MustKeep("no track accounts for what it holds")
        if kind == "spool":
            require_quiet(path)
            return remove_spool(path, path.stat().st_mtime, policy)
        return remove_file(path, "it belongs to no track", policy)

    folders: dict[LeftoverKind, str] = {
        "worktree": WORKTREES,
        "spool": SPOOLS,
        "environment": home.environments.name,
        "webhook": home.webhooks.name,
    }
    for kind, folder in folders.items():
        for path in sorted(set(home.glob(f"{folder}/*")) - known):
            yield dispose(None, kind, path, partial(remove, kind, path), policy)


def collect(
    tracks: Tracks, environment: Mapping[str, str], policy: CleanupPolicy
) -> list[Leftover]:
    """Clean up after every track, and after starts that were killed before they were recorded."""
    if not policy.dry_run:
        require_person(tracks.home, "clean up")
    cleanup, leftovers = Cleanup(tracks, environment, policy), []
    for name in tracks.names():
        with suppress(UnreadableStream):  # Its files are reported as strays.
            leftovers += cleanup.clean_up(name)
    with locked(tracks.home.admission):
        return leftovers + list(stray_files(tracks, policy))
