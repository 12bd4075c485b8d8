"""`rm`: removing all that a track has left, but for its events."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from treadle.actors.settings import ITEM_MARK
from treadle.actors.track.messages import Remove
from treadle.actors.track.parallel import open_items
from treadle.actors.track.state import Track
from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.git import BRANCHES, GitError
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing
from treadle.adapters.git.worktrees import unsaved_work
from treadle.app import environments
from treadle.app.cleanup import Cleanup, MustKeep, TrackCleanup, squashed_into
from treadle.app.tracks import Tracks, require_not_item
from treadle.app.worktrees import (
    BRANCH_PREFIX,
    check_checkout,
    lane_checkouts,
    linked_tree,
    merge_checkout,
)
from treadle.engine.presence import locked
from treadle.errors import Refusal
from treadle.text.git import private_ref


def remove(
    tracks: Tracks, name: str, by: str, environment: Mapping[str, str], *, force: bool
) -> bool:
    """It is recorded first, so that nothing wakes it. To repeat this finishes it."""
    require_not_item(name)
    with locked(tracks.home.admission):
        track = tracks.local(name, "remove it")
        if not track.conclusion:
            raise Refusal(f"{name} has not ended. First: treadle stop {name} --now")
        removal = Removal(TrackCleanup(Cleanup(tracks, environment), name))
        removal.require_unused()
        if not (force or track.removed) and (losses := list(removal.losses())):
            reasons = "; and ".join(losses)
            raise Refusal(f"{name} was not removed, since {reasons}. To discard that, add --force.")
        changed = tracks.command(name, Remove(by))
        removal.carry_out()
    return changed


class Removal:
    def __init__(self, cleanup: TrackCleanup) -> None:
        self.cleanup, self.track, self.tracks = cleanup, cleanup.track, cleanup.tracks
        assignment, self.environment = self.track.assignment, cleanup.environment
        self.git = Repository(Path(assignment.repository), self.environment)
        self.has_repository = (self.git.folder / ".git").exists() or bool(assignment.anywhere)
        owners = [*cleanup.workers(), self.track] if assignment.worktree else []
        self.trees = [(one, linked_tree(one.assignment, self.environment)) for one in owners]

    def require_unused(self) -> None:
        try:
            self.cleanup.require_unused()
            for _, tree in self.trees:
                self.cleanup.require_no_guest(tree)
        except MustKeep as reason:
            raise Refusal(f"{self.track.name} was not removed: {reason}.") from None

    def losses(self) -> Iterator[str]:
        """The work that is neither merged nor anywhere else."""
        if not self.has_repository:
            yield from ["its repository has gone"] * any(one.exists for _, one in self.trees)
            return
        for owner, tree in self.trees:
            if tree.exists:
                with observing(owner, self.environment) as workspace:
                    if reason := unsaved_work(tree, workspace, rescue=False, advise=False):
                        yield f"in {tree.root}, {reason}"
            tip = tree.tip()
            is_over = owner.item and (owner.item.end or not open_items(self.track))
            if tip and not is_over and not self.is_merged(owner, tip):
                yield f"its branch {tree.branch} is not merged"
        aside = self.git.refs(*(f"{prefix}**/blocked-*" for prefix in self.prefixes()))
        if aside and (open_items(self.track) or (self.track.plan and self.track.plan.skipped)):
            yield f"the edits of an item are set aside in {aside[0]}"

    def is_merged(self, owner: Track, tip: str) -> bool:
        """To have been pushed is not enough."""
        base = owner.assignment.worktree and owner.assignment.worktree.base_branch
        upstream = "refs/remotes/*/HEAD", f"refs/remotes/*/{base or 'HEAD'}"
        refs = self.git.refs(f"--contains={tip}", BRANCHES, *upstream)
        own = f"/{owner.assignment.branch}"
        others = [ref for ref in refs if not (ref.endswith(own) or f"/{BRANCH_PREFIX}" in ref)]
        is_empty = tip == owner.assignment.first_commit
        return bool(is_empty or others or squashed_into(self.tracks, owner, self.git, tip))

    def prefixes(self) -> list[str]:
        name, own_id = self.track.name, self.track.assignment.id
        owners = name, f"{name}{ITEM_MARK}*", own_id, f"{own_id}.worker-*"
        return [private_ref(owner) for owner in owners]

    def carry_out(self) -> None:
        home, assignment = self.tracks.home, self.track.assignment
        checkouts = check_checkout(home, assignment), merge_checkout(home, assignment)
        places = [
            place for place in (*checkouts, *lane_checkouts(home, assignment)) if place.exists()
        ]
        if self.has_repository:
            for place in places:
                Checkout(assignment, place, self.environment).discard()
            self.remove_from_git()
        for path in (*places, *(tree.root for _, tree in self.trees), *self.cleanup.spools):
            if path.exists():
                shutil.rmtree(path)
        for path in environments.paths_of(home, assignment):
            path.unlink(missing_ok=True)

    def remove_from_git(self) -> None:
        for _, tree in self.trees:
            tree.remove()
            if self.git.commit(BRANCHES + tree.branch):
                try:
                    self.git.run("branch", "--quiet", "-D", tree.branch)
                except GitError as error:
                    raise Refusal(f"{error}\nThen repeat: treadle rm {self.track.name}") from None
        refs = self.git.refs(*(f"{prefix}**" for prefix in self.prefixes()))
        deletions = "".join(f"delete {ref}\n" for ref in refs)
        self.git.run("update-ref", "--no-deref", "--stdin", feed=deletions.encode())
