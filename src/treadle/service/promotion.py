"""Promoting a track. The caller is the host; if it dies, the next call goes on from there."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import trio
from msgspec.structs import replace

from treadle.actors.base import Effect, Value
from treadle.actors.fleet.actor import FLEET
from treadle.actors.promotion.actor import PROMOTION
from treadle.actors.promotion.events import MergeMade, PromotionRefused, PromotionRequested
from treadle.actors.promotion.messages import Closed, Landed, Merged, Overtaken, Promote
from treadle.actors.promotion.obstacles import obstacle
from treadle.actors.promotion.pending import Close, Land, Merge, pending
from treadle.actors.promotion.state import Promotion
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt
from treadle.errors import Refusal
from treadle.runtime.host import Report
from treadle.service.checks import run_check
from treadle.service.containment.authority import require_person
from treadle.service.containment.grounds import Grounds
from treadle.service.diffs import latest
from treadle.service.effects.site import Site
from treadle.service.hosting.host import Hosting, open_hosting
from treadle.service.starting import occupancy
from treadle.service.starting.offering import require_own_repository
from treadle.service.starting.worktrees import linked_tree, merge_checkout
from treadle.service.stopping import stop_now
from treadle.service.tracks import Tracks, command_id
from treadle.text.excerpts import headline, listed
from treadle.workspace.merging import Conflict, Merger
from treadle.workspace.repository import Repository


async def promote(
    tracks: Tracks,
    name: str,
    by: str,
    environment: Mapping[str, str] = os.environ,
    progress: Callable[[], None] = lambda: None,
) -> Promotion:
    """Give the promotion once it has ended, merged or not. `progress` is called at each step."""
    require_person(tracks.home, "promote a track")
    stream = PROMOTION.stream(name)
    require_own_repository(tracks.get(name).assignment, "promote it")
    track, owner = tracks.local(name, "promote it"), tracks.owners.of(stream)
    if owner and owner.alive:
        raise Refusal(f"{name} is being promoted already, by process {owner.host.pid}.")
    if reason := obstacle(track):
        raise Refusal(reason)

    def over(state: Promotion | None) -> bool:
        progress()
        return not pending(state)

    async with open_hosting(tracks) as hosting:
        promoter = Promoter(hosting, track, environment)
        request = await trio.to_thread.run_sync(promoter.request, by)
        await hosting.host.tell(stream, Promote(request), command_id())
        await hosting.own(stream, promoter, replacing=owner, until=over)
    ended = tracks.promotion(name)
    assert ended is not None
    return ended


def conclude(
    tracks: Tracks, name: str, done: Promotion, environment: Mapping[str, str]
) -> tuple[str, ...]:
    """Wait until the rivals are gone, and give the warnings. Raises if nothing was merged."""
    if isinstance(done.end, PromotionRefused):
        raise Refusal(f"{name} was not promoted, and keeps its branch: {done.end.reason}")
    for rival in done.request.rivals:
        if tracks.get(rival).halt is Halt.STOP_NOW:
            stop_now(tracks, rival, done.request.by)
    warnings: tuple[str, ...] = ()
    if done.results and not tracks.status(tracks.get(name)).verified:
        warnings += (f"{name} was not verified, so it may have changed the checks that it passed.",)
    if left := left_out(tracks.get(name), done.request.work, environment):
        warnings += (
            f"only commits were merged. Not merged, and still in {name}'s worktree: {left}",
        )
    return warnings


def left_out(track: Track, work: str, environment: Mapping[str, str]) -> str:
    """Names the files that `diff` shows otherwise than the merged commit has them."""
    git = Repository(Path(track.assignment.repository), environment)
    return listed(sorted(git.differing(work, latest(track, environment) or work)))


class Promoter:
    def __init__(self, hosting: Hosting, track: Track, environment: Mapping[str, str]) -> None:
        assignment, tracks = track.assignment, hosting.tracks
        worktree = assignment.worktree
        assert worktree
        assert worktree.base_branch
        self.tracks, self.track, self.worktree = tracks, track, worktree
        self.branch, self.into = assignment.branch, worktree.base_branch
        spool = tracks.home.spool(assignment.id)
        checkout = merge_checkout(assignment)
        self.merger = Merger(Path(worktree.repository), checkout, environment)
        grounds = Grounds(checkout, tracks.home, Path(assignment.repository))
        self.site = Site(spool, hosting.launcher, environment, grounds, tracks.quota)
        self.there = replace(assignment, workspace=str(checkout))

    def request(self, by: str) -> PromotionRequested:
        name = self.track.name
        work = linked_tree(self.track.assignment, self.site.environment).tip()
        if work is None or work == self.worktree.base:
            raise Refusal(
                f"{name} has committed nothing on {self.branch}. See: treadle diff {name}"
            )
        fleet = self.track.assignment.fleet
        started = self.tracks.replica_of(FLEET, fleet).state.started if fleet else ()
        rivals = tuple(rival for rival in started if rival != name)
        return PromotionRequested(
            by, work, self.into, self.track.settings, rivals, self.track.spent.turns, self.track.run
        )

    async def __call__(self, effect: Effect, _: Report) -> Value:
        match effect:
            case Merge(key, work, into):
                return Merged(key, await trio.to_thread.run_sync(self.merge, work, into))
            case RunCheck():
                return await run_check(self.site, self.there, effect)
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
                await trio.to_thread.run_sync(self.merger.discard)
                return Closed(key)
        raise TypeError(f"nothing performs {effect}")

    def merge(self, work: str, into: str) -> MergeMade:
        onto, assignment = self.merger.tip(into), self.track.assignment
        environment = self.site.environment
        message = f"Merge {self.branch}: {headline(assignment.task, 56)}"
        try:
            commit, tree = self.merger.merge(onto, work, message)
        except Conflict as files:
            raise Refusal(
                f"{self.branch} conflicts with {into} in {files}. "
                f'To have that resolved: treadle say {assignment.name} "Merge {into} in"'
            ) from None
        self.merger.require_room(into, onto, commit)  # Now, and not only after long checks.
        source = Repository(Path(assignment.repository, assignment.subfolder), environment)
        linked_tree(self.there, environment).copy(source.untracked(self.track.settings.copy))
        return MergeMade(onto, commit, tree)

    def require_idle(self, folder: Path | None) -> None:
        """Files must not change under another track's agent or checks."""
        if folder and (occupant := occupancy.occupant_of(self.tracks, str(folder))):
            raise Refusal(
                f"the track {occupant.name} is at work in {folder}. "
                f"Wait for it, or first: treadle stop {occupant.name} --now"
            )
