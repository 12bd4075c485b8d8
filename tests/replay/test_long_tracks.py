from contextlib import closing

import pytest

from treadle.log.sqlite import BATCH, SqliteLog
from treadle.log.store import Append
from treadle.replay.recording import MAX_TIPS, Recording

DELIVERED = "PromptDelivered", b'{"type":"PromptDelivered"}'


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
    positions = [record.position for record, _ in Recording.of(log, "long").history()]
    assert positions == list(range(1, 2 * sessions * rounds, 2))
