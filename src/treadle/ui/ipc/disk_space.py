"""A full disk ends a host like any crash. Nobody is there to start the next, so the daemon does."""

import logging
import shutil
from collections.abc import Awaitable, Callable

import trio

from treadle.adapters.home import Home
from treadle.engine.jobs.bell import Bell
from treadle.engine.log.store import LogError
from treadle.errors import explained, sole

ROOM_BYTES = 8 << 20  # With less, a new host would soon fail as the last one did.
LOOK_SECONDS = 1

logger = logging.getLogger(__name__)


async def outlast_full_disk(
    home: Home, host: Callable[[], Awaitable[None]], meanwhile: Callable[[], Awaitable[None]]
) -> None:
    while True:
        try:
            return await host()
        except* (LogError, OSError) as raised:
            if has_room(home):
                raise
            logger.error("%s The daemon waits for room.", explained(sole(raised)))
        with Bell(home.daemon_bell):  # By which `daemon stop` and `status` find it meanwhile.
            async with trio.open_nursery() as nursery:
                nursery.start_soon(meanwhile)
                while not has_room(home):  # noqa: ASYNC110
                    await trio.sleep(LOOK_SECONDS)
                nursery.cancel_scope.cancel()


def has_room(home: Home) -> bool:
    return shutil.disk_usage(home.path).free >= ROOM_BYTES
