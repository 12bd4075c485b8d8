"""One contract for both kinds of commons, and what rival hosts add to it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
import trio

from tests.support.waiting import wait_until
from treadle.adapters.log import open_log
from treadle.engine.log.url import Url
from treadle.engine.shared_cache import MAX_NOTES, MemoryCache, Note, key_of

heavy = pytest.mark.heavy

ONE, OTHER = key_of("one"), key_of("other")


@pytest.fixture
def joining(database):
    """Each call gives the commons as one more host has it."""
    from treadle.engine.cluster import PostgresCache

    with ExitStack() as stack:
        url = Url.parse(database, "the URL")
        yield lambda: PostgresCache(stack.enter_context(closing(open_log(url))).connection)


@pytest.fixture(params=["memory", pytest.param("postgres", marks=heavy)])
def cache(request):
    return MemoryCache() if request.param == "memory" else request.getfixturevalue("joining")()


async def test_the_latest_note_stands_and_spares_a_claim(cache):
    now = cache.now()
    assert cache.read(ONE) == Note()
    for key, note in ((ONE, Note(now, b"\0new")), (ONE, Note(now - 2)), (OTHER, Note(now - 1))):
        cache.post(key, note)
    assert cache.read(OTHER, ONE) == Note(now, b"\0new")
    with cache.claim(ONE, now) as needless, cache.claim(OTHER, now) as began:
        assert needless is None and began >= now


async def test_memory_keeps_only_the_newest_notes():
    cache = MemoryCache()
    for number in range(MAX_NOTES + 1):
        cache.post(key_of(number), Note(1))
    assert [cache.read(key_of(number)).at for number in (0, 1)] == [0, 1]


@heavy
def test_of_rivals_for_a_claim_one_wins_and_a_failure_frees_it(joining):
    rivals = [joining() for _ in range(4)]
    for _ in range(10):
        with pytest.raises(KeyError), ExitStack() as held, ThreadPoolExecutor(4) as pool:
            claims = [rival.claim(ONE, rival.now()) for rival in rivals]
            assert list(pool.map(held.enter_context, claims)).count(None) == 3
            raise KeyError


@heavy
def test_a_frozen_claimant_is_overtaken_and_undoes_nothing_when_it_thaws(joining, monkeypatch):
    frozen, sound = joining(), joining()
    with ExitStack() as first, ExitStack() as second:
        began = first.enter_context(frozen.claim(ONE, frozen.now()))
        with monkeypatch.context() as patch:
            patch.setattr("treadle.engine.cluster.CLAIM_SECONDS", 0.1)
            later = wait_until(lambda: second.enter_context(sound.claim(ONE, began)))
        sound.post(ONE, Note(later, b"fresh"))
        frozen.post(ONE, Note(began, b"stale"))
        first.close()
        with frozen.claim(ONE, frozen.now()) as again:
            assert (again, frozen.read(ONE).content) == (None, b"fresh")


@heavy
async def test_old_notes_are_swept(joining):
    cache = joining()
    cache.post(ONE, Note(1))
    cache.post(OTHER, fresh := Note(cache.now()))
    with trio.move_on_after(0):
        await cache.sweep()
    assert (cache.read(ONE), cache.read(OTHER)) == (Note(), fresh)


@heavy
def test_a_database_from_before_the_commons_gains_them(postgres, database, joining, monkeypatch):
    from treadle.engine.log.postgres import schema

    with monkeypatch.context() as patch:
        patch.setattr(schema, "STEPS", schema.STEPS[: schema.STEPS.index(schema.SHARED_CACHE)])
        open_log(Url.parse(database, "the URL")).close()
    postgres.sql(database, "INSERT INTO treadle.events VALUES (1, 'a', 1, 0, 'c', 'T', '{}', 'h')")
    assert postgres.sql(database, "SELECT to_regclass('treadle.commons')") == [(None,)]
    joining().post(ONE, Note(1))
    assert joining().read(ONE) == Note(1)
    assert postgres.sql(database, "SELECT stream FROM treadle.events") == [("a",)]
