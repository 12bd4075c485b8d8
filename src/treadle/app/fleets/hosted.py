"""The daemon's fleets, and the code that performs their effects."""

from collections.abc import Sequence

import trio

from treadle.actors.fleet import (
    FLEET,
    AwaitWinner,
    Fleet,
    Started,
    StartRival,
    Stopped,
    StopRivals,
    WinnerFound,
    pending,
    wins,
)
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Conclusion, Halt
from treadle.app.force_stop import stop_now
from treadle.app.hosting.host import Hosting
from treadle.app.tracks import Tracks
from treadle.engine.actor import Effect, Value
from treadle.engine.host import Perform, Report


class HostedFleets:
    actor = FLEET

    def __init__(self, hosting: Hosting) -> None:
        self._host, self._tracks = hosting.host, hosting.tracks
        self._children = hosting.children

    def needs_daemon(self, state: Fleet) -> bool:
        return bool(pending(state))

    def may_host(self, name: str, state: Fleet) -> bool:
        return self._tracks.machines.is_here(state.rivals[0].assignment.machine)

    def gives_way(self, name: str, state: Fleet) -> bool:
        return False

    def adopt(self, name: str, state: Fleet) -> Perform:
        return self._perform

    def observe(self, name: str, state: Fleet | None) -> None:
        """A fleet holds no slot. Its rivals do."""

    async def _perform(self, effect: Effect, _: Report) -> Value:
        match effect:
            case StartRival(key, start):
                name, remedy = start.assignment.name, "The fleet goes on without this rival."
                await self._children.start(name, key, lambda: start, remedy)
                return Started(key, name)
            case AwaitWinner(key, rivals):
                return WinnerFound(key, await self._winner(rivals))
            case StopRivals(key, rivals):
                for rival in rivals:
                    await self._children.command(rival, RequestHalt(Halt.STOP_NOW), key)
                for rival in rivals:
                    if not self._tracks.get(rival).settings.detach:
                        await trio.to_thread.run_sync(self._ensure_stopped, rival, key)
                return Stopped(key)
        raise TypeError(f"nothing performs {effect}")

    def _ensure_stopped(self, rival: str, key: str) -> None:
        """A rival that was taken to the foreground may have lost its host."""
        with Tracks.open(self._tracks.home) as tracks:
            stop_now(tracks, rival, "", key)

    async def _winner(self, names: Sequence[str]) -> str | None:
        """A rival that has ended can still win if it is resumed while another runs."""

        async def change(name: str, seen: Conclusion | None, waiting: trio.CancelScope) -> None:
            await self._host.when(TRACK.stream(name), lambda track: track.conclusion != seen)
            waiting.cancel()

        while True:
            rivals = [self._tracks.get(name) for name in names]
            winner = next((rival.name for rival in rivals if wins(rival)), None)
            if winner or all(rival.conclusion for rival in rivals):
                return winner
            async with trio.open_nursery() as nursery:
                for rival in rivals:
                    nursery.start_soon(change, rival.name, rival.conclusion, nursery.cancel_scope)
