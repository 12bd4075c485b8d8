"""The daemon's watches."""

from treadle.actors.base import Effect, Value
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.pending import pending
from treadle.actors.watch.state import Watch
from treadle.runtime.host import Perform, Report
from treadle.service.hosting import Hosting


class HostedWatches:
    actor = WATCH

    def __init__(self, hosting: Hosting) -> None:
        self._hosting = hosting

    def needs_daemon(self, state: Watch) -> bool:
        return bool(pending(state))

    def may_host(self, name: str, state: Watch) -> bool:
        return True

    def adopt(self, name: str, state: Watch) -> Perform:
        async def perform(effect: Effect, report: Report) -> Value:
            from treadle.service.watches import performing  # Only a watch needs an HTTP client.

            watch = self._hosting.owned[WATCH.stream(name)]
            return await performing.perform(self._hosting, watch, effect, report)

        return perform

    def observe(self, name: str, state: Watch | None) -> None:
        """A watch holds no slot. Its tracks do."""
