"""Promoting a track. The caller is the host; if it dies, the next call goes on from there."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import trio

from treadle.actors.fleet import FLEET
from treadle.actors.promotion import (
    PROMOTION,
    Close,
    Closed,
    Land,
    Landed,
    Merge,
    Merged,
    MergeMade,
    Overtaken,
    Promote,
    Promotion,
    PromotionRefused,
    PromotionRequested,
    Sweep,
    Swept,
    obstacle,
    pending,
)
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt
from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.conflicts import conflicted
from treadle.adapters.git.guard import MAX_PATHS
from treadle.adapters.git.guard.globs import Globs
from treadle.adapters.git.merges import Conflict, Merger
from treadle.adapters.git.paths import spelled
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.snapshots import observing
from treadle.adapters.git.trees import Tree
from treadle.adapters.sandbox.paths import SandboxPaths
from treadle.app import occupancy
from treadle.app.authority import require_person
from treadle.app.diffs import latest
from treadle.app.effects.checks.fresh import run_in_checkout, stand_in_for_setup
from treadle.app.effects.context import EffectContext
from treadle.app.force_stop import stop_now
from treadle.app.hosting.host import Hosting, open_hosting
from treadle.app.starting.anywhere_tracks import require_own_repository
from treadle.app.tracks import Tracks, command_id
from treadle.app.worktrees import is_absent, linked_tree, merge_checkout
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Report
from treadle.errors import Refusal
from treadle.text.excerpts import headline, listed


async def promote(
    tracks: Tracks,
    name: str,
    by: str,
    environment: Mapping[str, str] = os.environ,
    progress: Callable[[], None] = lambda: None,
    warn: Callable[[str], None] = lambda _: None,
    force: bool = False,
) -> Promotion:
    """Give the promotion once it has ended, merged or not. `progress` is called at each step."""
    require_person(tracks.home, "promote a track")
    stream = PROMOTION.stream(name)
    require_own_repository(tracks.get(name).assignment, "promote it")
    track, owner = tracks.local(name, "promote it"), tracks.owners.of(stream)
    if owner and owner.alive:
        raise Refusal(f"{name} is being promoted already, by process {owner.host.pid}.")
    if reason := obstacle(track, force=force):
        raise Refusal(reason)

    def over(state: Promotion | None) -> bool:
        progress()
        return not pending(state)

    async with open_hosting(tracks) as hosting:
        promoter = Promoter(hosting, track, environment)
        request = await trio.to_thread.run_sync(promoter.request, by, force)
        for warning in request.warnings:
            warn(warning)
        await hosting.host.tell(stream, Promote(request), command_id())
        await hosting.own(stream, promoter, replacing=owner, until=over)
    ended = tracks.promotion(name)
    assert ended is not None
    return ended


def conclude(tracks: Tracks, name: str, done: Promotion) -> None:
    """Wait until the rivals are gone. Raises if nothing was merged."""
    if isinstance(done.end, PromotionRefused):
        raise Refusal(f"{name} was not promoted, and keeps its branch: {done.end.reason}")
    for rival in done.request.rivals:
        if tracks.get(rival).halt is Halt.STOP_NOW:
            stop_now(tracks, rival, done.request.by)


class Promoter:
    def __init__(self, hosting: Hosting, track: Track, environment: Mapping[str, str]) -> None:
        assignment, tracks = track.assignment, hosting.tracks
        worktree = assignment.worktree
        assert worktree
        assert worktree.base_branch
        self.tracks, self.track, self.worktree = tracks, track, worktree
        self.branch, self.into = assignment.branch, worktree.base_branch
        spool = tracks.home.spool(assignment.id)
        self.git = Repository(Path(worktree.repository), environment)
        self.checkout = Checkout(assignment, merge_checkout(assignment), environment)
        self.merger = Merger(self.git, self.checkout)
        sandbox_paths = SandboxPaths(self.checkout.root, tracks.home, Path(assignment.repository))
        self.context = EffectContext(
            spool, hosting.launcher, environment, sandbox_paths, tracks.quota
        )

    def request(self, by: str, force: bool) -> PromotionRequested:
        name = self.track.name
        work = linked_tree(self.track.assignment, self.context.environment).tip()
        if work is None or work == self.worktree.base:
            raise Refusal(
                f"{name} has committed nothing on {self.branch}. See: treadle diff {name}"
            )
        fleet = self.track.assignment.fleet
        started = self.tracks.replica_of(FLEET, fleet).state.started if fleet else ()
        rivals = tuple(rival for rival in started if rival != name)
        if not force and (flaw := next(self.flaws(work), None)):
            raise Refusal(f"{self.branch} {flaw}. Put that right, or add --force.")
        track, warnings = self.track, tuple(self.warnings(work))
        settings, turns = track.settings, track.spent.turns
        return PromotionRequested(
            by, work, self.into, settings, rivals, turns, track.run, warnings, force
        )

    def flaws(self, work: str) -> Iterator[str]:
        """What a claim is rejected for. An agent's own commits may never have been claimed."""
        track, git, onto = self.track, self.git, self.merger.tip(self.into)
        if marked := conflicted(git, [self.worktree.base, onto], work):
            yield f"has conflict markers in {listed(spelled(marked))}"
        if track.settings.protect:
            globs = Globs(track.settings.protect, track.assignment.subfolder)
            if changed := [path for path in git.differing(f"{onto}...{work}") if path in globs]:
                yield f"changes the protected {listed(sorted(changed))}"
        if not is_absent(track.assignment):
            with observing(track, git.environment) as workspace:
                workspace.peek()
                if workspace.commits.heads[:1] == [work] and (leaked := workspace.commits.leaked):
                    yield f"has private files in its commits: {listed(spelled(leaked))}"

    def warnings(self, work: str) -> Iterator[str]:
        track, name = self.track, self.track.name
        if track.settings.checks and not (track.conclusion and track.conclusion.verified):
            yield f"{name} was not verified, so it may have changed the checks that it passes."
        left = self.git.differing(work, latest(track, self.git.environment) or work)
        if not is_absent(track.assignment):
            with observing(track, self.git.environment) as workspace:
                workspace.peek()
                untracked = workspace.index.files("--others", "--exclude-standard")
                left |= set(spelled(workspace.ledger.personal().intersection(untracked)))
        if left:
            files = listed(sorted(left))
            yield f"only commits are merged. Not merged, and still in {name}'s worktree: {files}"

    async def __call__(self, effect: Effect, _: Report) -> Value:
        match effect:
            case Merge(key, work, into):
                return Merged(key, await trio.to_thread.run_sync(self.merge, work, into))
            case RunCheck():
                return await run_in_checkout(
                    self.context, self.checkout, effect, self.track.assignment
                )
            case Sweep(key, merge):
                return Swept(key, *await trio.to_thread.run_sync(self.sweep, merge))
            case Land(key, into, merge):
                self.require_idle(await trio.to_thread.run_sync(self.merger.checked_out, into))
                landed = await trio.to_thread.run_sync(
                    self.merger.land, into, merge.onto, merge.commit
                )
                return Landed(key) if landed else Overtaken(key)
            case Close(key, rivals):
                for rival in rivals:
                    self.tracks.command(
                        rival, RequestHalt(Halt.STOP_NOW), f"{self.track.name}/{key}"
                    )
                await trio.to_thread.run_sync(self.checkout.discard)
                return Closed(key)
        raise TypeError(f"nothing performs {effect}")

    def merge(self, work: str, into: str) -> MergeMade:
        onto, assignment = self.merger.tip(into), self.track.assignment
        environment = self.context.environment
        message = f"Merge {self.branch}: {headline(assignment.task, 56)}"
        try:
            commit, tree = self.merger.merge(onto, work, message)
        except Conflict as files:
            raise Refusal(
                f"{self.branch} conflicts with {into} in {files}. "
                f'To have that resolved: treadle say {assignment.name} "Merge {into} in"'
            ) from None
        self.merger.require_room(into, onto, commit)  # Now, and not only after long checks.
        if not (self.track.settings.setup or is_absent(assignment)):
            with observing(self.track, environment) as workspace:
                stand_in_for_setup(self.checkout, workspace, workspace.outside())
        source = Repository(Path(assignment.repository, assignment.subfolder), environment)
        there = linked_tree(self.checkout.assignment, environment)
        there.copy(source.untracked(self.track.settings.copy))
        self.checkout.mark_ready()
        return MergeMade(onto, commit, tree)

    def sweep(self, merge: MergeMade) -> tuple[str, tuple[str, ...]]:
        if not (edits := self.checkout.edits()):
            return merge.commit, ()
        tree = Tree(self.git, merge.tree).amended(edits, self.checkout.scratch).name
        message = "Update the files that the checks rewrite"
        return self.git.commit_tree(tree, message, merge.commit), spelled(edits)[:MAX_PATHS]

    def require_idle(self, folder: Path | None) -> None:
        """Files must not change under another track's agent or checks."""
        if folder and (occupant := occupancy.occupant_of(self.tracks, str(folder))):
            raise Refusal(
                f"the track {occupant.name} is at work in {folder}. "
                f"Wait for it, or first: treadle stop {occupant.name} --now"
            )
