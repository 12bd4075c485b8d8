"""What a host says of itself, and the lease by which other machines know that it lives."""

import os
import shutil
from collections.abc import Callable

import msgspec
import trio

from treadle.adapters.agents.registry import PROGRAMS
from treadle.adapters.home import Home
from treadle.app import watch_clones
from treadle.app.hosting.slots import Slots
from treadle.engine.owner import HostId
from treadle.engine.presence import Lease
from treadle.errors import TreadleError
from treadle.text.durations import parse_duration
from treadle.views.hosts import HostCard

LEASE_VARIABLE = "TREADLE_LEASE"
LEASE_SECONDS = 60  # Longer than load or a database's restart explains.
SHORTEST_LEASE = 1  # Its renewals must leave the host time for other work.


def host_card(home: Home, host: HostId, slots: Slots | None) -> str:
    card = HostCard(host)
    if slots:
        agents = tuple(name for name, program in PROGRAMS.items() if shutil.which(program))
        card = HostCard(host, slots.limit, agents, watch_clones.registered(home))
    return msgspec.json.encode(card).decode()


def lease_seconds() -> float:
    try:
        seconds = parse_duration(os.environ.get(LEASE_VARIABLE, "").strip() or str(LEASE_SECONDS))
    except ValueError as error:
        raise TreadleError(f"{LEASE_VARIABLE}: {error}") from error
    if seconds < SHORTEST_LEASE:
        raise TreadleError(f"{LEASE_VARIABLE} is too short. Give {SHORTEST_LEASE}s or more.")
    return seconds


async def take_lease(
    home: Home, host: HostId, card: Callable[[], str], nursery: trio.Nursery
) -> Lease | None:
    """None with SQLite. Otherwise it holds on return, before the host owns anything."""
    if not home.database:
        return None
    from treadle.engine.cluster import hold_lease  # psycopg is an extra.

    lease = Lease(lease_seconds())
    await nursery.start(hold_lease, home.database, host, lease, card)
    return lease
