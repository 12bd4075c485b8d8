"""The SQLite schema, as the steps that build it. A log's format is the number of steps applied."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING

from treadle.engine.log.sqlite.views import VIEWS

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


# Only ever add to the end. The functions' names are recorded in each log.
STEPS: list[Callable[[Database], None]] = [create_log, events_of_0_2]

# These wait for the first append, so that to look at a log does not shut an older release out.
ONLY_FOR_WRITING = {events_of_0_2}


def current_format() -> int:
    return len(STEPS)


def is_readable(version: int) -> bool:
    return ONLY_FOR_WRITING.issuperset(STEPS[version:])


def migrate(connection: sqlite3.Connection) -> None:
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
    for name, query in VIEWS.items():
        db.execute(f"DROP VIEW IF EXISTS {name}")
        db.execute(f"CREATE VIEW {name} AS {query}")
    for name, moment in GUARDS.items():
        db.execute(
            f"CREATE TRIGGER {name} {moment} "
            "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
        )
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {current_format()}")
