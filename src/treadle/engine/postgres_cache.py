"""The shared cache of all the hosts of a PostgreSQL log."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import trio

from treadle.engine.log.postgres.connection import Connection
from treadle.engine.log.postgres.schema import CACHE_CHANNEL
from treadle.engine.shared_cache import Key, Note, SharedCache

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
