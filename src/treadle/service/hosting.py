"""Being a host: a process that performs tracks' effects for as long as it runs."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

import trio

from treadle.actors.base import Effect, Value
from treadle.actors.ci import Observe
from treadle.actors.kinds import ACTORS
from treadle.actors.repair.pending import Step
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Command
from treadle.actors.track.pending import pending
from treadle.actors.track.state import Track
from treadle.log.location import HOST_PATIENCE
from treadle.log.store import Append, Record, Rejected
from treadle.process.bell import Bell, ring
from treadle.process.launcher import Launcher, open_launcher
from treadle.runtime.host import Host, Perform, Report
from treadle.runtime.liveness import Lease
from treadle.runtime.presence import Presence
from treadle.service.awake import keep_awake
from treadle.service.containment.authority import authorise
from treadle.service.effects import Performer
from treadle.service.tracks import Tracks, command_id
from treadle.views.ownership import Owner


@dataclass(frozen=True)
class Hosting:
    tracks: Tracks
    host: Host
    launcher: Launcher
    lease: Lease | None = None
    """None unless other machines share the log."""
    owned: dict[str, Any] = field(default_factory=dict)
    """The state of each actor that is hosted here, by its stream."""

    def performer(self, track: Track, environment: Mapping[str, str]) -> Perform:
        tracks = self.tracks
        performer = Performer(tracks.home, track, self.launcher, environment, tracks.quota)

        async def perform(effect: Effect, report: Report) -> Value:
            if not isinstance(effect, Observe | Step):
                return await performer(effect, report)
            from treadle.service.repairs import performing  # Only repair needs an HTTP client.

            return await performing.perform(tracks, performer.site, effect, report)

        return perform

    async def own(
        self,
        stream: str,
        perform: Perform,
        *,
        replacing: Owner | None,
        until: Callable[[Any], bool],
    ) -> None:
        """Own an actor, in place of a host found dead or stale, until its state says."""
        if replacing and not replacing.alive:
            Presence(self.tracks.home.hosts, replacing.host).erase()
        old = replacing.host if replacing else None

        def over(state: Any) -> bool:
            self.owned[stream] = state
            return until(state)

        try:
            await self.host.own(stream, perform, replacing=old, until=over)
        finally:
            self.owned.pop(stream, None)
        ring(self.tracks.home.daemon_bell)  # It may have been handed over.

    def busy(self) -> bool:
        """Whether any track will go on by itself, now or after a wait."""
        tracks = (state for state in self.owned.values() if isinstance(state, Track))
        return any(not track.needs_person and pending(track) for track in tracks)

    async def command(self, name: str, command: Command) -> None:
        authorise(self.tracks.home, command)
        await self.host.tell(TRACK.stream(name), command, command_id())


@asynccontextmanager
async def open_hosting(tracks: Tracks, *, many: bool = False) -> AsyncIterator[Hosting]:
    async def write(group: Sequence[Append]) -> list[list[Record] | Rejected]:
        """A lone track waits for its commit anyway, and a thread would cost more than the sync."""
        return tracks.log.append(group)

    home = tracks.home
    with Presence.announce(home.hosts, home.machine) as presence, Bell(presence.bell) as bell:
        host = Host(
            presence.host,
            tracks.log,
            ACTORS.values(),
            write=None if many else write,
            saved=tracks.saved,
        )
        async with open_launcher() as launcher, trio.open_nursery() as nursery:
            nursery.start_soon(host.beat)
            nursery.start_soon(listen, bell, host)
            if tracks.home.database:
                from treadle.log.postgres import PostgresLog  # psycopg is an extra.
                from treadle.runtime.news import hear

                assert isinstance(tracks.log, PostgresLog)
                tracks.log.wait_up_to(HOST_PATIENCE)
                nursery.start_soon(hear, tracks.home.database, host.refresh)
            hosting = Hosting(tracks, host, launcher)
            nursery.start_soon(keep_awake, hosting.busy)
            yield hosting
            nursery.cancel_scope.cancel()


async def listen(bell: Bell, host: Host) -> NoReturn:
    while True:
        await bell.wait()
        host.refresh()
