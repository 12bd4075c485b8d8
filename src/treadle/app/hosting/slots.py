"""How many of the daemon's tracks run at once, and which goes next.

Who holds a slot and who has waited since when are in the tracks' own states. This is only a view
of those, so a new daemon carries on with the same queue.
"""

import trio

from treadle.actors.track.state import Checking, Queued, Track, Working
from treadle.engine.actor import Instant


def holds_slot(track: Track) -> bool:
    """One that was handed over in the middle of a step has never asked for its slot."""
    return track.run.has_slot or isinstance(track.phase, Working | Checking)


class Slots:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.holders: set[str] = set()
        self.queue: dict[str, Instant] = {}
        self._called: dict[str, trio.Event] = {}

    @property
    def has_room(self) -> bool:
        """Whether one more track would run at once."""
        return len(self.holders | self.queue.keys()) < self.limit

    def observe(self, track: Track) -> None:
        name = track.name
        if isinstance(track.phase, Queued) and not track.inbox.question:
            ticket = track.phase.since
            if self.queue.get(name) != ticket:
                self.forget(name)
                self.queue[name], self._called[name] = ticket, trio.Event()
        else:
            self.forget(name)
            if holds_slot(track):
                self.holders.add(name)

    def forget(self, name: str) -> None:
        self.holders.discard(name)
        self.queue.pop(name, None)
        self._called.pop(name, None)

    def call_next(self) -> None:
        """A track that has been called counts as a holder until its state says so itself."""
        while len(self.holders) < self.limit and (waiting := self.queue.keys() - self.holders):
            name = min(waiting, key=lambda one: (self.queue[one], one))
            self.holders.add(name)
            self._called[name].set()

    async def wait(self, name: str) -> None:
        await self._called[name].wait()
