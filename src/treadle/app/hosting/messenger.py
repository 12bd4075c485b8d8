"""Delivering each `Tell`, which is how any actor starts or commands another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from trio.to_thread import run_sync

from treadle.actors.settings import parent_of
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import Start
from treadle.adapters.home import Home
from treadle.app.tracks import Tracks, command_id
from treadle.engine.actor import Tell, Value
from treadle.engine.host import Host
from treadle.engine.log.store import Fence
from treadle.engine.presence import locked
from treadle.errors import Refusal


class NewTrack(NamedTuple):
    build: Callable[[], Start]
    """Runs in a thread, under the admission lock."""
    remedy: str = ""
    """What a person can do if another track has the name."""


class SenderHooks:
    """What one kind of actor does around each command to a track. Both are safe to repeat."""

    async def before_command(self, sender: str, tell: Tell) -> Value | NewTrack | None:
        """Give what to deliver, or None to withhold it. Not asked once the track has taken it."""
        return tell.message

    async def after_command(self, tell: Tell) -> None:
        """Called once all of an effect's messages are delivered, so that it holds up none."""


NO_HOOKS = SenderHooks()


class AdmissionLock(Protocol):
    async def __call__(self, home: Home, step: Callable[[Tracks], None], /) -> None:
        """Run a blocking step to its end, while no other process here can start a track."""


async def with_admission_lock(home: Home, step: Callable[[Tracks], None]) -> None:
    def run() -> None:
        with Tracks.open(home) as tracks, locked(home.admission):
            step(tracks)

    await run_sync(run)


@dataclass(frozen=True)
class Messenger:
    """Delivers for one owned actor, `owner_stream`, and for those that it supervises."""

    host: Host
    tracks: Tracks
    admission_lock: AdmissionLock
    owner_stream: str
    hooks: SenderHooks

    async def deliver(self, tells: Sequence[Tell], fence: Fence | None) -> list[str]:
        """Give the streams that have accepted their messages. A refusal is raised."""
        accepted, commands = [], []
        for tell in tells:
            kind, _, name = tell.stream.partition("/")
            if kind != TRACK.kind or parent_of(tell.stream) == self.owner_stream:
                await self.host.tell(tell.stream, tell.message, tell.key, fence)
            elif await self._command(name, tell, fence):
                commands.append(tell)
            else:
                continue
            accepted.append(tell.stream)
        for tell in commands:
            await self.hooks.after_command(tell)
        return accepted

    async def _command(self, name: str, tell: Tell, fence: Fence | None) -> bool:
        """A track with an owner of its own takes the message as it would a person's command."""
        if not self.tracks.already_applied(name, tell.key):
            match await self.hooks.before_command(self.owner_stream, tell):
                case None:
                    return False
                case Start() as start:
                    await self._start(name, tell.key, NewTrack(lambda: start))
                case NewTrack() as new:
                    await self._start(name, tell.key, new)
                case command:
                    await self.host.tell(tell.stream, command, command_id(tell.key), fence)
        owner, processes = self.tracks.owner(name), self.tracks.owners.processes
        if owner and owner.host != self.host.identity:
            processes.wake(owner.host)
        processes.wake_daemon()  # A track that is new, or had ended, needs a host.
        self.host.refresh()  # If this is the daemon, it adopts the track before the sender looks.
        return True

    async def _start(self, name: str, key: str, new: NewTrack) -> None:
        """As for a person's `run`, the lock is held from the look at the name to the first event.

        So no other track takes the name, and `gc` takes nothing that `build` has saved.
        """

        def record(tracks: Tracks) -> None:
            if tracks.already_applied(name, key):
                return
            if name in tracks:
                raise Refusal(f"the name {name} belongs to another track. {new.remedy}".strip())
            tracks.command(name, new.build(), key)

        await self.admission_lock(self.tracks.home, record)
