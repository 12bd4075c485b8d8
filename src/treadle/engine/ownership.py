"""Who hosts a track, and whether that host is still at work."""

from treadle.engine.actor import Instant, Value
from treadle.engine.owner import STALE_SECONDS, HostId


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
