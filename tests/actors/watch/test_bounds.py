import pytest
from msgspec.structs import replace

from tests.actors.watch.story import STUCK, TERMS, Story, at
from treadle.actors.track.messages import RequestHalt, Resume
from treadle.actors.track.values import Halt
from treadle.actors.watch.messages import CAPPED
from treadle.actors.watch.state import quiet_until
from treadle.engine.actor import Timer

NIGHT = (22 * 60, 7 * 60)


@pytest.mark.parametrize(
    ("hours", "now", "until"),
    [
        (NIGHT, "2030-01-10T21:59+01:00", None),
        (NIGHT, "2030-01-10T22:00+01:00", "2030-01-11T07:00+01:00"),
        (NIGHT, "2030-01-11T06:59+01:00", "2030-01-11T07:00+01:00"),
        (NIGHT, "2030-01-11T07:00+01:00", None),
        (NIGHT, "2030-03-30T23:00+01:00", "2030-03-31T07:00+02:00"),
        (NIGHT, "2030-10-26T23:00+02:00", "2030-10-27T07:00+01:00"),
        ((150, 180), "2030-03-30T12:00+01:00", None),  # 02:30 is skipped that night.
        ((60, 150), "2030-10-27T02:15+01:00", "2030-10-27T02:30+01:00"),  # And here it comes twice.
    ],
)
def test_quiet_hours_go_by_the_zones_clocks(hours, now, until):
    terms = replace(TERMS, zone="Europe/Berlin", quiet_hours=hours)
    assert quiet_until(terms, at(now)) == (until and at(until))


def test_work_waits_for_the_morning_on_one_timer():
    story = Story(1, now="2030-01-10T23:00Z", quiet_hours=NIGHT)
    timers = story.effects(Timer)
    story.label(2)
    assert (story.phase(1), story.effects(Timer)) == ("Unread", timers)
    story.sleep()
    assert (story.phase(1), story.now) == ("InProgress", at("2030-01-11T07:00Z"))


def test_the_cap_on_tracks_outlasts_a_restart_and_ends_at_the_zones_midnight():
    story = Story(1, 2, daily_tracks=1, zone="Asia/Tokyo")
    story.restart(daily_tracks=1, zone="Asia/Tokyo")
    story.end(1, STUCK)
    assert (story.phase(1), story.watch.issues[2].track) == ("InProgress", "")
    story.sleep()
    assert (story.phase(2), story.now) == ("InProgress", at("2030-01-11T00:00+09:00"))


def test_a_clock_that_is_set_back_over_midnight_does_not_renew_the_caps():
    story = Story(1, 2, daily_tracks=1, now="2030-01-10T00:00:05Z")
    story.now -= 10
    story.end(1, STUCK, tokens=100)
    story.now += 10
    story.scan()
    assert (story.watch.day.date, story.watch.issues[2].track) == ("2030-01-10", "")


def test_tokens_add_up_across_the_runs_of_a_track():
    story = Story(1)
    story.track(1, tokens=100)
    story.track(1, tokens=150, run=1)
    story.track(1, tokens=170)
    assert story.watch.day.tokens == 270


def test_the_cap_on_tokens_stops_running_tracks_and_they_go_on_the_next_day():
    story = Story(1, 2, daily_tokens=1000)
    story.track(1, tokens=600)
    story.track(2, tokens=600)
    assert {story.commands[n] for n in (1, 2)} == {(RequestHalt(Halt.STOP, CAPPED),)}
    story.end(1, CAPPED)
    story.end(2)
    assert (story.phase(1), story.phase(2), story.watch.inbox) == ("Postponed", "PullOpen", ())
    story.sleep()
    assert (story.commands[1], story.watch.issues[1].work.tries) == ((Resume(),), 1)


def test_the_cap_on_tokens_puts_off_a_repair():
    story = Story(1, daily_tokens=1000)
    story.end(1)
    story.pull(1, ci="red")
    story.track(1, tokens=1000, run=1, attempts=1)
    assert (story.phase(1), story.watch.inbox) == ("PullOpen", ())
    story.sleep()
    assert story.commands[1][0].policy.attempts == 2
