"""Promoting a track. The caller is the host; if it dies, the daemon or the next call goes on."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace
from trio.to_thread import run_sync

from treadle.actors.fleet import FLEET
from treadle.actors.landing_protocol import Promote, PromotionRequested
from treadle.actors.promotion import (
    PROMOTION,
    MergeQueue,
    Promotion,
    PromotionRefused,
    obstacle,
    pending,
    verified_tree,
)
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track.actor import idle
from treadle.actors.track.messages import Merge
from treadle.actors.track.proceed import limit_met
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt, Outcome
from treadle.app import environments
from treadle.app.effects.merges import QueueGit, RealQueueGit
from treadle.app.hosting.runtime import Runtime, open_runtime
from treadle.app.hosting.scheduler import HostedKind
from treadle.app.inspection import Inspection
from treadle.app.occupancy import require_free
from treadle.app.starting.resume import save_environment
from treadle.app.temporary_host import stop_now, wait_or_host
from treadle.app.tracks import Tracks, command_id, require_not_item
from treadle.app.worktrees import require_own_repository
from treadle.engine.host import Perform
from treadle.engine.owner import Owner
from treadle.engine.presence import locked
from treadle.errors import Refusal


async def promote(
    tracks: Tracks,
    name: str,
    by: str,
    environment: Mapping[str, str],
    *,
    progress: Callable[[], None],
    warn: Callable[[str], None],
    force: bool,
    squash: bool,
) -> Promotion:
    """Give the promotion once it has ended, merged or not. `progress` is called at each step."""
    track, owner = promotable(tracks, name, force=force)
    saved = environments.path_of_promotion(tracks.home, track.assignment)
    is_saved = False

    def step() -> None:
        nonlocal is_saved
        if not is_saved:  # Only once it is owned here, or the daemon would race for it.
            environments.write(saved, environment)
            is_saved = True
        progress()

    async with open_runtime(tracks) as runtime:
        git = RealQueueGit(tracks, track, runtime.launcher, environment)
        inspection = Inspection(track, git.git, git.merger)
        work, warnings = await run_sync(inspection.work, force)
        promoter = Promoter(runtime, track, git)
        request = promoter.request(by, work, warnings, force=force)
        if squash:
            request = replace(request, squash=await run_sync(inspection.squash_message, work))
        for warning in request.warnings:
            warn(warning)
        try:
            await promoter.run(request, owner, step)
        finally:  # After Ctrl-C, nothing must land behind the person's back.
            if is_saved:
                saved.unlink(missing_ok=True)
    ended = tracks.promotion(name)
    assert ended is not None
    return ended


def promotable(tracks: Tracks, name: str, *, force: bool) -> tuple[Track, Owner | None]:
    """Give the track, and the dead owner of a promotion that was cut off. Or raise Refusal."""
    require_not_item(name)
    require_own_repository(tracks.get(name).assignment, "promote it")
    track, owner = tracks.local(name, "promote it"), tracks.owners.of(PROMOTION.stream(name))
    if owner and owner.alive:
        raise Refusal(f"{name} is being promoted already, by process {owner.host.pid}.")
    if reason := obstacle(track, force=force):
        raise Refusal(reason)
    return track, owner


def conclude(tracks: Tracks, name: str, done: Promotion) -> None:
    """Wait until the rivals are gone. Raises if nothing was merged."""
    if isinstance(end := done.end, PromotionRefused):
        advice = f" To have its agent resolve that: treadle promote {name} --resolve" * bool(
            end.onto
        )
        raise Refusal(f"{name} was not promoted, and keeps its branch: {end.reason}{advice}")
    for rival in done.request.rivals:
        if tracks.get(rival).run.halt is Halt.STOP_NOW:
            stop_now(tracks, rival, done.request.by)


# `--resolve`

MAX_RESOLUTIONS = 3  # In one command. The base may move on while the agent works.


def send_back(
    tracks: Tracks, name: str, refused: PromotionRefused, by: str, environment: Mapping[str, str]
) -> None:
    """Wake the track, with the base merged into its worktree."""
    with locked(tracks.home.admission):
        track = tracks.get(name)
        if limit := limit_met(track):
            raise Refusal(
                f"{name} was not promoted: {refused.reason} Its agent cannot resolve that, since "
                f"it has {limit.conclusion.reason}. Raise that with `treadle resume --force`."
            )
        require_free(tracks, track)
        if track.settings.detach:
            save_environment(tracks, track, environment)
        assert track.assignment.worktree
        into = track.assignment.worktree.base_branch or ""
        tracks.command(name, Merge(refused.onto, into, by, refused.details or refused.reason))


def is_resolving(track: Track) -> bool:
    """As an earlier command that was cut off may have left it."""
    merges = track.merges
    return not (track.conclusion or track.assignment.watch) and bool(
        merges.wanted or merges.current
    )


def await_resolution(
    tracks: Tracks, name: str, environment: Mapping[str, str], progress: Callable[[], None]
) -> None:
    """Raises unless the track comes to be complete again."""
    wait_or_host(tracks, name, idle, environment, progress)
    status = tracks.status(tracks.get(name))
    if status.outcome is not Outcome.COMPLETE:
        raise Refusal(
            f"{name} was not promoted, since its agent has not resolved the merge "
            f"({status.phase}). See: treadle why {name}"
        )


class Promoter:
    def __init__(self, runtime: Runtime, track: Track, git: QueueGit) -> None:
        self.runtime, self.tracks, self.track, self.git = runtime, runtime.tracks, track, git

    def request(
        self, by: str, work: str, warnings: tuple[str, ...], *, force: bool
    ) -> PromotionRequested:
        track = self.track
        worktree, fleet = track.assignment.worktree, track.assignment.fleet
        assert worktree
        assert worktree.base_branch
        started = self.tracks.replica_of(FLEET, fleet).state.started if fleet else ()
        rivals = tuple(rival for rival in started if rival != track.name)
        into, settings, turns = worktree.base_branch, track.settings, track.run.spent.turns
        request = PromotionRequested(
            by, work, into, settings, rivals, turns, track.run.number, warnings, force
        )
        return replace(request, verified_tree=verified_tree(track))

    async def run(
        self, request: PromotionRequested, replacing: Owner | None, progress: Callable[[], None]
    ) -> None:
        def over(queue: MergeQueue) -> bool:
            progress()
            return not pending(queue)

        stream = PROMOTION.stream(self.track.name)
        await self.runtime.host.tell(stream, Promote(request), command_id())
        perform = self.runtime.queue_performer(self.track.name, self.git)
        await self.runtime.own(stream, perform, replacing=replacing, until=over)


class HostedPromotions(HostedKind):
    """The daemon finishes a promotion whose own host was killed."""

    actor = PROMOTION

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._tracks = runtime, runtime.tracks

    def is_child(self, name: str) -> bool:
        return ITEM_MARK in name

    def needs_daemon(self, state: MergeQueue) -> bool:
        return bool(pending(state))

    def may_host(self, name: str, state: MergeQueue) -> bool:
        return self._saved(name).exists()

    def adopt(self, name: str, state: MergeQueue) -> Perform:
        environment = environments.read(self._saved(name), name, f"promote {name}")
        track, launcher = self._tracks.get(name), self._runtime.launcher
        git = RealQueueGit(self._tracks, track, launcher, environment)
        return self._runtime.queue_performer(name, git)

    def observe(self, name: str, state: MergeQueue | None) -> None:
        if state and not pending(state):
            self._saved(name).unlink(missing_ok=True)

    def _saved(self, name: str) -> Path:
        return environments.path_of_promotion(self._tracks.home, self._tracks.get(name).assignment)
