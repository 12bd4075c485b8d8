"""Hosts' leases in PostgreSQL. Only the database's clock is ever compared with them."""

import logging
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from datetime import datetime
from typing import NamedTuple, NoReturn

import trio

from treadle.engine.liveness import Lease, now
from treadle.engine.log.postgres.connection import Connection
from treadle.engine.log.store import LogError
from treadle.engine.log.url import Url
from treadle.engine.owner import HostId

RENEWALS = 12  # In each lease. So many may fail in a row before it lapses.

# `since` is when the host's renewals last began again after a break of half a lease.
_RENEW = """
    INSERT INTO treadle.leases AS old (host, length, since, renewed, card)
    VALUES (%s, make_interval(secs => %s), now(), now(), %s)
    ON CONFLICT (host) DO UPDATE SET
        since = CASE WHEN now() > old.renewed + old.length / 2 THEN now() ELSE old.since END,
        renewed = greatest(now(), old.renewed), card = excluded.card"""

# Silence proves nothing while the database is away. Another host's unbroken renewals, all through
# a lease, prove that it was not, whether it restarted, recovered, failed over or hung.
_HELD = """
    SELECT 1 FROM treadle.leases silent WHERE host = %s AND NOT EXISTS (
        SELECT FROM treadle.leases witness WHERE witness.renewed - silent.length
            > greatest(silent.renewed, witness.since, pg_postmaster_start_time()))"""

_ALIVE = "NOT stopped AND now() < renewed + length"
_REMAINING = """
    SELECT greatest(0, extract(epoch FROM max(renewed + length) - now()))
    FROM treadle.leases WHERE host = ANY(%s)"""
_SWEEP_LEASES = "DELETE FROM treadle.leases WHERE now() > renewed + length + interval '1 day'"
_STOP = "UPDATE treadle.leases SET stopped = true WHERE host = %s"

logger = logging.getLogger(__name__)


class LeaseRow(NamedTuple):
    card: str
    renewed: datetime
    alive: bool


class Leases:
    """The liveness of other machines' hosts."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def alive(self, host: HostId) -> bool:
        query = f"SELECT 1 FROM treadle.leases WHERE host = %s AND {_ALIVE}"
        return bool(self._connection.rows(query, [host.id]))

    def lost(self, host: HostId) -> bool:
        return not self._connection.rows(_HELD, [host.id])

    def remaining(self, hosts: Iterable[HostId]) -> float:
        """Seconds until all their leases have lapsed, if none is renewed."""
        return float(self._connection.rows(_REMAINING, [[host.id for host in hosts]])[0][0])

    def all(self) -> list[LeaseRow]:
        """The leases of hosts that are running, or fell silent without recording a stop."""
        query = f"SELECT card, renewed, {_ALIVE} FROM treadle.leases WHERE NOT stopped"
        return list(map(LeaseRow._make, self._connection.rows(query)))


async def hold(
    url: Url,
    host: HostId,
    lease: Lease,
    card: Callable[[], str],
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> NoReturn:
    """Renew until cancelled. The lease then runs its course, since the host's agents work on."""
    pause, thread = lease.seconds / RENEWALS, trio.CapacityLimiter(1)

    async def renew() -> None:
        asked, values = now(), (host.id, lease.seconds, card())
        await trio.to_thread.run_sync(connection.rows, _RENEW, values, limiter=thread)
        lease.renewed(asked)

    with closing(Connection(url)) as connection:
        connection.rows(_SWEEP_LEASES)
        await renew()
        task_status.started()
        connection.patience = min(pause, connection.patience)
        try:
            while True:
                await trio.sleep(pause)
                held = lease.remaining()
                try:
                    await renew()
                except LogError as error:
                    if held:
                        logger.warning("this host's lease was not renewed: %s", error)
        finally:
            with suppress(LogError):
                connection.rows(_STOP, [host.id])
