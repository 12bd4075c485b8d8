"""The log in one SQLite file, which any number of processes may share.

The schema is a list of steps. A log's format is the number of steps applied.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from sqlite_utils import Database


APPLICATION_ID = int.from_bytes(b"Trdl")
"""Stamped in the file's header, to tell a log from any other database."""

GUARDS = {
    "events_no_update": "BEFORE UPDATE ON events",
    "events_no_delete": "BEFORE DELETE ON events",
    # INSERT OR REPLACE removes the row in its way without firing a delete trigger.
    "events_no_replace": """BEFORE INSERT ON events WHEN EXISTS (
        SELECT 1 FROM events
        WHERE position = NEW.position OR (stream = NEW.stream AND version = NEW.version))""",
}

BUSY_SECONDS = 60.0
"""How long to wait for another writer. A commit takes milliseconds; a migration may take many."""

PAGE = 500
"""Events fetched at once. No cursor stays open between pages: it would block checkpoints."""

WAL_PAGES = 256
"""A WAL that is soon reused syncs faster than one that grows."""

NEAR_HEAD = 5_000
"""Up to this many events, looking at each is cheaper than searching their streams' histories."""

BATCH = 10_000
"""Positions that a scan holds at once, so that its memory does not grow with the log."""

_SELECT = (
    "SELECT position, stream, version, time, cause, type, CAST(data AS BLOB), hash FROM events"
)
_INSERT = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, CAST(? AS TEXT), ?)"
_HEAD = "SELECT coalesce(max(position), 0) FROM events"
_ANSWERED = "SELECT 1 FROM events WHERE stream = ? AND cause = ? LIMIT 1"
_NEXT = "WHERE stream = ? AND version > ? ORDER BY version LIMIT ?"
# One value costs less than a row each. SQL promises no order here, but a reader checks it.
# The newline is a literal, since SQLite would call `char(10)` for every row.
_SPAN = """
    SELECT (
        SELECT coalesce(CAST(group_concat(data, '\n') AS BLOB), x'') FROM events
        WHERE stream = ? AND version > ? AND version <= ?
    ), hash FROM events WHERE stream = ? AND version = ?"""
_BETWEEN = "position > ? AND position <= ?"
_FIRST = f" ORDER BY position LIMIT {BATCH}"
# A range can use an index, and no UTF-8 text holds the byte FF.
_BEGINS = "stream >= ? AND stream < ? || x'ff'"

_DAMAGED = "The file is damaged. Restore it from a backup, or move it aside to start a new log."
_FORBIDDEN = "Make it and its folder writable, or set TREADLE_HOME to another folder."
_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another process holds it locked. Resume that process or end it.",
    sqlite3.SQLITE_CANTOPEN: _FORBIDDEN,
    sqlite3.SQLITE_PERM: _FORBIDDEN,
    sqlite3.SQLITE_READONLY: _FORBIDDEN,
    sqlite3.SQLITE_FULL: "The disk is full. Free some space and try again.",
    sqlite3.SQLITE_IOERR: "The disk may be full or failing. Free some space and try again.",
}


def create_log(db: Database) -> None:
    columns = {
        "position": int,
        "stream": str,
        "version": int,
        "time": float,
        "cause": str,
        "type": str,
        "data": str,
        "hash": str,
    }
    events = db.create_table("events", columns, pk="position", not_null=set(columns))
    events.create_index(["stream", "version"], "events_by_stream", unique=True)
    events.create_index(["stream", "cause"], "events_by_cause")
    db.execute("CREATE INDEX events_first ON events (stream) WHERE version = 1")


def events_of_0_2(db: Database) -> None:
    """No table changes. The higher format keeps out releases that would misread the events."""


def events_with_evidence(db: Database) -> None:
    """Likewise. As after any step, the views are made again."""


def events_of_plans_and_merges(db: Database) -> None:
    """Likewise."""


# Only ever add to the end. The functions' names are recorded in each log.
STEPS: list[Callable[[Database], None]] = [
    create_log,
    events_of_0_2,
    events_with_evidence,
    events_of_plans_and_merges,
]

# These wait for the first append, so that to look at a log does not shut an older release out.
ONLY_FOR_WRITING = {events_of_0_2, events_with_evidence, events_of_plans_and_merges}


def current_format() -> int:
    return len(STEPS)


def is_readable(version: int) -> bool:
    return ONLY_FOR_WRITING.issuperset(STEPS[version:])


def migrate(connection: sqlite3.Connection, views: Sequence[str]) -> None:
    """Apply the missing steps, inside the caller's transaction."""
    from sqlite_utils import Database, Migrations  # Slow to import, and seldom needed.

    db = Database(connection, execute_plugins=False)
    migrations = Migrations("treadle")
    for step in STEPS:
        migrations()(step)
    # A step that transforms the table drops its triggers.
    for name in GUARDS:
        db.execute(f"DROP TRIGGER IF EXISTS {name}")
    migrations.apply(db)
    for statement in views:
        db.execute(statement)
    for name, moment in GUARDS.items():
        db.execute(
            f"CREATE TRIGGER {name} {moment} "
            "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
        )
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {current_format()}")


class SqliteLog:
    lanes = 1

    def __init__(self, path: Path, views: Sequence[str] = ()) -> None:
        """`views` are the statements that make its SQL views. Each migration runs them."""
        self._views = views
        self._path = path.absolute()
        self._create()
        with self._explained("open"), ExitStack() as opened:
            # A file is judged through the read-only connection, which cannot even checkpoint it.
            self._reader = opened.enter_context(closing(self._connect("ro")))
            readable = is_readable(self._format())
            self._writer = opened.enter_context(closing(self._connect("rw")))
            self._writer.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
            self._writer.execute(f"PRAGMA wal_autocheckpoint = {WAL_PAGES}")
            # A guard may abort an insert, so SQLite journals each one, by default to a file.
            self._writer.execute("PRAGMA temp_store = MEMORY")
            if not readable:
                self._enable_wal()
                with self._transaction():
                    pass  # It migrates.
            opened.pop_all()

    def append(self, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
        with self._explained("write"), self._transaction():
            (head,) = self._writer.execute(_HEAD).fetchone()
            results = resolve_appends(appends, head, self._tip, self._answered)
            self._writer.executemany(_INSERT, accepted_records(results))
            return results

    def read(self, stream: str, after: int = 0) -> Iterator[Record]:
        while page := self._records(f"{_SELECT} {_NEXT}", stream, after, PAGE):
            yield from page
            if len(page) < PAGE:
                return
            after = page[-1].version

    def span(self, stream: str, after: int, until: int) -> Span:
        found = self._rows(_SPAN, stream, after, until, stream, until)
        return Span(*found[0]) if found else Span()

    def scan(self, after: int = 0, prefixes: Sequence[str] = ("",)) -> Iterator[Record]:
        positions = self._positions(after, prefixes)
        while page := list(islice(positions, PAGE)):
            marks = ",".join("?" * len(page))
            yield from self._records(
                f"{_SELECT} WHERE position IN ({marks}) ORDER BY position", *page
            )

    def at(self, stream: str, version: int) -> Record | None:
        found = self._records(f"{_SELECT} WHERE stream = ? AND version = ?", stream, version)
        return found[0] if found else None

    def last(self, stream: str) -> Record | None:
        found = self._records(f"{_SELECT} WHERE stream = ? ORDER BY version DESC LIMIT 1", stream)
        return found[0] if found else None

    def head(self) -> int:
        return int(self._rows(_HEAD)[0][0])

    def streams(self, prefix: str) -> list[str]:
        query = (
            "SELECT stream FROM events INDEXED BY events_first "
            f"WHERE version = 1 AND {_BEGINS} ORDER BY position"
        )
        return [stream for (stream,) in self._rows(query, prefix, prefix)]

    def answered(self, stream: str, cause: str) -> bool:
        return bool(self._rows(_ANSWERED, stream, cause))

    def close(self) -> None:
        # The writer goes last, because only it can fold the WAL back into the file.
        self._reader.close()
        self._writer.close()

    # Writing. These read as the open transaction sees.

    def _tip(self, stream: str) -> Tip:
        query = "SELECT version, hash FROM events WHERE stream = ? ORDER BY version DESC LIMIT 1"
        return self._writer.execute(query, (stream,)).fetchone() or NO_TIP

    def _answered(self, stream: str, cause: str) -> bool:
        return bool(self._writer.execute(_ANSWERED, (stream, cause)).fetchall())

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            # A newer Treadle may have migrated it since it was opened.
            (version,) = self._writer.execute("PRAGMA user_version").fetchone()
            self._require_known(version)
            if version < current_format():
                migrate(self._writer, self._views)
            yield

    # Reading

    def _positions(self, after: int, prefixes: Sequence[str]) -> Iterator[int]:
        head = self.head()
        if "" in prefixes:
            yield from range(after + 1, head + 1)
            return
        find = self._walk if head - after <= NEAR_HEAD else self._search
        while prefixes:
            found = [position for (position,) in find(after, head, prefixes)]
            yield from found
            if len(found) < BATCH:
                return
            after, find = found[-1], self._walk  # Each search would sort all the rest again.

    def _search(self, after: int, head: int, prefixes: Sequence[str]) -> list[tuple[int]]:
        source = "events INDEXED BY events_by_stream"
        select = f"SELECT position FROM {source} WHERE {_BETWEEN} AND {_BEGINS}"
        values = (value for prefix in prefixes for value in (after, head, prefix, prefix))
        return self._rows(" UNION ".join([select] * len(prefixes)) + _FIRST, *values)

    def _walk(self, after: int, head: int, prefixes: Sequence[str]) -> list[tuple[int]]:
        wanted = " OR ".join([_BEGINS] * len(prefixes))
        query = f"SELECT position FROM events NOT INDEXED WHERE {_BETWEEN} AND ({wanted}){_FIRST}"
        return self._rows(query, after, head, *(one for one in prefixes for _ in range(2)))

    def _records(self, query: str, *values: object) -> list[Record]:
        return list(map(Record._make, self._rows(query, *values)))

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._reader.execute(query, values).fetchall()
        except Exception:
            with self._explained("read"):  # Entering it costs as much as a small query.
                raise

    # Opening

    def _create(self) -> None:
        try:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Closing a descriptor of a file that exists would drop this process's locks on it.
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
        except OSError as error:
            raise LogError(
                f"cannot create the log {self._path}: {error.strerror}. "
                "Set TREADLE_HOME to a writable folder on a disk with free space."
            ) from error

    def _connect(self, mode: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode={mode}",
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        # Damaged text must break one stream's hash chain, not every scan that passes over it.
        connection.text_factory = methodcaller("decode", "utf-8", "replace")
        return connection

    def _format(self) -> int:
        """The file's format, 0 if it is blank. Refuses a file that is not ours to write."""
        application, version, tables = self._reader.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or tables):
            raise LogError(
                f"{self._path} is another program's database, not a Treadle log. "
                "Move it, or set TREADLE_HOME to another folder."
            )
        self._require_known(version)
        return int(version)

    def _require_known(self, version: int) -> None:
        if version > current_format():
            raise LogError(
                f"the log {self._path} has format {version}, and this Treadle knows formats up to "
                f"{current_format()}. Upgrade Treadle, or set TREADLE_HOME to another folder."
            )

    def _enable_wal(self) -> None:
        # When two processes switch at once, SQLite fails one without using its busy timeout.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                # The switch writes one page. A journal left by a kill would lock readers out.
                if not self._writer.execute("PRAGMA page_count").fetchone()[0]:
                    self._writer.execute("PRAGMA journal_mode = MEMORY").fetchall()
                self._writer.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise  # Our mistake, such as use after closing: no advice would help.
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite may quote the damage.
            advice = _ADVICE.get(_code(error), _DAMAGED)
            raise LogError(f"cannot {verb} the log {self._path}: {error}. {advice}") from error


def _code(error: Exception) -> int:
    """The primary result code, without the detail that SQLite adds above its low byte."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
