"""A track as its history leaves it, with no look at the machine that it ran on."""

from collections.abc import Iterable
from typing import Any, Protocol

from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.engine.actor import Instant, Value
from treadle.engine.owner import OWNER, HostId
from treadle.views.status import Status, status_of


class Stamp(Protocol):
    """Where and when an event was stored. The log's records are stamps."""

    @property
    def position(self) -> int: ...
    @property
    def stream(self) -> str: ...
    @property
    def time(self) -> Instant: ...


History = Iterable[tuple[Stamp, Any]]


class Past(Value, frozen=True):
    position: int
    time: Instant
    track: Track
    owner: HostId | None
    """Whether it was alive is not in the log."""

    @property
    def status(self) -> Status:
        host = None if self.track.over else self.owner
        return status_of(self.track, host.pid if host else None)


def past_of(history: History) -> Past | None:
    """None if the track has not started."""
    track, owner, last = TRACK.initial, OWNER.initial, None
    for stamp, event in history:
        last = stamp
        if stamp.stream.startswith("track/"):
            track = TRACK.evolve(track, event)
        elif stamp.stream.startswith("owner/"):
            owner = OWNER.evolve(owner, event)
    return Past(last.position, last.time, track, owner) if last and track.name else None
