from contextlib import closing

import pytest
import trio

from treadle.engine.liveness import Lease
from treadle.engine.log.location import open_log
from treadle.engine.log.url import Url
from treadle.engine.owner import HostId

pytestmark = pytest.mark.heavy

SILENT, WITNESS = HostId("silent", 1), HostId("witness", 2)


async def until(condition):
    with trio.fail_after(60):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.02)


def test_a_host_is_lost_only_after_a_whole_lease_with_the_database_up(postgres, database):
    from treadle.engine.leases import Leases, hold

    async def story(leases):
        silent, witness = Lease(1), Lease(1)
        async with trio.open_nursery() as nursery:
            await nursery.start(hold, url, WITNESS, witness, str)
            async with trio.open_nursery() as brief:
                await brief.start(hold, url, SILENT, silent, str)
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
