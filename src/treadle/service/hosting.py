"""Being a host: a process that performs tracks' effects for as long as it runs."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import NoReturn

import trio

from treadle.actors.quota import QUOTA
from treadle.actors.session.actor import SESSION
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Command
from treadle.actors.track.pending import pending
from treadle.actors.track.state import Track
from treadle.log.store import Append, Record, Rejected
from treadle.process.bell import Bell
from treadle.process.launcher import Launcher, open_launcher
from treadle.runtime.host import Host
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
    owned: dict[str, Track] = field(default_factory=dict)
    """Each track that is hosted here, as it last stood."""

    async def run(
        self,
        name: str,
        environment: Mapping[str, str],
        *,
        replacing: Owner | None,
        until: Callable[[Track], bool],
    ) -> None:
        """Own a track, in place of a host found dead or stale, until its state says."""
        home = self.tracks.home
        performer = Performer(
            home, self.tracks.get(name), self.launcher, environment, self.tracks.quota
        )
        if replacing and not replacing.alive:
            Presence(home.hosts, replacing.host).erase()
        old = replacing.host if replacing else None

        def over(track: Track) -> bool:
            self.owned[name] = track
            return until(track)

        try:
            await self.host.own(TRACK.stream(name), performer, replacing=old, until=over)
        finally:
            self.owned.pop(name, None)

    def busy(self) -> bool:
        """Whether any track will go on by itself, now or after a wait."""
        return any(pending(track) and not track.needs_person for track in self.owned.values())

    async def command(self, name: str, command: Command) -> None:
        authorise(self.tracks.home, command)
        await self.host.tell(TRACK.stream(name), command, command_id())


@asynccontextmanager
async def open_hosting(tracks: Tracks) -> AsyncIterator[Hosting]:
    async def write(group: Sequence[Append]) -> list[list[Record] | Rejected]:
        """A lone track waits for its commit anyway, and a thread would cost more than the sync."""
        return tracks.log.append(group)

    with Presence.announce(tracks.home.hosts) as presence, Bell(presence.bell) as bell:
        host = Host(presence.host, tracks.log, (TRACK, SESSION, QUOTA), write=write)
        async with open_launcher() as launcher, trio.open_nursery() as nursery:
            nursery.start_soon(host.beat)
            nursery.start_soon(answer, bell, host)
            hosting = Hosting(tracks, host, launcher)
            nursery.start_soon(keep_awake, hosting.busy)
            yield hosting
            nursery.cancel_scope.cancel()


async def answer(bell: Bell, host: Host) -> NoReturn:
    while True:
        await bell.wait()
        host.refresh()
