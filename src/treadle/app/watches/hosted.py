"""The daemon's watches."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.pending import Fetch, Publish, pending
from treadle.actors.watch.state import Watch
from treadle.app import watch_clones
from treadle.app.hosting.messenger import NewTrack
from treadle.app.hosting.roster import daemons_on
from treadle.app.hosting.runtime import Runtime
from treadle.app.hosting.scheduler import HostedKind
from treadle.engine.actor import Effect, Tell, Value
from treadle.engine.host import Perform, Report

if TYPE_CHECKING:
    from treadle.app.watches.effects import WatchServices


def real_services(runtime: Runtime, watch: Watch) -> "WatchServices":
    from treadle.app.watches.services import RealWatchServices

    return RealWatchServices.open(runtime, watch)


class HostedWatches(HostedKind):
    actor = WATCH

    def __init__(
        self,
        runtime: Runtime,
        services: Callable[[Runtime, Watch], "WatchServices"] = real_services,
    ) -> None:
        self._runtime, self._services = runtime, services

    def needs_daemon(self, state: Watch) -> bool:
        return bool(pending(state))

    def may_host(self, name: str, state: Watch) -> bool:
        tracks = self._runtime.tracks
        able = tracks.leases is None or name in watch_clones.registered(tracks.home)
        return able and not self.gives_way(name, state)

    def gives_way(self, name: str, state: Watch) -> bool:
        """Only its own machine can push a track that stays, so the watch goes there if it can."""
        tracks = self._runtime.tracks
        steps = (
            one for one in pending(state) if tracks.leases and isinstance(one, Fetch | Publish)
        )
        for step in steps:
            assignment = tracks.get(step.track).assignment
            if assignment.anywhere:  # Its own host hands the branch in.
                continue
            machine = assignment.machine
            if any(name in daemon.watches for daemon in daemons_on(tracks, machine)):
                return not tracks.machines.is_here(machine)
        return False

    def adopt(self, name: str, state: Watch) -> Perform:
        async def perform(effect: Effect, report: Report) -> Value:
            from treadle.app.watches import effects  # Only a watch needs an HTTP client.

            watch = self._runtime.owned[WATCH.stream(name)]
            services = self._services(self._runtime, watch)
            return await effects.perform(self._runtime, services, watch, effect, report)

        return perform

    async def before_command(self, sender: str, tell: Tell) -> Value | NewTrack | None:
        from treadle.app.watches import effects

        watch = self._runtime.owned[sender]
        services = self._services(self._runtime, watch)
        return await effects.before_command(self._runtime.tracks, services, watch, tell)
