import msgspec
import pytest

from tests.actors.watch.story import Story, with_pull
from treadle.actors.watch import messages as m
from treadle.actors.watch.actor import WATCH
from treadle.actors.watch.pending import Launch, ScanBoard
from treadle.actors.watch.state import Watch
from treadle.errors import Refusal


def test_a_clear_board_is_watched_until_work_appears():
    story = Story()
    assert (story.watch.mode, story.scan()) == ("watching", [])
    story.label(1)
    assert story.watch.mode == "active"


def test_an_idle_watch_polls_nothing_and_keeps_an_interval_for_later():
    story = Story()
    story.when(m.SetIdle("cat"))
    story.when(m.SetInterval(1800))
    assert (story.watch.mode, story.pending) == ("idle", [])
    story.restart()
    assert [scan.every for scan in story.effects(ScanBoard)] == [1800]


def test_an_interval_under_a_second_is_refused():
    with pytest.raises(Refusal, match="at most once"):
        Story().when(m.SetInterval(0.5))


def test_a_watch_that_never_started_cannot_be_told_to_go():
    with pytest.raises(Refusal, match="watch start"):
        WATCH.decide(WATCH.initial, m.ScanNow(), 0)


def test_a_failed_scan_is_no_empty_board_and_is_recorded_once():
    story = Story()
    story.trouble = "502"
    assert (len(story.scan()), story.scan(), story.watch.mode) == (1, [], "active")
    story.trouble = ""
    story.scan()
    assert story.watch.mode == "watching"


def test_a_failed_scan_stops_no_track_and_starts_none():
    story = Story(1, 2, max_concurrent=1)
    story.trouble = "502"
    story.scan()
    assert story.phase(1) == "InProgress"
    story.end(1)
    assert story.phase(2) == "Unread"


def test_a_scan_that_faults_is_tried_again_after_the_interval():
    story = Story()
    began = story.now
    for _ in range(2):
        story.fault(*story.effects(ScanBoard))
        assert (story.watch.mode, story.effects(ScanBoard)) == ("active", [])
        story.sleep()
    assert (story.watch.mode, story.now - began) == ("watching", 1200)


def test_scans_quicken_only_while_ci_runs():
    story = with_pull()
    assert (story.watch.mode, story.effects(ScanBoard)[0].every) == ("active", 30)
    story.pull(1, ci="green")
    assert (story.watch.mode, story.effects(ScanBoard)[0].every) == ("watching", 600)


def test_new_terms_keep_the_issues_in_hand():
    story = Story(1, 2, max_concurrent=1)
    story.restart(max_concurrent=2)
    assert [launch.issue for launch in story.done(Launch)] == [1, 2]


def test_a_saved_state_reads_back_the_same():
    story = with_pull(2)
    story.pull(1, ci="none")
    assert msgspec.json.decode(msgspec.json.encode(story.watch), type=Watch) == story.watch
