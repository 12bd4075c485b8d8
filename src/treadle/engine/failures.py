"""The rule for an effect that fails. It is the same for every actor.

1. The code that performs an effect raises. It first repeats a step that is safe to repeat, with
   `retry`, only if the error is a `TransientError`.
2. The host hands whatever is raised to the actor that wanted the effect, as one `Faulted` message.
   Only a failure of the log, or the loss of ownership, stops the host instead.
3. The actor decides what follows, and records it: a later try, a question for a person, or an end.
   A child that cannot decide refuses the message, which makes it its parent's fault.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import trio

from treadle.engine.actor import Effect, Faulted
from treadle.errors import DiskError, TransientError, TreadleError

T = TypeVar("T")


async def retry(attempt: Callable[[], Awaitable[T]], pauses: Iterable[float]) -> T:
    """After each transient error, wait for the next of the pauses and try again."""
    for pause in pauses:
        try:
            return await attempt()
        except TransientError:
            await trio.sleep(pause)
    return await attempt()


def fault_of(effect: Effect, error: BaseException) -> Faulted:
    """An unexpected error is a bug, so its type is named too."""
    text = str(error) if isinstance(error, TreadleError | OSError) else repr(error)
    return Faulted(effect.key, text, is_disk_error=isinstance(error, DiskError))
