from contextlib import closing

import pytest
import trio

from tests.engine.log.test_store import noted
from treadle.engine.listener import hear
from treadle.engine.log.location import open_log
from treadle.engine.log.url import Url
from treadle.engine.shared_cache import MemoryCache


@pytest.mark.heavy
async def test_every_commit_is_heard_of_even_after_a_restart(postgres, database):
    url, heads = Url.parse(database, "the URL"), []

    async def heard(head):
        with trio.fail_after(60):
            while head not in heads:  # noqa: ASYNC110
                await trio.sleep(0.01)

    with closing(open_log(url)) as log:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(hear, url, lambda: heads.append(log.head()), MemoryCache())
            await heard(0)
            for version in range(4):
                if version == 2:
                    postgres.restart()
                log.append([noted("a", version)])
                await heard(version + 1)
            nursery.cancel_scope.cancel()
