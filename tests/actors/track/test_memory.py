"""What a fresh session is told of the earlier ones, and of where it works."""

import pytest

from tests.actors.story import Story, tag
from treadle.actors.claims import marked, summary_of
from treadle.actors.track.prompts import earlier_sessions


def test_a_fresh_session_hears_the_summaries_lessons_and_rejections_as_quoted_data():
    story = Story(["test"])
    assert "Earlier sessions" not in story.prompt
    story.failing["test"] = "1 failed"
    story.reply(f"SUMMARY: Cache the totals\n\nLESSON: Run make gen first.\n{tag('NEXT')}")
    story.failing.clear()
    story.reply(f"SUMMARY: Sum in SQL\n{tag('NEXT')}")
    assert "    - Run make gen first." in story.prompt
    assert "    - Iteration 1: Sum in SQL" in story.prompt
    assert "    - Iteration 1: Cache the totals (rejected: `test`" in story.prompt


def test_at_iteration_100_it_is_bounded_and_lessons_have_outlived_summaries():
    story = Story(["test"], max_iterations=200)
    for number in range(1, 100):
        lesson = f"LESSON: Lesson {number}. {'Mind it. ' * 8}" if number % 5 == 1 else ""
        story.failing["test"] = "1 failed"
        story.reply(f"SUMMARY: Wrong {number}. {'word ' * 99}\n{tag('NEXT')}")
        story.failing.clear()
        story.reply(f"SUMMARY: Step {number}. {'word ' * 99}\n\n{lesson}\n{tag('NEXT')}")
    told = earlier_sessions(story.track)
    assert len(told) <= 4_000
    assert all(f"Lesson {number}." in told for number in range(1, 100, 5))
    assert ("Step 99." in told, "Wrong 99." in told, "Step 90." in told) == (True, True, False)


def test_when_lessons_overflow_the_first_and_the_last_are_kept():
    story = Story(max_iterations=200)
    for number in range(1, 151):
        story.reply(f"LESSON: Lesson {number}. {'word ' * 40}\n{tag('NEXT')}")
    told = earlier_sessions(story.track)
    assert len(told) <= 4_000
    assert ("Lesson 1." in told, "Lesson 150." in told, "Lesson 75." in told) == (True, True, False)


@pytest.mark.parametrize(
    "reply",
    [
        "LESSON: Use uv.\nLESSON: Mind the cache.",
        "- **Lesson:** Use uv.\r\n- **Lesson**: Mind the\r\n  cache.\r\n\r\nThat is all.",
        "## Lessons:\n1. Use uv.\n2. Mind the cache.\nNOTE: I guessed.\nLESSON: none",
    ],
)
def test_lessons_are_read_however_they_are_decorated(reply):
    assert marked(reply, "lesson") == ("Use uv.", "Mind the cache.")


def test_a_reply_without_a_label_is_its_own_summary_and_an_echoed_prompt_has_no_lesson():
    assert summary_of("I fixed\nthe sum.\nLESSON: Use uv.") == "I fixed the sum."
    assert marked(Story().prompt, "lesson") == marked(Story().prompt, "note") == ()


def test_the_prompt_says_where_the_agent_is_whether_to_commit_and_to_finish_if_it_can():
    assert all(words in Story().prompt for words in ("in /work", "Do not commit", "whole task"))
    assert "Treadle commits" in Story(auto_commit=True).prompt
