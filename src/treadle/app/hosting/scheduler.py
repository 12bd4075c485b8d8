"""Hosting every actor that has been handed to the daemon."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, NoReturn

import trio

from treadle.app.hosting.messenger import SenderHooks
from treadle.app.hosting.runtime import Runtime
from treadle.engine.actor import Actor
from treadle.engine.host import Perform
from treadle.engine.log.store import LogError
from treadle.engine.owner import OWNER, HostId, Owner, Taken
from treadle.engine.replica import Replica, UnreadableStream, isolated
from treadle.errors import TreadleError, first_error

RETRY_SECONDS = 10  # For an actor that another host holds, since that host's death leaves no event.

logger = logging.getLogger(__name__)


class HostedKind(SenderHooks, ABC):
    """One kind of actor that the daemon hosts for its own sake, and not as another's child."""

    actor: Actor[Any]

    def is_child(self, name: str) -> bool:
        """Whether this one is supervised by another actor after all."""
        return False

    @abstractmethod
    def needs_daemon(self, state: Any) -> bool: ...

    @abstractmethod
    def may_host(self, name: str, state: Any) -> bool:
        """Whether this machine has what the actor needs. Asked again for as long as it has not."""

    def gives_way(self, name: str, state: Any) -> bool:
        """Whether to let go of an actor that is hosted here, for another machine to take."""
        return False

    @abstractmethod
    def adopt(self, name: str, state: Any) -> Perform:
        """Called for all that await the daemon before any of their effects begins."""

    def observe(self, name: str, state: Any | None) -> None:
        """Told each state of an actor that is hosted here, and None when it no longer is."""


class Scheduler:
    def __init__(
        self, runtime: Runtime, nursery: trio.Nursery, kinds: Sequence[HostedKind]
    ) -> None:
        self.runtime, self.tracks = runtime, runtime.tracks
        self._kinds = {kind.actor.kind: kind for kind in kinds}
        self._nursery = nursery
        self._hosted: set[str] = set()
        self._deferred: dict[str, Replica[Any] | None] = {}
        """Oldest first, and with what was folded, since most are looked at many times."""
        self._made_room = trio.Event()
        runtime.host.on_streams_changed = self.consider
        for kind in kinds:
            self.consider(self.tracks.log.streams(kind.actor.stream("")))
        nursery.start_soon(self._retry)

    def consider(self, streams: Iterable[str]) -> None:
        for stream in dict.fromkeys(one.removeprefix(OWNER.stream("")) for one in streams):
            prefix, _, name = stream.partition("/")
            kind = self._kinds.get(prefix)
            if kind and stream not in self._hosted and not kind.is_child(name):
                try:
                    with isolated(stream):
                        self._adopt(kind, stream)
                except UnreadableStream as error:
                    logger.error("%s", error)
                    if isinstance(error.__cause__, OSError):  # The machine's trouble may pass.
                        self._deferred[stream] = None

    async def _retry(self) -> NoReturn:
        lease = self.runtime.lease
        while True:
            with trio.move_on_after(min(RETRY_SECONDS, lease.seconds / 4 if lease else inf)):
                await self._made_room.wait()
            self._made_room = trio.Event()
            self.consider(list(self._deferred))

    def _adopt(self, kind: HostedKind, stream: str) -> None:
        if replica := self._deferred.get(stream):
            replica.catch_up()
        elif not self.tracks.owners.left_finished(stream):
            replica = Replica(self.tracks.log, kind.actor, stream, self.tracks.saved)
        if not replica or not kind.needs_daemon(state := replica.state):
            self._deferred.pop(stream, None)
            return
        replica.pending()  # If this raises, each try at owning it would only add to the log.
        name, owner = stream.partition("/")[2], self.tracks.owners.of(stream)
        if (owner and self._held_by(owner.host)) or not kind.may_host(name, state):
            self._deferred[stream] = replica
            return
        self._deferred.pop(stream, None)
        perform = kind.adopt(name, state)
        self._hosted.add(stream)
        self._nursery.start_soon(self._host, kind, stream, perform, owner)

    def _held_by(self, host: HostId) -> bool:
        return host != self.runtime.host.identity and not self.tracks.owners.liveness(host).lost(
            host
        )

    async def _host(
        self, kind: HostedKind, stream: str, perform: Perform, old: Owner | None
    ) -> None:
        name = stream.partition("/")[2]

        def over(state: Any) -> bool:
            kind.observe(name, state)
            return not kind.needs_daemon(state) or kind.gives_way(name, state)

        again = [stream]  # It may have been resumed just as it was let go.
        try:
            await self.runtime.own(stream, perform, replacing=old, until=over, hooks=kind)
        except Exception as raised:
            if isinstance(error := first_error(raised), LogError):
                raise
            if not isinstance(error, Taken):  # Daemons race for actors, and all but one lose.
                words = error if isinstance(error, TreadleError) else repr(error)
                logger.error("%s: %s", stream, words)
            self._deferred[again.pop()] = None
        else:
            self._made_room.set()
        self._hosted.remove(stream)
        kind.observe(name, None)
        self.consider(again)
