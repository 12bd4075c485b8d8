"""The runtime of a process that hosts actors: the engine's `Host`, and all that effects need."""

import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

import trio

from treadle.actors.kinds import ACTORS
from treadle.actors.outbox import Notify
from treadle.actors.promotion import PROMOTION
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Command
from treadle.actors.track.pending import pending
from treadle.actors.track.state import Track
from treadle.adapters import attachments
from treadle.adapters.home import Home
from treadle.app.effects.services import real_performer
from treadle.app.hosting import portable_tracks
from treadle.app.hosting.awake import keep_awake
from treadle.app.hosting.lease import host_card, take_lease
from treadle.app.hosting.messenger import (
    NO_HOOKS,
    AdmissionLock,
    Messenger,
    SenderHooks,
    with_admission_lock,
)
from treadle.app.hosting.slots import Slots
from treadle.app.tracks import Tracks, command_id
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Host, Perform, Replaced, Reporter
from treadle.engine.jobs.launcher import Launcher, open_launcher
from treadle.engine.jobs.wakeup import WakeupPipe
from treadle.engine.log.store import Append, Record, Rejected
from treadle.engine.log.url import HOST_RECONNECT_SECONDS
from treadle.engine.owner import OWNER, Owner
from treadle.engine.presence import Lease, Presence
from treadle.engine.shared_cache import join

if TYPE_CHECKING:
    from treadle.app.effects.merges import QueueGit, QueuePerformer

ATTACHED_LOOK_SECONDS = 0.5


@dataclass(frozen=True)
class Runtime:
    tracks: Tracks
    host: Host
    launcher: Launcher
    lease: Lease | None = None
    """None unless other machines share the log."""
    admission_lock: AdmissionLock = with_admission_lock
    owned: dict[str, Any] = field(default_factory=dict)
    """The state of each actor that is hosted here, by its stream."""

    def messenger(self, sender: str, hooks: SenderHooks = NO_HOOKS) -> Messenger:
        return Messenger(self.host, self.tracks, self.admission_lock, sender, hooks)

    def performer(self, track: Track, environment: Mapping[str, str]) -> Perform:
        if not track.settings.parallel:
            return self._performer(track, environment)
        from treadle.app.effects.merges import RealQueueGit  # No other track needs these.
        from treadle.app.hosting.items import ParallelPerformer

        def queue_performer() -> "QueuePerformer":
            git = RealQueueGit(self.tracks, self.tracks.get(track.name), self.launcher, environment)
            return self.queue_performer(track.name, git)

        return ParallelPerformer(
            self.host,
            lambda name: self._performer(self.tracks.get(name), environment),
            queue_performer,
        )

    def queue_performer(self, name: str, git: "QueueGit") -> "QueuePerformer":
        from treadle.app.effects.merges import QueuePerformer

        return QueuePerformer(
            self.tracks, name, git, self.messenger(PROMOTION.stream(name)).deliver
        )

    def _performer(self, track: Track, environment: Mapping[str, str]) -> Perform:
        """It is made again if the track's repository is renamed meanwhile."""
        lease = portable_tracks.lease_file(self.tracks.home, track.assignment, self.lease)
        performer = real_performer(self.tracks, track, self.launcher, environment, lease)

        async def perform(effect: Effect, report: Reporter) -> Value:
            nonlocal performer
            if not isinstance(effect, Notify):
                await until_unattached(self.tracks.home, performer.assignment.workspace)
            now = self.owned.get(TRACK.stream(track.name), track)
            new, old = now.assignment, performer.assignment
            if new.id == old.id and new.repository != old.repository:
                performer = real_performer(self.tracks, now, self.launcher, environment, lease)
            return await performer(effect, report)

        return perform

    async def own(
        self,
        stream: str,
        perform: Perform,
        *,
        replacing: Owner | None,
        until: Callable[[Any], bool],
        hooks: SenderHooks = NO_HOOKS,
    ) -> None:
        """Own an actor, in place of a host found dead or stale, until its state says."""
        if replacing and not replacing.alive:
            self.tracks.owners.processes.forget(replacing.host)
        old = replacing.host if replacing else None

        ownership_hook = partial(
            portable_tracks.ownership_hook, self.tracks, self.host, self.lease, stream
        )

        def over(state: Any) -> bool:
            self.owned[stream] = state
            return until(state)

        try:
            async with self._until_replaced(stream) if self.lease else nullcontext():
                await self.host.own(
                    stream,
                    perform,
                    replacing=old,
                    until=over,
                    deliver=self.messenger(stream, hooks).deliver,
                    ownership_hook=ownership_hook,
                )
        finally:
            self.owned.pop(stream, None)
        self.tracks.owners.processes.wake_daemon()  # It may have been handed over.

    @asynccontextmanager
    async def _until_replaced(self, stream: str) -> AsyncIterator[None]:
        """A host that was frozen must drop its effects at once, not when one next has a result."""
        owner, identity = OWNER.stream(stream), self.host.identity

        async def await_replacement() -> NoReturn:
            await self.host.when(owner, lambda host: host == identity)
            await self.host.when(owner, lambda host: host not in (identity, None))
            raise Replaced

        async with trio.open_nursery() as nursery:
            nursery.start_soon(await_replacement)
            yield
            nursery.cancel_scope.cancel()

    def busy(self) -> bool:
        """Whether any track will continue by itself, now or after a wait."""
        tracks = (state for state in self.owned.values() if isinstance(state, Track))
        return any(not track.needs_person and pending(track) for track in tracks)

    async def command(self, name: str, command: Command) -> None:
        message_id = command_id()
        await self.host.tell(
            TRACK.stream(name), self.tracks.prepare_command(name, command, message_id), message_id
        )
        set_reconnect_timeout(self.tracks, HOST_RECONNECT_SECONDS)


async def until_unattached(home: Home, workspace: str) -> None:
    """A command from here is refused meanwhile, but a watch's or another machine's is not."""
    while workspace in attachments.by_workspace(home):  # noqa: ASYNC110
        await trio.sleep(ATTACHED_LOOK_SECONDS)


@asynccontextmanager
async def open_runtime(
    tracks: Tracks, *, slots: Slots | None = None, reconnect_seconds: float = HOST_RECONNECT_SECONDS
) -> AsyncIterator[Runtime]:
    """Only the daemon has slots."""

    async def write(group: Sequence[Append]) -> list[list[Record] | Rejected]:
        """A lone track waits for its commit anyway, and a thread would cost more than the sync."""
        return tracks.log.append(group)

    home = tracks.home
    with (
        Presence.announce(home.hosts, home.machine) as presence,
        WakeupPipe(presence.wakeup) as wakeup,
    ):
        host = Host(
            presence.host,
            tracks.log,
            ACTORS.values(),
            write=None if slots else write,
            saved=tracks.saved,
        )
        card = partial(host_card, home, presence.host, slots)
        presence.show(card())
        async with open_launcher() as launcher, trio.open_nursery() as nursery:
            nursery.start_soon(host.beat)
            nursery.start_soon(refresh_on_wakeup, wakeup, host)
            set_reconnect_timeout(tracks, reconnect_seconds)
            join_cluster(tracks, host, nursery)
            lease = await take_lease(home, presence.host, card, nursery)
            runtime = Runtime(tracks, host, launcher, lease)
            nursery.start_soon(keep_awake, runtime.busy)
            yield runtime
            nursery.cancel_scope.cancel()


def set_reconnect_timeout(tracks: Tracks, seconds: float) -> None:
    """Say how long each operation tries while a database is away."""
    if tracks.database:
        tracks.database.wait_up_to(seconds)


def join_cluster(tracks: Tracks, host: Host, nursery: trio.Nursery) -> None:
    """Learn of other machines' commits, and share their cache."""
    if log := tracks.database:
        from treadle.engine.cluster import PostgresCache, listen

        join(cache := PostgresCache(log.connection))
        nursery.start_soon(cache.sweep)
        nursery.start_soon(listen, log.url, host.refresh, cache)


async def refresh_on_wakeup(wakeup: WakeupPipe, host: Host) -> NoReturn:
    while True:
        await wakeup.wait()
        host.refresh()


# Hosting one track in this process.


SideTask = Callable[[Runtime], Awaitable[None]]
"""Runs for as long as the track is hosted. By returning, it ends the hosting early."""


async def host_track(
    tracks: Tracks,
    name: str,
    *side_tasks: SideTask,
    replacing: Owner | None,
    until: Callable[[Track], bool],
    hand_over: bool = False,
    reconnect_seconds: float = HOST_RECONNECT_SECONDS,
    environment: Mapping[str, str] = os.environ,
) -> None:
    """Host a track until its state says, and its urgent notifications are sent.

    With `hand_over`, a track that is detached meanwhile is left to the daemon at once. To be
    replaced by a host that has ended the track is no error.
    """

    def over(track: Track) -> bool:
        return (hand_over and track.settings.detach) or (
            until(track) and not track.outbox.has_urgent
        )

    async def run_beside(side_task: SideTask) -> None:
        await side_task(runtime)
        nursery.cancel_scope.cancel()

    try:
        async with (
            open_runtime(tracks, reconnect_seconds=reconnect_seconds) as runtime,
            trio.open_nursery() as nursery,
        ):
            for side_task in side_tasks:
                nursery.start_soon(run_beside, side_task)
            perform = runtime.performer(tracks.get(name), environment)
            await runtime.own(TRACK.stream(name), perform, replacing=replacing, until=over)
            nursery.cancel_scope.cancel()
    except* Replaced:
        if not tracks.get(name).conclusion:
            raise


# Signals for a host, which a database that is away must not keep from it.


def stop_waiting_for_log_on(tracks: Tracks, *numbers: signal.Signals) -> None:
    """From a signal until the host next records a command, nothing waits for the database.

    Each signal must have a handler already, which is still called.
    """
    handlers = {int(number): signal.getsignal(number) for number in numbers}

    def hurry(number: int, frame: FrameType | None) -> None:
        """Runs even while the event loop stands still."""
        set_reconnect_timeout(tracks, 0)
        handle = handlers[number]
        assert callable(handle)
        handle(number, frame)

    for number in numbers:
        signal.signal(number, hurry)


@contextmanager
def open_signals(tracks: Tracks, *numbers: signal.Signals) -> Iterator[AsyncIterator[int]]:
    with trio.open_signal_receiver(*numbers) as signals:
        stop_waiting_for_log_on(tracks, *numbers)
        yield signals
