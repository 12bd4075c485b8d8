"""Calls from a host to the outside. Each takes time, and a mishap may follow it."""

from contextvars import ContextVar
from functools import partial
from inspect import isawaitable

import trio

from treadle.actors.outbox import Notified
from treadle.actors.settings import parent_of
from treadle.actors.track.actor import TRACK
from treadle.engine.host import Replaced

CALL_SECONDS = 1 / 8

HOST = ContextVar("host")
"""The host whose task is running."""


async def in_thread(function, *arguments):
    """Like a thread or a `git push`, it cannot be cancelled once it has begun."""
    await trio.lowlevel.checkpoint_if_cancelled()
    with trio.CancelScope(shield=True):
        result = function(*arguments)
        result = await result if isawaitable(result) else result
        await trio.sleep(CALL_SECONDS)
        await HOST.get().moment("within an effect")
    return result


def require_owner(name):
    """What a replaced host could do to a workspace when it wakes is not modelled."""
    host = HOST.get()
    if host.machine.audit.owners[TRACK.stream(parent_of(name))] != host.identity:
        raise Replaced


def blocking(method):
    """For a method whose real counterpart runs in a thread."""
    return lambda *arguments, **options: in_thread(partial(method, *arguments, **options))


async def notify(effect):
    machine = HOST.get().machine
    await trio.sleep(max(CALL_SECONDS, effect.at - machine.clock.now()))
    return Notified(effect.key, "refused" if machine.befalls("failed notification", 0.3) else "")
