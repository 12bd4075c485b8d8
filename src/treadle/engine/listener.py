"""Hearing of what other machines append to a PostgreSQL log, or post in its shared cache."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import NoReturn

import psycopg
import trio

from treadle.engine.log.postgres.connection import LONGEST_PAUSE, connect
from treadle.engine.log.postgres.schema import CACHE_CHANNEL, CHANNEL, LISTENER
from treadle.engine.log.url import Url
from treadle.engine.shared_cache import SharedCache

GATHER_SECONDS = 0.02  # A busy log costs each host so many looks a second, not one per commit.


async def hear(url: Url, refresh: Callable[[], None], cache: SharedCache) -> NoReturn:
    """Refresh after each commit, and on connecting, for those that were made meanwhile."""
    while True:
        with suppress(psycopg.Error):
            connection = await trio.to_thread.run_sync(
                _connect_listener, url, abandon_on_cancel=True
            )
            with closing(connection):
                refresh()
                cache.announce()
                while True:
                    await trio.sleep(GATHER_SECONDS)
                    while not (received := list(connection.notifies(timeout=0))):
                        await trio.lowlevel.wait_readable(connection.fileno())
                    if any(one.channel == CHANNEL for one in received):
                        refresh()
                    for key in {one.payload for one in received if one.channel == CACHE_CHANNEL}:
                        cache.announce(key)
        await trio.sleep(LONGEST_PAUSE)


def _connect_listener(url: Url) -> psycopg.Connection[object]:
    connection = connect(url)
    connection.execute(
        f"SET application_name = '{LISTENER}'; LISTEN {CHANNEL}; LISTEN {CACHE_CHANNEL}"
    )
    return connection
