"""The log in a PostgreSQL database, which any number of machines may share."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from treadle.engine.log.postgres.appending import append_group
from treadle.engine.log.postgres.connection import Connection
from treadle.engine.log.postgres.schema import LISTENER, format_of, is_readable, migrate
from treadle.engine.log.store import Append, LogError, Record, Rejected, Span
from treadle.engine.log.url import Url

PAGE = 500
"""Events fetched at once, so that a reader's memory does not grow with the log."""

_DATA = "convert_to(data, 'UTF8')"
_SELECT = f"SELECT position, stream, version, time, cause, type, {_DATA}, hash FROM treadle.events"
_NEXT = "WHERE stream = %s AND version > %s ORDER BY version LIMIT %s"
_SPAN = f"""
    SELECT (
        SELECT string_agg({_DATA}, E'\\n' ORDER BY version) FROM treadle.events
        WHERE stream = %(stream)s AND version > %(after)s AND version <= %(until)s
    ), hash FROM treadle.events WHERE stream = %(stream)s AND version = %(until)s"""


class PostgresLog:
    lanes = 2  # One group is decided and settled while the server stores the other.

    def __init__(self, url: Url, *, for_copy: bool = False) -> None:
        self.url = url
        self.connection = Connection(url)
        """For reads, and for any statement beside the log's own."""
        self._writer = Connection(url)  # A command that only reads never opens it.
        self._migrated = False
        try:
            if not is_readable(format_of(self.connection)):
                migrate(self.connection)
            if not for_copy and self.connection.rows("SELECT copying FROM treadle.format")[0][0]:
                raise LogError(
                    f"the log {url} is an unfinished copy. To finish it, repeat `treadle migrate`."
                )
        except BaseException:
            self.close()
            raise

    @staticmethod
    def is_in(url: Url) -> bool:
        with closing(Connection(url)) as connection:
            return format_of(connection) > 0

    @staticmethod
    def has_hosts(url: Url) -> bool:
        query = "SELECT 1 FROM pg_stat_activity WHERE datname = %s AND application_name = %s"
        with closing(Connection(url)) as connection:
            return bool(connection.rows(query, (url.database, LISTENER)))

    def mark(self, *, copying: bool) -> None:
        self._writer.rows("UPDATE treadle.format SET copying = %s", [copying])

    def wait_up_to(self, seconds: float) -> None:
        """Say how long each operation tries while the database is away."""
        self.connection.patience = self._writer.patience = seconds

    def append(self, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
        if not self._migrated:
            migrate(self._writer)
            self._migrated = True
        return append_group(self._writer, appends)

    def read(self, stream: str, after: int = 0) -> Iterator[Record]:
        while page := self._records(f"{_SELECT} {_NEXT}", stream, after, PAGE):
            yield from page
            if len(page) < PAGE:
                return
            after = page[-1].version

    def span(self, stream: str, after: int, until: int) -> Span:
        found = self.connection.rows(_SPAN, {"stream": stream, "after": after, "until": until})
        return Span(*found[0]) if found else Span()

    def scan(self, after: int = 0, prefixes: Sequence[str] = ("",)) -> Iterator[Record]:
        wanted = " OR ".join(["starts_with(stream, %s)"] * len(prefixes)) or "false"
        query = f"{_SELECT} WHERE position > %s AND position <= %s AND ({wanted}) ORDER BY position"
        head = self.head()
        while after < head:
            page = self._records(f"{query} LIMIT {PAGE}", after, head, *prefixes)
            yield from page
            after = page[-1].position if len(page) == PAGE else head

    def at(self, stream: str, version: int) -> Record | None:
        found = self._records(f"{_SELECT} WHERE stream = %s AND version = %s", stream, version)
        return found[0] if found else None

    def last(self, stream: str) -> Record | None:
        found = self._records(f"{_SELECT} WHERE stream = %s ORDER BY version DESC LIMIT 1", stream)
        return found[0] if found else None

    def head(self) -> int:
        return int(self.connection.rows("SELECT max(position) FROM treadle.events")[0][0] or 0)

    def streams(self, prefix: str) -> list[str]:
        query = (
            "SELECT stream FROM treadle.events "
            "WHERE version = 1 AND starts_with(stream, %s) ORDER BY position"
        )
        return [stream for (stream,) in self.connection.rows(query, [prefix])]

    def answered(self, stream: str, cause: str) -> bool:
        query = "SELECT 1 FROM treadle.events WHERE stream = %s AND cause = %s LIMIT 1"
        return bool(self.connection.rows(query, (stream, cause)))

    def close(self) -> None:
        self.connection.close()
        self._writer.close()

    def _records(self, query: str, *values: object) -> list[Record]:
        return list(map(Record._make, self.connection.rows(query, values)))
