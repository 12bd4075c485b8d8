from tests.actors.story import Story
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Halt
from treadle.actors.turns import Ending
from treadle.log.store import Record
from treadle.views.causes import explain
from treadle.views.status import status_of


def why(story):
    history = [
        (Record(position, "track/totals", position, story.now, "", "", b"", ""), event)
        for position, event in enumerate(story.events, start=1)
    ]
    return explain(story.track, status_of(story.track, host_pid=1), history).causes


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
