"""A to-do list as an actor: each errand is an effect until it is done, dropped or has failed."""

from itertools import count

import trio

from treadle.engine.actor import Actor, Effect, Faulted, Tagged
from treadle.engine.host import Host
from treadle.engine.owner import OWNER, HostId
from treadle.engine.replica import Replica


class Added(Tagged, frozen=True):
    key: str


class Removed(Tagged, frozen=True):
    key: str
    why: str = "done"


def decide(errands, message, now):
    if isinstance(message, Faulted):
        message = Removed(message.key, message.error)
    return [message] if isinstance(message, Added) or message.key in errands else []


def evolve(errands, event):
    if isinstance(event, Added):
        return (*errands, event.key)
    return tuple(key for key in errands if key != event.key)


LIST = Actor("list", Added | Removed, (), decide, evolve, lambda keys: list(map(Effect, keys)))
_commands = count()


def host_on(log, pid=1, write=None):
    async def write_at_once(group):
        return log.append(group)

    identity = HostId(str(pid), pid)
    return Host(identity, log, [LIST], clock=trio.current_time, write=write or write_at_once)


def submit(log, stream, *messages):
    """Append as another process would, without telling any host."""
    for message in messages:
        Replica(log, LIST, stream).submit(message, f"command/{next(_commands)}", 0)


def errands(log, stream):
    return Replica(log, LIST, stream).state


def owner(log, stream):
    return Replica(log, OWNER, OWNER.stream(stream)).state


async def work_through(host, stream, perform, replacing=None):
    await host.own(stream, perform, replacing=replacing, until=lambda errands: not errands)


def taking(seconds):
    async def perform(effect, report):
        await trio.sleep(seconds)
        return Removed(effect.key)

    return perform
