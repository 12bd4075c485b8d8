"""Who performs a track's effects, and the heartbeat that shows that a host is still running.

An epoch is the version of the `Acquired` event that began it. A host fences each of its appends
on that version, so the log itself refuses the results of a host that has been replaced.
"""

from treadle.engine.actor import Actor, Instant, Tagged, Value
from treadle.errors import Refusal

HEARTBEAT_SECONDS = 10
STALE_SECONDS = 60  # Six missed heartbeats: more than load alone explains.


class Machine(Value, frozen=True):
    """A state folder. Paths and pids mean something only on the machine that they came from."""

    id: str
    name: str
    """The host name, for display alone: it may change, and two machines may share one."""

    @property
    def label(self) -> str:
        return f"{self.name}/{self.id[:4]}"


class HostId(Value, frozen=True):
    id: str
    pid: int
    machine: Machine | None = None


class Acquired(Tagged, frozen=True):
    host: HostId
    replaced: HostId | None = None


class Released(Tagged, frozen=True):
    host: HostId
    finished_at: int | None = None
    """The actor's version, if it had finished. Until that moves, nobody need fold it to know."""


class Heartbeat(Tagged, frozen=True):
    pass


class Taken(Refusal):
    """Another host acquired the actor first."""


def decide(owner: HostId | None, message: Acquired | Released, now: Instant) -> list[Tagged]:
    """An acquisition names the owner that it found dead or stale, so only one rival succeeds."""
    if isinstance(message, Released):
        return [message] if owner == message.host else []
    if owner is not None and owner != message.replaced:
        raise Taken(f"another host (pid {owner.pid}) has just taken the track.")
    return [message]


def evolve(owner: HostId | None, event: Acquired | Released) -> HostId | None:
    return event.host if isinstance(event, Acquired) else None


OWNER: Actor[HostId | None] = Actor(
    "owner", Acquired | Released, None, decide, evolve, pending=lambda _: []
)
HOST: Actor[None] = Actor(
    "host",
    Heartbeat,
    None,
    decide=lambda _, beat, now: [beat],
    evolve=lambda _, beat: None,
    pending=lambda _: [],
)


class Owner(Value, frozen=True):
    host: HostId
    alive: bool
    """Whether it holds its lock, as one that is asleep or frozen does. Elsewhere: its lease."""
    suspended: bool
    """As by Ctrl-Z. Its silence is then certain, and nobody need wait to see it."""
    last_sign: Instant
    here: bool = True
    """Whether it is on this machine. If not, its pid means nothing here."""

    @property
    def responsive(self) -> bool:
        return self.alive and not self.suspended

    def stale(self, now: Instant) -> bool:
        return now - self.last_sign > STALE_SECONDS
