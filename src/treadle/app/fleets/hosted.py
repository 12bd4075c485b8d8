"""The daemon's fleets, and the code that performs their effects."""

from collections.abc import Sequence

import trio

from treadle.actors.fleet import FLEET, AwaitWinner, Fleet, WinnerFound, pending, wins
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Conclusion
from treadle.app.hosting.runtime import Runtime
from treadle.app.hosting.scheduler import HostedKind
from treadle.app.temporary_host import stop_now
from treadle.app.tracks import Tracks
from treadle.engine.actor import Effect, Tell, Value
from treadle.engine.host import Perform, Report


class HostedFleets(HostedKind):
    actor = FLEET

    def __init__(self, runtime: Runtime) -> None:
        self._host, self._tracks = runtime.host, runtime.tracks

    def needs_daemon(self, state: Fleet) -> bool:
        return bool(pending(state))

    def may_host(self, name: str, state: Fleet) -> bool:
        return self._tracks.machines.is_here(state.rivals[0].assignment.machine)

    def adopt(self, name: str, state: Fleet) -> Perform:
        return self._perform

    async def after_command(self, tell: Tell) -> None:
        """A rival that was taken to the foreground may have lost its host, and must still stop."""
        rival = tell.stream.partition("/")[2]

        def ensure_stopped() -> None:
            with Tracks.open(self._tracks.home) as tracks:
                stop_now(tracks, rival, "", tell.key)

        if isinstance(tell.message, RequestHalt) and not self._tracks.get(rival).settings.detach:
            await trio.to_thread.run_sync(ensure_stopped)

    async def _perform(self, effect: Effect, _: Report) -> Value:
        assert isinstance(effect, AwaitWinner)
        return WinnerFound(effect.key, await self._winner(effect.rivals))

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
