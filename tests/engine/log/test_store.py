"""The contract that every log keeps."""

from contextlib import closing

import pytest

from treadle.adapters.log import open_log
from treadle.engine.log.sqlite import log as sqlite
from treadle.engine.log.store import Append, Fence, MemoryLog, Rejected, Span, link
from treadle.engine.log.url import Url

POSTGRES = pytest.param("postgres", marks=pytest.mark.heavy)


@pytest.fixture(params=["memory", "sqlite near its head", "sqlite far behind", POSTGRES])
def log(request, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PAGE", 2)
    if request.param == "sqlite far behind":
        monkeypatch.setattr(sqlite, "NEAR_HEAD", 0)
    location = tmp_path / "log.db"
    if request.param == "postgres":
        monkeypatch.setattr("treadle.engine.log.postgres.log.PAGE", 2)
        location = Url.parse(request.getfixturevalue("database"), "the URL")
    opened = MemoryLog() if request.param == "memory" else open_log(location)
    with closing(opened):
        yield opened


def noted(stream, expected=0, count=1, cause="message", fence=None):
    events = [("Noted", f'{{"n":{n},"mark":"✓"}}'.encode()) for n in range(count)]
    return Append(stream, expected, 1_700_000_000.123456, cause, events, fence)


def positions(records):
    return [record.position for record in records]


def test_a_new_log_is_empty(log):
    assert (log.head(), log.last("a"), log.streams("")) == (0, None, [])
    assert [*log.read("a"), *log.scan(), *log.scan(0, ["a"])] == []


def test_events_come_back_exactly_as_they_were_acknowledged(log):
    [records] = log.append([noted("a", count=5)])
    assert list(log.read("a")) == list(log.scan()) == records
    assert list(log.read("a", after=2)) == records[2:]
    assert log.last("a") == records[-1]


def test_versions_count_in_each_stream_and_positions_across_the_log(log):
    log.append([noted("a", count=2), noted("b"), noted("a", 2)])
    assert [r[:3] for r in log.scan()] == [(1, "a", 1), (2, "a", 2), (3, "b", 1), (4, "a", 3)]
    assert log.head() == 4


def test_each_stream_is_a_hash_chain(log):
    log.append([noted("a", count=2), noted("b")])
    log.append([noted("a", 2)])
    first, second, third = log.read("a")
    for previous, r in [("", first), (first.hash, second), (second.hash, third)]:
        assert r.hash == link(previous, r.stream, r.version, r.time, r.cause, r.data)


def test_the_data_between_two_hashes_is_read_and_checked_at_once(log):
    [[first, second, third]] = log.append([noted("a", count=3)])
    span = log.span("a", 1, 3)
    assert span == (b"%b\n%b" % (second.data, third.data), third.hash)
    assert span.follows(first.hash)
    assert not span.follows("")
    assert not Span(b"%b\n%b" % (third.data, second.data), third.hash).follows(first.hash)
    assert log.span("a", 0, 1) == (first.data, first.hash)
    assert not log.span("a", 1, 4).follows(first.hash)


@pytest.mark.parametrize("expected", [0, 2])
def test_a_conflict_stores_nothing_and_does_not_stop_the_group(log, expected):
    _, rejected, stored = log.append([noted("a"), noted("a", expected, count=3), noted("b")])
    assert rejected is Rejected.CONFLICT
    assert positions(stored) == [2]


def test_a_fence_holds_until_its_stream_moves_even_within_a_group(log):
    fence = Fence("owner", 0)
    held, _, late, late_and_wrong = log.append(
        [
            noted("a", fence=fence),
            noted("owner"),
            noted("a", 1, fence=fence),
            noted("a", 7, fence=fence),
        ]
    )
    assert positions(held) == [1]
    assert late is late_and_wrong is Rejected.FENCED


def test_a_cause_that_may_act_once_conflicts_with_its_own_earlier_events(log):
    first, second, other = (
        append._replace(once=True) for append in (noted("a"), noted("a", 1), noted("b"))
    )
    assert log.append([first, second])[1] is Rejected.CONFLICT
    rejected, stored = log.append([second, other])
    assert (rejected, positions(stored)) == (Rejected.CONFLICT, [2])


def test_a_writer_that_knows_its_stream_is_held_to_the_same_rules(log):
    [[first], _] = log.append([noted("a", cause="old"), noted("owner")])

    def told(cause, fence=None):
        return noted("a", 1, cause=cause, fence=fence)._replace(once=True, previous=first.hash)

    assert log.append([told("old")]) == [Rejected.CONFLICT]
    assert log.append([told("new", Fence("owner", 0))]) == [Rejected.FENCED]
    [[second]] = log.append([told("new", Fence("owner", 1))])
    assert log.append([told("stale")]) == [Rejected.CONFLICT]
    assert list(log.read("a")) == [first, second]
    assert second.hash == link(first.hash, "a", 2, second.time, "new", second.data)


def test_a_writer_that_remembers_another_history_is_rejected(log):
    log.append([noted("a")])
    stray = noted("a", 1)._replace(previous="from before a restore")
    assert log.append([stray]) == [Rejected.CONFLICT]
    assert log.head() == 1


def test_an_append_without_events_leaves_no_trace(log):
    assert log.append([noted("a", count=0)]) == [[]]
    assert log.streams("") == []
    assert not log.answered("a", "message")


def test_a_scan_gives_each_matching_event_once_and_in_order(log):
    names = ["track/b", "host/1", "track/a", "session/1", "tracks", "track/\U0010ffff"]
    log.append([noted(name) for name in names] + [noted("track/b", 1)])
    assert positions(log.scan(0, ["track/", "host/", "track/a"])) == [1, 2, 3, 6, 7]
    assert positions(log.scan(3, ["track/"])) == [6, 7]
    assert positions(log.scan(5)) == [6, 7]
    assert [*log.scan(0, []), *log.scan(99), *log.scan(99, ["track/"])] == []


def test_streams_are_listed_oldest_first_by_a_literal_prefix(log):
    log.append([noted(name, count=2) for name in ["t_%z", "tx%", "T_%", "t_%a"]])
    assert log.streams("t_%") == ["t_%z", "t_%a"]


def test_a_message_is_answered_only_in_the_stream_where_it_produced_events(log):
    log.append([noted("a", cause="first"), noted("a", cause="rejected"), noted("b", cause="other")])
    assert log.answered("a", "first")
    assert not log.answered("a", "rejected")
    assert not log.answered("b", "first")


def test_a_half_finished_read_does_not_hide_later_appends(log):
    log.append([noted("a", count=5)])
    readers = [log.read("a"), log.scan(0, ["a"])]
    assert positions(map(next, readers)) == [1, 1]
    log.append([noted("b")])
    assert log.head() == 6
