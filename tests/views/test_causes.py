from tests.actors.story import Story
from treadle.actors.track.events import RoundVoided
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Halt
from treadle.actors.turns import Ending
from treadle.engine.log.store import Record
from treadle.views.causes import explain
from treadle.views.history import history_of
from treadle.views.own_history import AttemptRecord
from treadle.views.status import status_of


def why(story):
    events = [
        (Record(position, "track/totals", position, story.now, "", "", b"", ""), event)
        for position, event in enumerate(story.events, start=1)
    ]
    return explain(
        story.track, status_of(story.track, host_pid=1), history_of(events, AttemptRecord)
    ).causes


def test_a_stuck_track_leads_back_to_the_failing_check():
    story = Story(["pytest"], {"pytest": "1 failed: test_totals"})
    while not story.track.conclusion:
        story.claim("COMPLETE")
    end, verdict, check, turn = why(story)
    assert end.text.startswith("totals ended as stuck")
    assert "rejected the COMPLETE" in verdict.text and "in a row" in verdict.text
    assert check.evidence == "1 failed: test_totals"
    assert turn.text.endswith("claimed COMPLETE.")


def test_a_limit_comes_with_what_was_used():
    story = Story(max_turns=1)
    story.claim("NEXT", tokens=1200)
    end, used, *_ = why(story)
    assert "max_turns" in end.text and "1 turn, 1,200 tokens" in used.text


def test_a_wait_leads_back_to_the_failed_turn():
    story = Story()
    story.end_turn(Ending.FAILED, "no route to the model")
    wait, turn = why(story)
    assert "before trying again" in wait.text
    assert (turn.text, turn.evidence) == ("Turn 1 failed.", "no route to the model")


def test_a_pause_leads_back_to_the_request():
    story = Story()
    story.when(RequestHalt(Halt.PAUSE))
    story.claim("NEXT")
    texts = [cause.text for cause in why(story)]
    assert texts[0] == "totals is paused." and "It was asked to pause." in texts


def texts(story):
    return [cause.text for cause in why(story)]


def test_a_running_track_names_its_turn_and_what_failed_at_the_start():
    now, check = texts(Story(["pytest"], {"pytest": "1 failed"}))
    assert now == "totals is in turn 1 (the task)."
    assert check == "The check `pytest` failed at the start (exit 1)."


def test_a_complete_track_says_whether_checks_vouch_for_it():
    checked, unchecked = Story(["pytest"]), Story()
    checked.claim("COMPLETE")
    unchecked.claim("COMPLETE")
    assert "complete and verified" in texts(checked)[0] and "1 check passed." in texts(checked)
    assert "complete but unverified" in texts(unchecked)[0]


def test_a_stop_leads_back_to_the_request():
    story = Story()
    story.when(RequestHalt(Halt.STOP))
    story.claim("NEXT")
    assert "ended as stopped" in texts(story)[0] and "It was asked to stop." in texts(story)


def test_a_usage_limit_leads_back_to_the_agents_words():
    story = Story()
    story.end_turn(Ending.LIMITED, "try again tomorrow", quota_reset=story.now + 3600)
    wait, turn = why(story)
    assert wait.text.startswith("totals is waiting") and "usage limit" in turn.text
    assert turn.evidence == "try again tomorrow"


def test_a_question_comes_with_its_id():
    story = Story(plan_first=True)
    story.reply("Round them.", edit=False)
    question = why(story)[0]
    assert question.text.startswith("totals needs you (totals.1)")
    assert "Round them." in question.text + question.evidence


def test_a_voided_round_is_a_cause_until_the_next_verdict():
    story = Story(["pytest"])
    story.events.append(RoundVoided("the files changed"))
    assert texts(story)[1] == "The checks did not count: the files changed."
    story.claim("COMPLETE")
    assert not any("did not count" in text for text in texts(story))
