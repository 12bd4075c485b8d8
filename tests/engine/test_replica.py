"""A replay checks spans of events at once, and still names the one that is damaged."""

import sqlite3
from contextlib import closing

import pytest

from tests.engine.toys import LIST, Added, errands, submit
from treadle.engine import replica
from treadle.engine.log.sqlite import log as sqlite
from treadle.engine.log.store import Append, LogError
from treadle.engine.replica import Replica, UnreadableStream

STREAM, KEYS = "list/a", tuple("abcdefghij")


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "SPAN", 4)
    with closing(sqlite.SqliteLog(tmp_path / "log.db")) as log:
        submit(log, STREAM, *map(Added, KEYS))
        assert errands(log, STREAM) == KEYS
        yield log


@pytest.fixture
def damage(log, tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.db", isolation_level=None)) as connection:
        connection.executescript("DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete")
        yield connection.execute


@pytest.mark.parametrize("version", range(1, len(KEYS) + 1))
def test_changed_data_is_named_wherever_it_falls_in_a_span(log, damage, version):
    damage("UPDATE events SET data = json_set(data, '$.key', 'z') WHERE version = ?", [version])
    with pytest.raises(UnreadableStream, match=f"event {version} of {STREAM}.*hash"):
        errands(log, STREAM)


@pytest.mark.parametrize("version", range(1, len(KEYS)))
def test_a_lost_event_fails_the_next(log, damage, version):
    damage("DELETE FROM events WHERE version = ?", [version])
    with pytest.raises(UnreadableStream, match=f"event {version + 1} of"):
        errands(log, STREAM)


@pytest.mark.parametrize("change", ["time = 9", "hash = 'x-y'"])
def test_what_is_kept_of_the_newest_event_is_checked(log, damage, change):
    damage(f"UPDATE events SET {change} WHERE version = 10")
    with pytest.raises(UnreadableStream, match="event 10 of"):
        errands(log, STREAM)


@pytest.mark.parametrize("since", [(), (Added("other"),)])
def test_a_writer_whose_last_event_the_log_has_lost_stores_nothing(log, damage, since):
    writer = Replica(log, LIST, STREAM)
    damage("DELETE FROM events WHERE version = 10")
    submit(log, STREAM, *since)
    with pytest.raises(LogError, match=r"no longer has event 10 of.*restored"):
        writer.submit(Added("late"), "late", 0)
    assert "late" not in errands(log, STREAM)


def test_an_event_of_a_later_release_is_named(log):
    log.append([Append(STREAM, len(KEYS), 0, "later", [("Novel", b'{"type":"Novel"}')] * 3)])
    with pytest.raises(UnreadableStream, match=r"event 11 of.*upgrade"):
        errands(log, STREAM)
