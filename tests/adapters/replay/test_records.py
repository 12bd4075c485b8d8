import pytest

from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import RequestHalt, Start
from treadle.actors.track.values import Halt
from treadle.adapters.replay.records import verify, without_gaps
from treadle.engine.log.saved import Saved
from treadle.engine.log.store import Append, MemoryLog, seal
from treadle.engine.replica import Replica
from treadle.errors import TreadleError


@pytest.fixture
def records():
    log = MemoryLog()
    replica = Replica(log, TRACK, "track/a")
    replica.submit(Start(Assignment("a", "a", "Mend it.", "/work"), Settings()), "start", 1)
    replica.submit(RequestHalt(Halt.PAUSE), "pause", 2)
    return list(log.scan())


@pytest.mark.parametrize(
    "edit",
    [{"time": 9.0}, {"cause": "x"}, {"type": "X"}, {"data": b"{}"}, {"hash": ""}, {"version": 7}],
)
def test_an_edit_to_any_field_is_named(records, edit):
    assert verify(records, {}).events == len(records)
    records[1] = records[1]._replace(**edit)
    with pytest.raises(TreadleError, match="event 2 of track/a"):
        verify(records, {})


def test_a_missing_event_is_noticed(records):
    del records[1]
    with pytest.raises(TreadleError, match="2 is missing"):
        verify(records, {})
    with pytest.raises(TreadleError, match="event 2 is missing from the log"):
        verify(without_gaps(records), {})


def test_a_saved_state_shows_that_the_end_was_lost(records):
    last = records.pop()
    with pytest.raises(TreadleError, match="events were lost"):
        verify(records, {last.stream: Saved(last.version, last.hash, b"")})


def test_a_well_hashed_event_that_makes_no_sense_is_named():
    usage = "UsageCounted", b'{"type":"UsageCounted","tokens":1}'
    with pytest.raises(TreadleError, match="cannot follow"):
        verify(seal(Append("track/a", 0, 1, "cause", [usage]), "", 0), {})
