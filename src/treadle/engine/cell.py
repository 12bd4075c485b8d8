"""An actor in a host's memory. It is dropped when nothing drives it or talks to it."""

from typing import Any

import trio

from treadle.engine.replica import Replica


class Cell:
    """A lock around a replica. Releasing it after the replica has advanced sets `changed`."""

    def __init__(self, replica: Replica[Any]) -> None:
        self.replica = replica
        self._lock = trio.Lock()
        self._announced = replica.version
        self._changed: trio.Event | None = None
        self._may_be_stale = False

    async def __aenter__(self) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            self._lock.acquire_nowait()  # Spares a pass through the scheduler for each message.
        except trio.WouldBlock:
            await self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()
        if self.replica.version != self._announced:
            self._announced = self.replica.version
            self._wake()

    async def current(self) -> Any:
        """The state. The host's own appends are in it already, so only `notify` costs a read."""
        async with self:
            if self._may_be_stale:
                self.replica.catch_up()
                self._may_be_stale = False
        return self.replica.state

    @property
    def changed(self) -> trio.Event:
        """Set by the next change or `notify`."""
        if self._changed is None:
            self._changed = trio.Event()
        return self._changed

    def notify(self) -> None:
        """Say that the log, or the world, may have moved on."""
        self._may_be_stale = True
        self._wake()

    def _wake(self) -> None:
        if self._changed is not None:
            self._changed.set()
            self._changed = None
