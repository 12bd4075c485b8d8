"""Waiting for the result of the work that a finished turn left running."""

import trio

from treadle.actors.agent import UNUSED
from treadle.actors.session.pending import AwaitBackground
from treadle.actors.turns import Stirred
from treadle.service.effects.site import Site
from treadle.service.turns.conducting import new_dialect

LOOK_SECONDS = 0.5  # Such work takes minutes, and many tracks may wait at once.


async def await_background(site: Site, effect: AwaitBackground) -> Stirred:
    request, process = effect.request, effect.process
    if process is None:
        await children_gone(site, effect)
        return Stirred(request.serial, speaking=False)
    dialect = new_dialect(request, effect.conversation, UNUSED, launching=False)
    async for lines in site.job(process.job).follow(process.offset):
        if any(dialect.stirs(line.data) for line in lines):
            return Stirred(request.serial, speaking=True)
        if not lines:
            await trio.sleep(LOOK_SECONDS)
    return Stirred(request.serial, speaking=False)  # The agent has died, and its work with it.


async def children_gone(site: Site, effect: AwaitBackground) -> None:
    """Those of this turn if it left any, or else the latest that are still at work."""
    own = effect.key.partition("/")[0]
    awaited = [name for name in effect.jobs if name == own or site.job(name).alive()]
    if not awaited:
        await trio.sleep_forever()
    job = site.job(awaited[-1])
    while job.alive():  # noqa: ASYNC110
        await trio.sleep(LOOK_SECONDS)
