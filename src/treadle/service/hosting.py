"""Being a host: a process that performs tracks' effects for as long as it runs."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import NoReturn

import trio

from treadle.actors.quota import QUOTA
from treadle.actors.session.actor import SESSION
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Command
from treadle.actors.track.state import Track
from treadle.log.store import Append, Record, Rejected
from treadle.process.bell import Bell
from treadle.process.launcher import Launcher, open_launcher
from treadle.runtime.host import Host
from treadle.runtime.presence import Presence
from treadle.service.effects import Performer
from treadle.service.tracks import Tracks, command_id
from treadle.views.ownership import Owner


@dataclass(frozen=True)
class Hosting:
    tracks: Tracks
    host: Host
    launcher: Launcher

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
        await self.host.own(TRACK.stream(name), performer, replacing=old, until=until)

    async def command(self, name: str, command: Command) -> None:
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
            yield Hosting(tracks, host, launcher)
            nursery.cancel_scope.cancel()


async def answer(bell: Bell, host: Host) -> NoReturn:
    while True:
        await bell.wait()
        host.refresh()
