"""The log in a PostgreSQL database, which any number of machines may share.

A group of appends is resolved here, and committed in one statement if the log is still as assumed.
Writers usually know their streams, so that statement is the only one.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple
from uuid import uuid4

import msgspec

from treadle.engine.log.postgres.connection import Connection
from treadle.engine.log.postgres.schema import LISTENER, STEPS, format_of, is_readable, migrate
from treadle.engine.log.store import (
    NO_TIP,
    Append,
    LogError,
    Record,
    Rejected,
    Span,
    Tip,
    accepted_records,
    resolve_appends,
)
from treadle.engine.log.url import Url

_LOOK_UP = """
    SELECT asked.stream, asked.cause, version, hash, (
        SELECT true FROM treadle.events
        WHERE stream = asked.stream AND cause = asked.cause LIMIT 1)
    FROM json_to_recordset(%s::json) asked (stream text, cause text), LATERAL (
        SELECT version, hash FROM treadle.events WHERE stream = asked.stream
        ORDER BY version DESC LIMIT 1) tip"""

_COMMIT = "SELECT treadle.append(%s, %s, %s::json, %s::json)"

# This encodes as an object, where a tuple would not.
_Row = msgspec.defstruct("_Row", Record._fields)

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


class _Condition(msgspec.Struct):
    """That a stream is at a version, has this hash there, and has not answered this cause."""

    stream: str
    version: int
    hash: str | None = None
    cause: str | None = None


class AssumedState(NamedTuple):
    tips: dict[str, Tip]
    answered: set[tuple[str, str]]
    seen: bool
    """Whether the log has said so. If not, only a commit proves it."""


def append_group(writer: Connection, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
    assumed = _assumed_by_writers(appends) or _look_up(writer, appends)
    while (results := _commit(writer, appends, assumed)) is None:
        assumed = _look_up(writer, appends)
    return results


def _assumed_by_writers(appends: Sequence[Append]) -> AssumedState | None:
    tips = {one.fence.stream: (one.fence.version, "") for one in appends if one.fence}
    for one in reversed(appends):
        if one.previous is None:
            return None
        tips[one.stream] = one.expected, one.previous
    return AssumedState(tips, set(), seen=False)


def _look_up(writer: Connection, appends: Sequence[Append]) -> AssumedState:
    asked = [{"stream": one.stream, "cause": one.cause} for one in appends]
    asked += [{"stream": one.fence.stream} for one in appends if one.fence]
    found = writer.rows(_LOOK_UP, [_json(asked)])
    tips = {one["stream"]: NO_TIP for one in asked} | {row[0]: row[2:4] for row in found}
    return AssumedState(tips, {row[:2] for row in found if row[4]}, seen=True)


def _commit(
    writer: Connection, appends: Sequence[Append], assumed: AssumedState
) -> list[list[Record] | Rejected] | None:
    """If the answer is lost, the statement is repeated and finds the commit by its id."""
    tips, answered, seen = assumed
    results = resolve_appends(appends, 0, tips.__getitem__, lambda *cause: cause in answered)
    if not (records := accepted_records(results)):
        return results if seen else None
    conditions = [
        _Condition(one.stream, *tips[one.stream], one.cause if one.once else None)
        for one, result in zip(appends, results, strict=True)
        if isinstance(result, list)
    ]
    only_read = tips.keys() - {one.stream for one in conditions}
    conditions += [_Condition(stream, tips[stream][0]) for stream in only_read]
    rows = [_Row(*one[:6], one.data.decode(), one.hash) for one in records]
    match writer.rows(_COMMIT, (len(STEPS), uuid4(), _json(conditions), _json(rows))):
        case [(int(head),)]:  # The records' positions count from the start of the group.
            return [
                [Record(head + r[0], *r[1:]) for r in one] if isinstance(one, list) else one
                for one in results
            ]
    return None


def _json(value: object) -> str:
    """One JSON parameter is many times cheaper for psycopg than arrays are."""
    return msgspec.json.encode(value).decode()


class PostgresLog:
    lanes = 2  # One group is decided and settled while the server stores the other.

    def __init__(self, url: Url, views: Sequence[str], *, for_copy: bool = False) -> None:
        """`views` are the statements that make its SQL views. Each migration runs them."""
        self._views = views
        self.url = url
        self.connection = Connection(url)
        """For reads, and for any statement beside the log's own."""
        self._writer = Connection(url)  # A command that only reads never opens it.
        self._migrated = False
        try:
            if not is_readable(format_of(self.connection)):
                migrate(self.connection, self._views)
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
        self.connection.reconnect_seconds = self._writer.reconnect_seconds = seconds

    def append(self, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
        if not self._migrated:
            migrate(self._writer, self._views)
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
