"""The prompt queue, as people use it."""

import pytest

from tests.actors.story import TASK, Story
from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.limits import MAX_QUEUED, MAX_SAID
from treadle.actors.track.values import Halt
from treadle.actors.turns import Ending, PromptDelivery
from treadle.errors import Refusal

WORDS = "Mind the docs."


def say(story, text=WORDS):
    story.when(m.Say(text, "someone"))


def test_people_go_first_and_in_order_and_an_overtaken_correction_is_not_counted():
    story = Story(["pytest"], {"pytest": "1 failed"})
    say(story, "First.")
    say(story, "Second.")
    story.claim("COMPLETE")
    assert story.prompt.startswith("First.")
    assert "Second." not in story.prompt
    story.claim("COMPLETE")
    assert story.prompt.startswith("Second.")
    story.claim("COMPLETE")
    assert "correction 1/5" in story.prompt


@pytest.mark.parametrize("reply", ["No tag.", "<promise>NEXT</promise>"])
def test_words_are_not_repeated_in_a_nudge_or_a_fresh_session(reply):
    story = Story(agent_command="agent")
    say(story)
    story.reply(reply)
    assert WORDS in story.prompt
    story.reply(reply)
    assert WORDS not in story.prompt


def test_words_reach_a_fallback_agent_only_if_a_person_sends_them_again():
    story = Story(fallback_agent="codex")
    say(story)
    story.claim("NEXT")
    story.end_turn(Ending.LIMITED, quota_reset=story.now + 60)
    assert (story.turn.request.agent.name, WORDS in story.prompt) == ("codex", False)
    assert story.status.inbox[0].evidence == WORDS
    story.settle(Action.APPROVE)
    story.claim("NEXT")
    assert WORDS in story.prompt
    assert "someone" not in story.prompt


def test_words_that_were_sent_again_are_still_a_persons():
    story = Story(fallback_agent="codex")
    say(story)
    story.claim("NEXT")
    story.end_turn(Ending.LIMITED, quota_reset=story.now + 60)
    story.settle(Action.APPROVE)
    assert [(one.text, one.said_by) for one in story.track.queue] == [(WORDS, "someone")]


def test_unread_words_go_again_after_the_usual_delay():
    story = Story(retry_delay=30.0)
    say(story)
    story.reply("No tag.")
    story.end_turn(Ending.FAILED, delivery=PromptDelivery.UNSENT)
    assert story.sleep() == 30
    assert WORDS in story.prompt


def test_words_go_before_a_prompt_that_came_back_unread():
    story = Story()
    say(story)
    story.end_turn(Ending.FAILED, delivery=PromptDelivery.UNSENT)
    story.sleep()
    assert WORDS in story.prompt
    assert TASK in story.prompt


@pytest.mark.parametrize("claim", ["COMPLETE", "STOP", "WAIT"])
@pytest.mark.parametrize("early", [True, False])
def test_words_are_sent_whether_they_come_before_or_after_a_last_claim(claim, early):
    story = Story(["pytest"])
    if early:
        say(story)
    story.claim(claim)
    if not early:
        say(story)
    assert WORDS in story.prompt
    assert not story.status.verified
    story.claim("COMPLETE")
    assert story.status.verified


def test_words_end_a_wait_to_retry_but_not_one_for_a_usage_limit():
    story = Story()
    story.end_turn(Ending.FAILED)
    say(story)
    story.end_turn(Ending.LIMITED, quota_reset=story.now + 60)
    say(story, "And the tests.")
    assert story.sleep() == 60
    assert "And the tests." in story.prompt


def test_words_answer_a_question_which_an_agent_without_memory_is_shown():
    story = Story(agent_command="agent")
    story.reply("Which database?\n<promise>BLOCKED</promise>")
    say(story, "Staging.")
    assert story.prompt.index("Which database?") < story.prompt.index("Staging.")
    assert story.status.inbox == ()


def test_words_settle_denials():
    story = Story()
    story.claim("BLOCKED", denied=("Bash: make",))
    say(story)
    assert WORDS in story.prompt
    assert story.track.run.denied == story.track.run.granted == ()


def test_words_lift_no_limit_and_wait_until_it_is_raised():
    story = Story(max_turns=1)
    story.claim("NEXT")
    say(story)
    assert story.status.outcome == "max_turns"
    story.when(m.Resume({"max_turns": 2}))
    assert WORDS in story.prompt


def test_a_stop_wins_over_waiting_words_and_a_restart_keeps_them():
    story = Story()
    say(story)
    story.when(m.RequestHalt(Halt.STOP))
    story.claim("NEXT")
    assert story.status.outcome == "stopped"
    story.when(m.Restart({}))
    assert WORDS in story.prompt


def test_only_an_unsent_prompt_can_be_withdrawn():
    story = Story()
    say(story, "Wrong.")
    say(story)
    wrong, right = story.status.queue
    story.when(m.Withdraw(wrong.id, "someone"))
    story.claim("NEXT")
    assert WORDS in story.prompt
    with pytest.raises(Refusal, match="not waiting"):
        story.when(m.Withdraw(right.id, "someone"))


def test_withdrawing_a_held_correction_clears_its_item():
    story = Story(["pytest"], {"pytest": "1 failed"}, interaction="confirm")
    story.claim("COMPLETE")
    story.when(m.Withdraw(story.status.queue[0].id, "someone"))
    assert story.status.inbox == ()
    assert "1 failed" not in story.prompt


def test_the_queue_and_each_prompt_are_bounded():
    story = Story()
    with pytest.raises(Refusal, match="100,000 characters"):
        say(story, "x" * (MAX_SAID + 1))
    for _ in range(MAX_QUEUED):
        say(story)
    with pytest.raises(Refusal, match="treadle queue totals"):
        say(story)


def test_words_that_cannot_be_sent_leave_a_complete_track_verified():
    story = Story(["pytest"], max_iterations=1)
    story.claim("COMPLETE")
    say(story)
    assert story.status.verified
    assert story.status.next_command == "treadle resume totals --max-iterations 2"
    story.when(m.Resume({"max_iterations": 2}))
    assert WORDS in story.prompt
