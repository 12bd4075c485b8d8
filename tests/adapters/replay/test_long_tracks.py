import tracemalloc
from contextlib import closing

import pytest

from treadle.adapters.replay.recording import Recording
from treadle.adapters.replay.records import MAX_TIPS, verify
from treadle.engine.log.sqlite.log import BATCH, SqliteLog
from treadle.engine.log.store import Append

DELIVERED = "PromptDelivered", b'{"type":"PromptDelivered"}'
HEARTBEAT = "Heartbeat", b'{"type":"Heartbeat"}'


@pytest.fixture
def log(tmp_path):
    with closing(SqliteLog(tmp_path / "log.db")) as log:
        yield log


def test_more_sessions_and_events_than_are_held_at_once_are_all_replayed_in_order(log):
    sessions, rounds = MAX_TIPS + 1, BATCH // MAX_TIPS + 1
    log.append(
        [
            Append(f"session/{name}/{number}", version, 1, f"m{version}", [DELIVERED])
            for version in range(rounds)
            for number in range(sessions)
            for name in ("long", "other")
        ]
    )
    positions = [record.position for record, _ in Recording.of(log, "long").events()]
    assert positions == list(range(1, 2 * sessions * rounds, 2))


def test_verifying_keeps_nothing_of_the_streams_that_are_over(log):
    def peak_after(hosts):
        new = range(log.head() // 2, hosts)
        log.append([Append(f"host/{n}", 0, 1, "m", [HEARTBEAT] * 2) for n in new])
        tracemalloc.start()
        try:
            assert verify(log.scan(), {}, log).streams == hosts
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak_after(2 * MAX_TIPS)
    assert peak_after(6 * MAX_TIPS) < 1.5 * few
