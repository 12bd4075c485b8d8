"""Waiting for the result of the work that a finished turn left running."""

import trio

from treadle.actors.agent import UNUSED
from treadle.actors.session import AwaitBackground
from treadle.actors.turns import BackgroundResult
from treadle.app.effects.context import EffectContext
from treadle.app.effects.turns.turn_runner import new_dialect

LOOK_SECONDS = 0.5  # Such work takes minutes, and many tracks may wait at once.


async def await_background(context: EffectContext, effect: AwaitBackground) -> BackgroundResult:
    request, process = effect.request, effect.process
    if process is None:
        await children_gone(context, effect)
        return BackgroundResult(request.serial, speaking=False)
    dialect = new_dialect(request, effect.conversation, UNUSED, launching=False)
    async for lines in context.job(process.job).follow(process.offset):
        if any(dialect.is_background_result(line.data) for line in lines):
            return BackgroundResult(request.serial, speaking=True)
        if not lines:
            await trio.sleep(LOOK_SECONDS)
    return BackgroundResult(
        request.serial, speaking=False
    )  # The agent has died, and its work with it.


async def children_gone(context: EffectContext, effect: AwaitBackground) -> None:
    """Those of this turn if it left any, or else the latest that are still at work."""
    own = effect.key.partition("/")[0]
    awaited = [name for name in effect.jobs if name == own or context.job(name).alive()]
    if not awaited:
        await trio.sleep_forever()
    job = context.job(awaited[-1])
    while job.alive():  # noqa: ASYNC110
        await trio.sleep(LOOK_SECONDS)
