"""What hosts on several machines share through PostgreSQL: leases, a cache and notifications.

Only the database's clock is ever compared with a lease.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import NamedTuple, NoReturn

import psycopg
import trio

from treadle.engine.log.postgres.connection import LONGEST_PAUSE, Connection, connect
from treadle.engine.log.postgres.schema import CACHE_CHANNEL, CHANNEL, LISTENER
from treadle.engine.log.store import LogError
from treadle.engine.log.url import Url
from treadle.engine.owner import HostId
from treadle.engine.presence import Lease, now
from treadle.engine.shared_cache import Key, Note, SharedCache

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

CLAIM_SECONDS = 10  # The most that a dead or frozen host holds up others. A slow one is overtaken.
KEEP_SECONDS = 3600  # For a note that nobody renews, such as one about a deleted branch.

_NOW = "extract(epoch FROM now())::float8"
_ANNOUNCED = f"RETURNING pg_notify('{CACHE_CHANNEL}', key)"
_READ = "SELECT at, content FROM treadle.commons WHERE key = ANY(%s) ORDER BY at DESC LIMIT 1"
_POST = f"""
    INSERT INTO treadle.commons AS old (key, at, content) VALUES (%s, %s, %s)
    ON CONFLICT (key) DO UPDATE SET at = excluded.at, content = excluded.content
    WHERE old.at < excluded.at {_ANNOUNCED}"""
_CLAIM = f"""
    INSERT INTO treadle.commons AS old (key, claimed) VALUES (%s, {_NOW})
    ON CONFLICT (key) DO UPDATE SET claimed = excluded.claimed
    WHERE old.at < %s AND old.claimed + %s < excluded.claimed RETURNING claimed"""
_RELEASE = f"UPDATE treadle.commons SET claimed = 0 WHERE key = %s AND claimed = %s {_ANNOUNCED}"
_SWEEP_CACHE = f"DELETE FROM treadle.commons WHERE greatest(at, claimed) + %s < {_NOW}"

GATHER_SECONDS = 0.02  # A busy log costs each host so many looks a second, not one per commit.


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


async def hold_lease(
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
        connection.reconnect_seconds = min(pause, connection.reconnect_seconds)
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


class PostgresCache(SharedCache):
    """`listen` wakes its waiters when another host posts."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._rows, self._offer = connection.rows, connection.offer

    def now(self) -> float:
        return float(self._rows(f"SELECT {_NOW}")[0][0])

    def read(self, *keys: Key) -> Note:
        found = self._rows(_READ, [list(keys)])
        return Note(*found[0]) if found else Note()

    def post(self, key: Key, note: Note) -> None:
        self._rows(_POST, (key, *note))

    @contextmanager
    def claim(self, key: Key, since: float) -> Iterator[float | None]:
        won = self._rows(_CLAIM, (key, since, CLAIM_SECONDS))
        try:
            yield won[0][0] if won else None
        finally:
            for (claimed,) in won:
                self._offer(_RELEASE, (key, claimed))  # Or else it lapses.

    async def sweep(self) -> NoReturn:
        while True:
            self._rows(_SWEEP_CACHE, [KEEP_SECONDS])
            await trio.sleep(KEEP_SECONDS)


async def listen(url: Url, refresh: Callable[[], None], cache: SharedCache) -> NoReturn:
    """Refresh after each commit, and on connecting, for those that were made meanwhile."""
    while True:
        with suppress(psycopg.Error):
            connection = await trio.to_thread.run_sync(
                _connect_listener, url, abandon_on_cancel=True
            )
            with closing(connection):
                refresh()
                cache.announce()
                while True:
                    await trio.sleep(GATHER_SECONDS)
                    while not (received := list(connection.notifies(timeout=0))):
                        await trio.lowlevel.wait_readable(connection.fileno())
                    if any(one.channel == CHANNEL for one in received):
                        refresh()
                    for key in {one.payload for one in received if one.channel == CACHE_CHANNEL}:
                        cache.announce(key)
        await trio.sleep(LONGEST_PAUSE)


def _connect_listener(url: Url) -> psycopg.Connection[object]:
    connection = connect(url)
    connection.execute(
        f"SET application_name = '{LISTENER}'; LISTEN {CHANNEL}; LISTEN {CACHE_CHANNEL}"
    )
    return connection
