"""A fleet's state. How each rival fares is in that track's own."""

from treadle.actors.base import Instant, Value
from treadle.actors.fleet import events as e
from treadle.actors.inbox import Item
from treadle.actors.track.messages import Start


class Fleet(Value, frozen=True):
    name: str = ""
    rivals: tuple[Start, ...] = ()
    started: tuple[str, ...] = ()
    racing: bool = False
    winner: str | None = None
    stopped: bool = False
    failures: tuple[e.StepFailed, ...] = ()
    postponed: tuple[str, ...] = ()
    """A step's key for each of its retries, since it was last given up."""
    wait_until: Instant | None = None

    # These only rise, so that no key or id is used twice.
    waits: int = 0
    items: int = 0

    @property
    def inbox(self) -> tuple[Item, ...]:
        """Once a rival has won, only a failure to stop the others still matters."""
        starts = {start_key(rival) for rival in self.rivals} if self.winner else set()
        return tuple(one.item for one in self.failures if one.item and one.key not in starts)


def start_key(rival: Start) -> str:
    return f"start-{rival.assignment.id}"
