import pytest

from tests.actors.story import Story
from treadle.actors.track import messages as m
from treadle.actors.turns import Ending, Used


@pytest.mark.parametrize(
    ("limit", "outcome"),
    [
        ({"max_iterations": 3}, "max_iterations"),
        ({"max_turns": 3}, "max_turns"),
        ({"max_tokens": 300}, "max_tokens"),
        ({"max_time": 29.0}, "max_time"),
    ],
)
def test_a_limit_ends_the_track_until_it_is_raised(limit, outcome):
    story = Story(**limit)
    while story.turn:
        story.claim("NEXT", tokens=100, seconds=10)
    assert (story.status.outcome, story.status.turns, story.status.iteration) == (outcome, 3, 3)

    story.when(m.Resume())
    assert (story.status.outcome, story.status.turns) == (outcome, 3)
    story.when(m.Resume({key: 2 * value for key, value in limit.items()}))
    assert (story.turn.request.number, story.turn.request.iteration) == (4, 4)


def test_a_limit_of_one_is_named_in_the_singular():
    story = Story(max_turns=1)
    story.claim("NEXT")
    assert story.status.reason == "reached its limit of 1 turn"


def test_complete_on_the_last_allowed_turn_counts():
    story = Story(["pytest"], max_turns=1, max_iterations=1, max_tokens=10)
    story.claim("COMPLETE", tokens=50)
    assert story.status.verified


def test_a_turn_is_given_the_time_that_is_left():
    story = Story(max_time=100.0)
    story.claim("NEXT", seconds=70)
    assert story.turn.controls.seconds == 30


def test_a_turn_is_interrupted_when_its_tokens_pass_the_limit():
    story = Story(max_tokens=1000)
    story.claim("NEXT", tokens=800)
    story.when(Used(story.track.step_id, 199))
    assert not story.turn.controls.interrupt
    story.when(Used(story.track.step_id, 200))
    assert story.turn.controls.interrupt
    story.end_turn(Ending.INTERRUPTED)
    assert (story.status.outcome, story.status.tokens) == ("max_tokens", 1000)


def test_an_agent_that_changes_nothing_is_soon_stuck():
    story = Story()
    while story.turn:
        story.claim("NEXT", edit=False)
    assert (story.status.outcome, story.status.turns) == ("stuck", 5)


def test_going_back_and_forth_is_stuck():
    story = Story(["pytest"], {"pytest": "1 failed"}, loop="converge")
    while story.turn:
        story.tree = "a" if story.status.turns % 2 else "b"
        story.reply("Trying the other way.", edit=False)
    assert (story.status.outcome, story.status.turns) == ("stuck", 7)


def test_progress_in_the_check_output_alone_is_not_stuck():
    story = Story(["pytest"], {"pytest": "40 failed"}, loop="converge")
    for failures in range(39, 0, -1):
        story.failing["pytest"] = f"{failures} failed"
        story.reply("The same words.", edit=False)
    assert story.status.state == "running"
