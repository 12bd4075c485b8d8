from dataclasses import replace

import pytest
import trio

from tests.engine.toys import LIST, Added, submit, taking, work_through
from treadle.engine.actor import Effect, Idle
from treadle.engine.host import Host
from treadle.engine.log.store import MemoryLog
from treadle.engine.owner import HEARTBEAT_SECONDS, HostId


@pytest.mark.parametrize(("kind", "beats"), [(Effect, 3), (Idle, 0)])
async def test_only_work_in_flight_causes_heartbeats(kind, beats, autojump_clock):
    async def write(group):
        return log.append(group)

    log, actor = MemoryLog(), replace(LIST, pending=lambda keys: list(map(kind, keys)))
    host = Host(HostId("1", 1), log, [actor], clock=trio.current_time, write=write)
    submit(log, "list/a", Added("wait"))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(host.beat)
        await work_through(host, "list/a", taking(3.5 * HEARTBEAT_SECONDS))
        nursery.cancel_scope.cancel()
    assert len(list(log.read("host/1", 0))) == beats
