import pytest

from tests.actors.story import TASK, Story
from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.values import Halt
from treadle.actors.turns import Ending, PromptDelivery
from treadle.engine.actor import Faulted
from treadle.errors import Refusal


def test_stop_lets_the_turn_finish_and_does_not_hide_its_complete():
    story = Story(["pytest"])
    story.when(m.RequestHalt(Halt.STOP))
    assert not story.turn.controls.interrupt
    story.claim("COMPLETE")
    assert story.status.verified


def test_after_stop_now_a_resumed_session_is_told_to_go_on():
    story = Story()
    story.when(m.RequestHalt(Halt.STOP_NOW))
    assert story.when(m.RequestHalt(Halt.STOP)) == []
    assert story.turn.controls.interrupt
    story.end_turn(Ending.INTERRUPTED)
    assert story.status.outcome == "stopped"

    story.when(m.Resume())
    assert (story.session, story.status.outcome) == (1, None)
    assert "stopped" not in (story.status.reason or "")
    assert TASK not in story.prompt


def test_a_claim_that_stop_now_left_unjudged_is_judged_on_resume():
    story = Story(["pytest"])
    story.when(m.RequestHalt(Halt.STOP_NOW))
    story.claim("COMPLETE")
    assert story.status.outcome == "stopped"
    story.when(m.Resume())
    assert (story.status.verified, story.status.turns) == (True, 1)


def test_a_paused_track_has_no_agent_and_sends_nothing():
    story = Story()
    story.when(m.RequestHalt(Halt.PAUSE))
    story.reply("No tag.")
    assert (story.status.state, story.pending) == ("paused", [])
    story.when(m.Resume())
    assert "1/5" in story.prompt


def test_a_complete_track_resumes_only_by_force():
    story = Story(["pytest"])
    story.claim("COMPLETE")
    with pytest.raises(Refusal, match="--force"):
        story.when(m.Resume())
    story.when(m.Resume(force=True))
    assert (story.status.iteration, story.status.verified) == (2, False)


def test_restart_makes_the_limits_whole_and_overwrites_no_ref():
    story = Story(max_iterations=1)
    story.claim("NEXT", tokens=5)
    before = dict(story.kept)
    story.when(m.Restart())
    assert (story.status.iteration, story.status.turns, story.status.tokens) == (1, 1, 0)
    story.claim("NEXT")
    assert story.kept.items() > before.items()


def test_the_model_that_the_first_turn_reports_is_asked_for_ever_after():
    story = Story(model="opus")
    story.claim("NEXT", model="claude-opus-9", effort="high")
    story.claim("NEXT", model="a-new-default")
    assert (story.turn.request.agent.model, story.turn.request.agent.effort) == (
        "claude-opus-9",
        "high",
    )


def test_a_new_model_waits_for_the_turn_in_flight_and_gets_a_fresh_session():
    story = Story(model="old")
    story.when(m.Resume({"model": "new"}))
    assert story.turn.request.agent.model == "old"
    story.reply("No tag.", model="old")
    assert (story.turn.request.agent.model, story.session) == ("new", 2)
    assert TASK in story.prompt


def test_a_prompt_of_unknown_fate_is_sent_again_only_on_a_persons_word():
    story = Story()
    first = story.prompt
    story.end_turn(Ending.KILLED, delivery=PromptDelivery.UNKNOWN)
    story.when(m.Resume())
    assert (story.turn, story.status.inbox[0].kind) == (None, "delivery")
    story.settle(Action.APPROVE)
    assert story.prompt == first


def test_a_fault_waits_for_a_person_and_the_same_effect_is_tried_again():
    story = Story()
    effects = story.pending
    story.when(Faulted(effects[-1].key, "the disk is full"))
    assert (story.pending, story.status.inbox[0].evidence) == ([], "the disk is full")
    with pytest.raises(Refusal, match="approve"):
        story.settle(Action.ANSWER, "Hello.")
    story.settle(Action.APPROVE)
    assert story.pending == effects


def test_a_claim_is_judged_again_if_the_checks_change_before_its_correction_has_gone():
    story = Story(["pytest"], {"pytest": "1 failed"}, max_turns=1)
    story.claim("COMPLETE")
    story.when(m.Change({"checks": ()}))
    assert [mark.name for mark in story.status.checks] == ["pytest"]
    story.when(m.Resume())
    status = story.status
    assert (status.outcome, status.turns, status.checks) == ("complete", 1, ())
    assert not status.verified and not status.queue
