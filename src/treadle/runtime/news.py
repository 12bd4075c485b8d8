"""Hearing of what other machines append to a PostgreSQL log."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import NoReturn

import psycopg
import trio

from treadle.log.location import Url
from treadle.log.postgres.connection import LONGEST_PAUSE, connect
from treadle.log.postgres.schema import CHANNEL, LISTENER

GATHER_SECONDS = 0.02  # A busy log costs each host so many looks a second, not one per commit.


async def hear(url: Url, refresh: Callable[[], None]) -> NoReturn:
    """Refresh after each commit, and on connecting, for those that were made meanwhile."""
    while True:
        with suppress(psycopg.Error):
            connection = await trio.to_thread.run_sync(_listen, url, abandon_on_cancel=True)
            with closing(connection):
                while True:
                    refresh()
                    await trio.sleep(GATHER_SECONDS)
                    while not list(connection.notifies(timeout=0)):
                        await trio.lowlevel.wait_readable(connection.fileno())
        await trio.sleep(LONGEST_PAUSE)


def _listen(url: Url) -> psycopg.Connection[object]:
    connection = connect(url)
    connection.execute(f"SET application_name = '{LISTENER}'; LISTEN {CHANNEL}")
    return connection
