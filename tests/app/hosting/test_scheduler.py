from types import SimpleNamespace

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from treadle.adapters.home import Home
from treadle.app.hosting.runtime import Runtime
from treadle.app.hosting.scheduler import Scheduler
from treadle.app.tracks import Tracks
from treadle.engine.host import Host
from treadle.engine.owner import HOST, OWNER, Acquired, Heartbeat, HostId
from treadle.errors import Refusal

STREAM = HOST.stream("any")


@pytest.mark.parametrize("raced", [True, False])
async def test_a_lost_race_for_an_actor_is_not_logged_as_trouble(tmp_path, caplog, raced):
    def adopt(name, state):
        if raced:
            tracks.replica_of(OWNER, STREAM).submit(Acquired(HostId("rival", 1)), "rival", 0)

    def observe(name, state):
        observed.append(name)
        if not raced and len(observed) == 1:
            raise Refusal("it cannot be done.")

    observed, always = [], lambda *_: True
    kind = SimpleNamespace(
        actor=HOST, needs_daemon=always, may_host=always, adopt=adopt, observe=observe
    )
    kind.is_child = lambda _: False
    with Tracks.open(Home(tmp_path / "home")) as tracks:

        async def write(group):
            return tracks.log.append(group)

        tracks.replica_of(HOST, "any").submit(Heartbeat(), "first", 0)
        host = Host(HostId("ours", 2), tracks.log, [], write=write)
        async with trio.open_nursery() as nursery:
            Scheduler(Runtime(tracks, host, launcher=None), nursery, [kind])
            await wait_all_tasks_blocked()
            nursery.cancel_scope.cancel()
    assert observed
    assert caplog.messages == ([] if raced else [f"{STREAM}: it cannot be done."])
