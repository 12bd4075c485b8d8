"""The one way in which a fleet, a watch or a promotion starts or commands a track.

Each command has a key, which comes from the effect that sends it. A track takes a key once, so the
effect is safe to start again.
"""

from collections.abc import Callable
from typing import Protocol

from trio.to_thread import run_sync

from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Command, Start
from treadle.adapters.home import Home
from treadle.app.tracks import Tracks, command_id
from treadle.engine.host import Host
from treadle.engine.presence import locked
from treadle.errors import TreadleError


class AdmissionLock(Protocol):
    async def __call__(self, home: Home, step: Callable[[Tracks], None], /) -> None:
        """Run a blocking step to its end, while no other process here can start a track."""


async def with_admission_lock(home: Home, step: Callable[[Tracks], None]) -> None:
    def run() -> None:
        with Tracks.open(home) as tracks, locked(home.admission):
            step(tracks)

    await run_sync(run)


class ChildTracks:
    def __init__(self, host: Host, tracks: Tracks, admission_lock: AdmissionLock) -> None:
        self._host, self._tracks, self._admission_lock = host, tracks, admission_lock

    async def start(self, name: str, key: str, admit: Callable[[], Start], remedy: str) -> None:
        """Start the track, unless this key has. `remedy` is for when another has its name.

        As for a person's `run`, the lock is held from the look at the name until the start is
        recorded. So no other track takes the name, and `gc` takes nothing that `admit` has saved.
        """

        def record(tracks: Tracks) -> None:
            if tracks.already_applied(name, key):
                return
            if name in tracks:
                raise TreadleError(f"the name {name} belongs to another track. {remedy}")
            tracks.command(name, admit(), key)

        await self._admission_lock(self._tracks.home, record)
        self._host.refresh()  # So that the scheduler adopts it.

    async def command(self, name: str, command: Command, key: str | None) -> None:
        """Record the command, and wake the track's owner. Without a key, it acts each time."""
        await self._host.tell(TRACK.stream(name), command, command_id(key))
        owner, processes = self._tracks.owner(name), self._tracks.owners.processes
        if owner and owner.host != self._host.identity:
            processes.wake(owner.host)
        processes.wake_daemon()  # A track that had ended may need a host again.
