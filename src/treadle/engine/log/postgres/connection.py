"""A connection to PostgreSQL that outlives the server's restarts."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from treadle.engine.log.store import LogError
from treadle.engine.log.url import COMMAND_RECONNECT_SECONDS, Url

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1.0
"""Seconds between attempts. Each pause is twice the last."""

# A server that vanishes without a word is noticed within 15 s. The URL may say otherwise.
DEFAULTS = {
    "application_name": "treadle",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 5,
    "tcp_user_timeout": 15_000,
}

# The append function must see what was committed while it waited for its lock.
SESSION = "SET default_transaction_isolation = 'read committed'; SET extra_float_digits = 3"

MAX_SPARES = 4  # Kept open between requests. A server allows 100 connections unless told otherwise.

Values = Sequence[object] | Mapping[str, object] | None

logger = logging.getLogger(__name__)

_spares: dict[Url, deque[psycopg.Connection[Any]]] = {}


class Connection:
    """Threads take turns. Each statement is a transaction, so a frozen process holds no lock."""

    def __init__(self, url: Url) -> None:
        self.url, self.reconnect_seconds = url, COMMAND_RECONNECT_SECONDS
        self._open: psycopg.Connection[Any] | None = None
        self._turn = threading.Lock()

    def rows(self, statement: str, values: Values = None) -> list[Any]:
        """Run a statement, again if need be: it must be safe to repeat after it has committed."""
        began, pause = time.monotonic(), FIRST_PAUSE
        while True:
            try:
                return self._attempt(statement, values)
            except (psycopg.Error, UnicodeError) as error:
                # The limit is read afresh, since a host cuts it short when it gets a signal.
                late = (
                    pause > FIRST_PAUSE
                    and time.monotonic() + pause > began + self.reconnect_seconds
                )
                if late or not _is_transient(error):
                    raise self._explained(error) from None  # The cause may quote the password.
                if (
                    pause < LONGEST_PAUSE <= 2 * pause
                    and self.reconnect_seconds > COMMAND_RECONNECT_SECONDS
                ):
                    logger.warning("waiting for the log %s: %s", self.url, self._message(error))
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def offer(self, statement: str, values: Values = None) -> None:
        """Try a statement once, since it is not worth waiting for."""
        with suppress(psycopg.Error):
            self._attempt(statement, values)

    def close(self) -> None:
        used, self._open, spares = self._open, None, _spares.get(self.url)
        if used is None:
            return
        idle = used.info.transaction_status is psycopg.pq.TransactionStatus.IDLE
        if idle and spares is not None and len(spares) < MAX_SPARES:
            spares.append(used)
        else:
            used.close()

    def _attempt(self, statement: str, values: Values) -> list[Any]:
        with self._turn:
            if self._open is None:
                self._open = _spare(self.url) or connect(self.url)
            elif self._open.closed:
                self._open = connect(self.url)  # What ended it has ended the spares too.
            try:
                cursor = self._open.execute(statement, values)
            except psycopg.errors.ReadOnlySqlTransaction:
                self._open.close()  # After a failover, the name may lead to the new primary.
                raise
            return cursor.fetchall() if cursor.description else []

    def _message(self, error: Exception) -> str:
        message = str(error)
        for password in self.url.passwords:
            message = message.replace(password, "***")
        return message.strip().partition("\n")[0].rstrip(".")

    def _explained(self, error: Exception) -> LogError:
        if isinstance(error, psycopg.ProgrammingError) and not error.sqlstate:
            return LogError(f"psycopg cannot read the URL of {self.url}. Check its % and ? parts.")
        if isinstance(error, psycopg.errors.RaiseException):
            return LogError(f"cannot use the log {self.url}: {self._message(error)}.")
        advice = (
            "Check that the server is running, and the URL's user, password and database."
            if _is_transient(error)
            else "Check that the URL's user owns the database, and the server's own log."
        )
        return LogError(f"cannot use the log {self.url}: {self._message(error)}. {advice}")


def connect(url: Url) -> psycopg.Connection[Any]:
    """The port is always given, or PGPORT could lead two processes to different logs."""
    fixed = {"port": url.port, "client_encoding": "UTF8"}
    options: dict[str, Any] = {**DEFAULTS, **conninfo_to_dict(url.secret), **fixed}
    connection = psycopg.connect(autocommit=True, **options)
    connection.execute(SESSION)
    return connection


@contextmanager
def reusing(url: Url) -> Iterator[None]:
    """Meanwhile, a connection that is closed is kept for the next one that is opened."""
    spares = _spares.setdefault(url, deque())
    try:
        yield
    finally:
        del _spares[url]
        while spares:
            spares.pop().close()


def _spare(url: Url) -> psycopg.Connection[Any] | None:
    with suppress(LookupError):
        return _spares[url].pop()
    return None


def _is_transient(error: Exception) -> bool:
    transient = psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction
    return isinstance(error, transient) and not isinstance(
        error, psycopg.errors.ProgramLimitExceeded
    )
