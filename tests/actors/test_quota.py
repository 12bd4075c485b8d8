from treadle.actors.quota import QUOTA, LimitLifted, LimitMet
from treadle.engine.log.store import MemoryLog
from treadle.engine.replica import Replica


def test_the_latest_reset_stands_and_a_repeated_message_does_not_undo_a_lifting():
    quota = Replica(MemoryLog(), QUOTA, QUOTA.stream("claude"))
    quota.submit(LimitMet(200, "late"), "one/turn-1", 0)
    quota.submit(LimitMet(100, "soon"), "two/turn-1", 1)
    assert quota.state.until == 200
    quota.submit(LimitLifted(), "resume", 2)
    quota.submit(LimitMet(100, "soon"), "two/turn-1", 3)
    assert quota.state is None
