from contextlib import closing

import pytest
import trio

from tests.engine.log.test_store import noted
from treadle.adapters.log import open_log
from treadle.engine.cluster import listen
from treadle.engine.log.url import Url
from treadle.engine.owner import HostId
from treadle.engine.presence import Lease
from treadle.engine.shared_cache import MemoryCache

pytestmark = pytest.mark.heavy

SILENT, WITNESS = HostId("silent", 1), HostId("witness", 2)


async def until(condition):
    with trio.fail_after(60):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.02)


def test_a_host_is_lost_only_after_a_whole_lease_with_the_database_up(postgres, database):
    from treadle.engine.cluster import Leases, hold_lease

    async def story(leases):
        silent, witness = Lease(1), Lease(1)
        async with trio.open_nursery() as nursery:
            await nursery.start(hold_lease, url, WITNESS, witness, str)
            async with trio.open_nursery() as brief:
                await brief.start(hold_lease, url, SILENT, silent, str)
                assert leases.alive(SILENT)
                brief.cancel_scope.cancel()
            assert not leases.alive(SILENT)
            postgres.stop()
            try:
                await until(lambda: not silent.remaining() and not witness.remaining())
            finally:
                postgres.start()
            await until(lambda: leases.lost(SILENT))
            [(up,)] = postgres.sql(database, "SELECT now() - pg_postmaster_start_time()")
            assert up.total_seconds() > 1
            assert not leases.lost(WITNESS)
            assert witness.remaining()
            nursery.cancel_scope.cancel()

    url = Url.parse(database, "the test's URL")
    with closing(open_log(url)) as log:
        trio.run(story, Leases(log.connection))


@pytest.mark.heavy
async def test_every_commit_is_heard_of_even_after_a_restart(postgres, database):
    url, heads = Url.parse(database, "the URL"), []

    async def heard(head):
        with trio.fail_after(60):
            while head not in heads:  # noqa: ASYNC110
                await trio.sleep(0.01)

    with closing(open_log(url)) as log:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(listen, url, lambda: heads.append(log.head()), MemoryCache())
            await heard(0)
            for version in range(4):
                if version == 2:
                    postgres.restart()
                log.append([noted("a", version)])
                await heard(version + 1)
            nursery.cancel_scope.cancel()
