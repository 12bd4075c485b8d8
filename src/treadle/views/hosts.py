"""The hosts that share a log. `treadle hosts --json` prints an array of `HostStatus`."""

from datetime import datetime

from treadle.engine.actor import Value
from treadle.engine.owner import HostId


class HostCard(Value, frozen=True):
    """What a host says of itself. It lasts no longer than the host, so it is not in the log."""

    host: HostId
    max_running: int | None = None
    """None for a host in the foreground, which takes no track but its own."""
    agents: tuple[str, ...] = ()
    watches: tuple[str, ...] = ()
    """Those that it is able to run."""


class HostStatus(Value, frozen=True):
    id: str
    machine: str
    here: bool
    pid: int
    alive: bool
    renewed_at: datetime | None
    """When it last renewed its lease, by the database's clock. None with SQLite."""
    max_running: int | None
    """None unless it is a daemon."""
    running: int
    agents: tuple[str, ...]
    tracks: tuple[str, ...]
    watches: tuple[str, ...]
    """Those that it runs."""
