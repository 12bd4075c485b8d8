"""What a shared server adds to the contract: rivals, restarts and lost answers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Barrier

import psycopg
import pytest

from tests.engine.log.test_store import noted, positions
from tests.support.postgres import PASSWORD
from tests.support.proxy import proxy_to
from treadle.adapters.log import open_log
from treadle.engine.log.postgres import schema
from treadle.engine.log.store import LogError, Rejected
from treadle.engine.log.url import Url

pytestmark = pytest.mark.heavy


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda url, **how: stack.enter_context(
            closing(open_log(Url.parse(url, "the URL"), **how))
        )


def test_a_reader_misses_nothing_of_writers_that_all_create_the_log_at_once(database, opened):
    together = Barrier(7)

    def write(number):
        together.wait()
        log = opened(database)
        for version in range(40):
            log.append([noted(f"s{number}", version)])

    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write, number) for number in range(6)]
        together.wait()
        reader, seen, over = opened(database), [0], False
        while not over:
            over = all(writer.done() for writer in writers)
            seen += positions(reader.scan(seen[-1]))
    assert [writer.result() for writer in writers] == [None] * 6
    assert seen == list(range(241))


def test_of_rivals_for_a_version_exactly_one_wins(database, opened):
    logs = [opened(database) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for version in range(20):
            tries = [pool.submit(log.append, [noted("a", version)]) for log in logs]
            assert [one.result()[0] for one in tries].count(Rejected.CONFLICT) == 3


@pytest.mark.parametrize("previous", [None, ""])
def test_a_commit_whose_answer_was_lost_is_found_by_its_id(postgres, database, opened, previous):
    rival = opened(database)
    with proxy_to(postgres.port) as proxy:
        log = opened(database.replace(f":{postgres.port}/", f":{proxy.port}/"))
        log.wait_up_to(60)
        proxy.lose_answer_to = b"Noted"
        proxy.meanwhile = lambda: rival.append([noted("a", 2)])
        [records] = log.append([noted("a", count=2)._replace(once=True, previous=previous)])
    assert (proxy.lost, rival.head()) == (1, 3)
    assert records == list(rival.read("a"))[:2]


def test_a_log_waits_for_the_server_only_as_long_as_it_was_told(postgres, database, opened):
    patient, hasty = opened(database), opened(database)
    patient.wait_up_to(60)
    hasty.wait_up_to(0)
    with ThreadPoolExecutor(1) as pool, postgres.away():
        appended = pool.submit(patient.append, [noted("a")])
        with pytest.raises(LogError, match="Check that the server is running"):
            hasty.head()
    assert appended.result() == [list(hasty.read("a"))]


def test_a_newer_format_is_refused_even_by_a_log_that_is_open(postgres, database, opened):
    log = opened(database)
    postgres.sql(database, "UPDATE treadle.format SET version = 99")
    for use in (lambda: opened(database), lambda: log.append([noted("a")])):
        with pytest.raises(LogError, match="Upgrade Treadle"):
            use()


def test_an_older_log_is_migrated_once(postgres, database, opened, monkeypatch):
    opened(database).append([noted("a")])
    monkeypatch.setattr(schema, "STEPS", [*schema.STEPS, "CREATE TABLE treadle.added ();"])
    assert opened(database).head() == opened(database).head() == 1
    assert postgres.sql(database, "SELECT count(*) FROM treadle.added") == [(0,)]
    assert postgres.sql(database, "SELECT version FROM treadle.format") == [(len(schema.STEPS),)]


def test_newer_events_raise_the_format_and_reading_does_not(postgres, database, opened):
    opened(database).append([noted("a")])
    postgres.sql(database, "UPDATE treadle.format SET version = 3")
    log = opened(database)
    assert log.head() == 1
    assert postgres.sql(database, "SELECT version FROM treadle.format") == [(3,)]
    log.append([noted("b")])
    assert postgres.sql(database, "SELECT version FROM treadle.format") == [(len(schema.STEPS),)]


def test_events_cannot_be_changed(postgres, database, opened):
    opened(database).append([noted("a")])
    for statement in ("DELETE FROM {}", "TRUNCATE {}", "UPDATE {} SET data = ''"):
        with pytest.raises(psycopg.Error, match="append-only"):
            postgres.sql(database, statement.format("treadle.events"))


def test_a_reader_that_must_create_nothing_leaves_the_database_blank(postgres, database, opened):
    assert opened(database, create=False).head() == 0
    assert postgres.sql(database, "SELECT to_regnamespace('treadle')") == [(None,)]


@pytest.mark.parametrize("wrong", ["hunter2", "hunter2%zz", "hunter2 x"])
def test_a_wrong_password_is_not_shown(database, opened, wrong):
    with pytest.raises(LogError) as raised:
        opened(database.replace(PASSWORD, wrong))
    assert "hunter2" not in str(raised.value)
