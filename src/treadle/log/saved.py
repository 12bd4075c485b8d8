"""Saved states, which spare a replay. They are a cache: losing one costs only time."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Saved(NamedTuple):
    version: int
    hash: str
    """Of the stream's event at that version, which ties the state to one history."""
    state: bytes


class SavedStates:
    """A file of its own, so that it never holds up the log. `code` names what made the states."""

    def __init__(self, path: Path, code: str) -> None:
        self._code = code
        self._connection = sqlite3.connect(":memory:")
        with suppress(sqlite3.Error):
            self._connection = sqlite3.connect(path, timeout=0.05, isolation_level=None)
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS states (stream PRIMARY KEY, code, version, hash, state)"
            )

    def load(self, stream: str) -> Saved | None:
        query = "SELECT version, hash, state FROM states WHERE stream = ? AND code = ?"
        with suppress(sqlite3.Error):
            for row in self._connection.execute(query, (stream, self._code)).fetchall():
                return Saved(*row)
        return None

    def save(self, stream: str, saved: Saved) -> None:
        with suppress(sqlite3.Error):
            row = (stream, self._code, *saved)
            self._connection.execute("REPLACE INTO states VALUES (?, ?, ?, ?, ?)", row)

    def clear(self) -> None:
        with suppress(sqlite3.Error):
            self._connection.execute("DELETE FROM states")

    def close(self) -> None:
        self._connection.close()
