from treadle.actors.checks import CheckResult
from treadle.actors.counting import Tally
from treadle.actors.track.values import Purpose
from treadle.views.own_history import CheckRecord, RoundRecord
from treadle.views.summary import evidence_in


def test_a_check_that_skipped_all_its_tests_is_not_counted_as_a_test():
    result = CheckResult("pytest", passed=True, summary="exit 0", tests=Tally("list", skipped=5))
    judged = RoundRecord(None, (CheckRecord(None, result, Purpose.CLAIM),))
    assert evidence_in(judged) == "1 check passes"
