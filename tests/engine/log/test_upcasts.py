"""The table is tried with shapes that an imaginary release stored."""

import sqlite3
from contextlib import closing

import msgspec
import pytest

from treadle.actors.track.actor import TRACK
from treadle.actors.track.events import TrackStarted
from treadle.adapters.replay import export
from treadle.adapters.replay.recording import recording_in
from treadle.adapters.replay.records import verify
from treadle.engine.actor import Actor, Tagged
from treadle.engine.log import upcasts
from treadle.engine.log.sqlite.log import SqliteLog
from treadle.engine.log.store import Append, MemoryLog
from treadle.engine.log.upcasts import Upcast
from treadle.engine.replica import Replica
from treadle.views import sql

STARTED = (
    b'{"type":"TrackStarted","job":{"name":"a","id":"a-1","goal":"Fix it","workspace":"/w"},'
    b'"settings":{},"minutes":7}'
)
OLD = [("TrackStarted", STARTED), ("AgentGone", b'{"type":"AgentGone"}')]


@pytest.fixture
def log(tmp_path, monkeypatch):
    table = [
        Upcast("TrackStarted", "job.goal", "job.task"),
        Upcast("TrackStarted", "job", "assignment"),
        Upcast("TrackStarted", "minutes", "settings.max_time", lambda minutes: 60 * minutes),
    ]
    monkeypatch.setattr(upcasts, "UPCASTS", table)
    with closing(SqliteLog(tmp_path / "log.db")) as log:
        log.append([Append("track/a", 0, 1, "old", OLD)])
        yield log


def test_a_log_is_read_in_todays_shape_and_stays_as_it_was(log):
    track = Replica(log, TRACK, "track/a").state
    assert (track.assignment.task, track.settings.max_time) == ("Fix it", 420)
    assert log.at("track/a", 1).data == STARTED
    assert verify(log.scan(), {}).events == 2


def test_so_is_an_export(log, tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_bytes(b"".join(export.encode(export.Export("a", list(log.scan())))))
    assert recording_in(path).past().track.settings.max_time == 420


def test_a_view_reads_every_shape(log, tmp_path):
    new = b'{"type":"TrackStarted","assignment":{"task":"Test it"}}'
    log.append([Append("track/b", 0, 1, "new", [("TrackStarted", new)])])
    query = sql.select(sql.SQLITE, (TrackStarted,), task=sql.field(sql.SQLITE, "assignment.task"))
    with closing(sqlite3.connect(tmp_path / "log.db")) as database:
        tasks = database.execute(f"SELECT task FROM ({query}) ORDER BY position").fetchall()
    assert tasks == [("Fix it",), ("Test it",)]
    with pytest.raises(AssertionError, match="converted"):
        sql.field(sql.SQLITE, "settings.max_time")


def test_another_event_with_the_same_field_is_left_alone(log):
    other = b'{"type":"Noted","about":"TrackStarted","minutes":7}'
    assert upcasts.upcast(other) == other


def test_names_in_the_code_are_not_the_stored_ones():
    class Renamed(Tagged, frozen=True, tag="Old"):
        limit: int = msgspec.field(default=300, name="most")

    def decide(state, message, now):
        return [message]

    actor = Actor("toy", Renamed, 0, decide, lambda _, event: event.limit, lambda _: [])
    replica = Replica(log := MemoryLog(), actor, "toy/a")
    replica.submit(Renamed(limit=7), "once", 0)
    [record] = log.scan()
    assert (record.type, msgspec.json.decode(record.data)) == ("Old", {"type": "Old", "most": 7})
    assert replica.state == 7
