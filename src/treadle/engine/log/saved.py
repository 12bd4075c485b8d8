"""Saved states, which spare a replay. They are a cache: losing one costs only time."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

BUSY_SECONDS = 0.05  # To wait longer for another writer would cost more than the replay.
DAMAGED = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


class Saved(NamedTuple):
    version: int
    hash: str
    """Of the stream's event at that version, which ties the state to one history."""
    state: bytes


class SavedStates:
    """A file of its own, so that it never holds up the log. `code` names what made the states."""

    worth_saving = 50  # Events. Fewer fold faster than a state decodes.

    def __init__(self, path: Path, code: str) -> None:
        self._code = code
        try:
            self._connection = _connect(path)
        except sqlite3.Error as error:
            if error.sqlite_errorcode in DAMAGED:
                with suppress(OSError):
                    path.unlink()  # The next process starts a new one.
            self._connection = _connect(":memory:")

    def load(self, stream: str) -> Saved | None:
        query = "SELECT version, hash, state FROM states WHERE stream = ? AND code = ?"
        with suppress(sqlite3.Error):
            for row in self._connection.execute(query, (stream, self._code)).fetchall():
                return Saved(*row)
        return None

    def all(self) -> dict[str, Saved]:
        query = "SELECT stream, version, hash, state FROM states WHERE code = ?"
        with suppress(sqlite3.Error):
            rows = self._connection.execute(query, (self._code,)).fetchall()
            return {stream: Saved(*saved) for stream, *saved in rows}
        return {}

    def save(self, stream: str, saved: Saved) -> None:
        with suppress(sqlite3.Error):
            row = (stream, self._code, *saved)
            self._connection.execute("REPLACE INTO states VALUES (?, ?, ?, ?, ?)", row)

    def clear(self) -> None:
        with suppress(sqlite3.Error):
            self._connection.execute("DELETE FROM states")

    def close(self) -> None:
        self._connection.close()


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
    try:
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS states (stream PRIMARY KEY, code, version, hash, state)"
        )
    except sqlite3.Error:
        connection.close()
        raise
    return connection
