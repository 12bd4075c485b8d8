"""Opening Treadle's log, with its SQL views: a SQLite file, or a PostgreSQL database."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from treadle.engine.log.sqlite.log import SqliteLog
from treadle.engine.log.store import Log, LogError, MemoryLog
from treadle.engine.log.url import Location, Url
from treadle.views.sql import POSTGRES, SQLITE, create_views

if TYPE_CHECKING:
    from treadle.engine.log.postgres.log import PostgresLog


def exists(location: Location) -> bool:
    """A database that someone has named is taken to exist."""
    return isinstance(location, Url) or location.exists()


def open_log(location: Location, *, create: bool = True) -> Log:
    """Without `create`, a place that holds no log yet is left so, and reads as an empty one."""
    if isinstance(location, Path):
        wanted = create or location.exists()
        return SqliteLog(location, create_views(SQLITE)) if wanted else MemoryLog()
    wanted = create or postgres_log(location).is_in(location)
    return open_postgres(location) if wanted else MemoryLog()


def open_postgres(url: Url, *, for_copy: bool = False) -> "PostgresLog":
    return postgres_log(url)(url, create_views(POSTGRES), for_copy=for_copy)


def reusing_connections(location: Location) -> AbstractContextManager[None]:
    """For a server that opens the log for each request. To a database, that is a new process."""
    if isinstance(location, Path):
        return nullcontext()
    postgres_log(location)  # It explains a missing psycopg.
    from treadle.engine.log.postgres.connection import reusing

    return reusing(location)


def postgres_log(url: Url) -> "type[PostgresLog]":
    """psycopg is an extra, and slow to import."""
    try:
        from treadle.engine.log.postgres.log import PostgresLog
    except ImportError as error:
        raise LogError(
            f"the log {url} needs psycopg, which cannot be imported. "
            "In Treadle's clone, run: pipx install --force '.[postgres]'"
        ) from error
    return PostgresLog
