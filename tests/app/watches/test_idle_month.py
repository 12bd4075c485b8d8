"""The production host, scan and client, on a virtual clock and an in-memory GitHub."""

import gc
import json
import sys
from collections import Counter
from functools import partial
from types import SimpleNamespace

import httpx
import pytest
import trio

from tests.actors.watch.story import TERMS
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.messages import StartWatch
from treadle.actors.watch.state import DEFAULT_INTERVAL
from treadle.app.watches import effects
from treadle.app.watches.services import RealWatchServices
from treadle.engine import host as runtime
from treadle.engine.log.store import MemoryLog
from treadle.engine.owner import HostId

DAY = 24 * 3600
STREAM = WATCH.stream("acme/shop")
ENVIRONMENT = {"GH_TOKEN": "dummy", "GITHUB_API_URL": "http://127.0.0.1:9"}
TAKEN = [
    {"number": n, "title": "Taken", "state": "open", "labels": ["treadle", "blocked"]}
    for n in range(1, 6)
]


@pytest.mark.heavy
async def test_a_month_of_idle_watching_costs_no_event_no_quota_and_no_memory(
    autojump_clock, monkeypatch
):
    def github(request):
        status = 304 if request.headers.get("If-None-Match") == '"same"' else 200
        replies[status] += 1
        body = json.dumps(TAKEN) if status == 200 else None
        return httpx.Response(status, headers={"ETag": '"same"'}, content=body)

    async def write(group):
        return log.append(group)

    async def after(seconds):
        await trio.sleep(seconds)
        gc.collect()
        return log.head(), sys.getallocatedblocks()

    transport = httpx.MockTransport(github)
    monkeypatch.setattr(httpx, "AsyncClient", partial(httpx.AsyncClient, transport=transport))
    monkeypatch.setattr(effects, "time", SimpleNamespace(time=trio.current_time))
    monkeypatch.setattr(runtime, "HEARTBEAT_SECONDS", DEFAULT_INTERVAL)  # Fewer turns of the loop.
    log, replies = MemoryLog(), Counter()
    host = runtime.Host(HostId("1", 1), log, [WATCH], clock=trio.current_time, write=write)
    await host.tell(STREAM, StartWatch(TERMS), "start")
    perform = partial(effects.scan, RealWatchServices(None, None, TERMS, ENVIRONMENT))
    own = partial(host.own, replacing=None, until=lambda _: False)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(host.beat)
        nursery.start_soon(own, STREAM, perform)
        events, _ = await after(1)
        _, blocks = await after(DAY)
        events_later, blocks_later = await after(29 * DAY)
        watch = await host.when(STREAM, bool)
        nursery.cancel_scope.cancel()
    scans = 30 * DAY // DEFAULT_INTERVAL
    assert (watch.mode, len(watch.issues), events_later) == ("watching", len(TAKEN), events)
    assert replies == {200: 1, 304: scans}
    assert blocks_later - blocks < scans / 10  # A leak would be at least one block for each scan.
