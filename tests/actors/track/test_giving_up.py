"""One hard item does not end the night."""

import json

import pytest

from tests.actors.story import Story, tag
from tests.actors.track.test_plan_rules import Planned, checklist
from tests.adapters.plans.samples import prd
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track.limits import MAX_CORRECTIONS
from treadle.actors.track.messages import EditsSetAside, RequestHalt, Resume, Say, Settle
from treadle.actors.track.pending import SetAside
from treadle.actors.track.values import Halt, Outcome
from treadle.actors.turns import Ending
from treadle.interop.ynh_trajectory import NOBODY, TrajectoryTranslator


@pytest.fixture
def planned(tmp_path):
    return lambda text, name="PLAN.md", **more: Planned(tmp_path, {name: text}, name, **more)


def fails(story, output="1 failed: test_b", text=""):
    story.failing["test"] = output
    for number in range(MAX_CORRECTIONS + 1):
        story.reply(f"SUMMARY: Try way {number}\n\n{text}\n{tag('NEXT')}")
    story.failing.clear()


def unanswered_exit_code(story):
    story.when(Settle(next(iter(story.track.inbox)).id, Action.REJECT, NOBODY))
    translator = TrajectoryTranslator(None, frozenset())
    for event in story.events:
        translator.translate(0, event)
    return translator.exit_code


def test_an_item_out_of_corrections_is_set_aside_and_what_does_not_need_it_goes_on(planned):
    a, b, c, d = {"id": "A"}, {"id": "B"}, {"id": "C", "dependsOn": ["B"]}, {"id": "D"}
    story = planned(prd(a, b, c, d), "prd.json")
    story.leaves(prd(a | {"passes": True}, b, c, d))
    accepted = story.tree
    story.folder.write({"prd.json": prd(a | {"passes": True}, b | {"passes": True}, c, d)})
    fails(story)
    [item] = story.track.inbox
    assert item.kind is ItemKind.FAILED_ITEM
    assert all(words in item.evidence for words in ("Try way 0", "Try way 5", "1 failed: test_b"))
    assert "treadle skip totals B" in item.evidence
    assert (story.tree, story.turn.request.plan_item) == (accepted, "D")
    assert "did not accept" not in story.prompt

    story.leaves(prd(a | {"passes": True}, b, c, d | {"passes": True}))
    assert (story.status.state, story.turn) == ("needs_you", None)
    story.settle(Action.ANSWER, "Use the other API.")
    assert story.turn.request.plan_item == "B"
    assert all(words in story.prompt for words in ("Use the other API.", "Try way 5", "git apply"))
    assert "treadle skip" not in story.prompt


def first_item_failed_in_place(planned):
    story = planned(checklist("abc"))
    answer = story.answer
    story.answer = lambda effect: (
        EditsSetAside(effect.key, effect.ref, edits_left=True)
        if isinstance(effect, SetAside)
        else answer(effect)
    )
    story.folder.write({"PLAN.md": checklist("Abc")})
    fails(story)
    return story


def test_in_place_a_failed_item_is_tried_again_though_approved_during_another(planned):
    story = first_item_failed_in_place(planned)
    story.settle(Action.APPROVE)
    assert story.leaves(checklist("ABc")) is None
    assert (story.status.items.done, story.status.items.current) == (1, "a")
    assert story.leaves(checklist("ABc")) is None
    assert (story.status.items.done, story.status.items.current) == (2, "c")
    story.leaves(checklist("ABC"), "COMPLETE")
    assert story.status.outcome is Outcome.COMPLETE


@pytest.mark.parametrize("rejected", [False, True])
def test_after_a_stop_each_failed_item_gets_its_own_try_and_hears_what_failed(planned, rejected):
    story = first_item_failed_in_place(planned)
    story.folder.write({"PLAN.md": checklist("AB")})  # It ticks b, and deletes c.
    fails(story)
    story.leaves(checklist("ABC"))
    story.when(
        Settle(story.track.inbox.notices[-1].id, Action.REJECT, "someone")
        if rejected
        else RequestHalt(Halt.STOP)
    )
    assert story.status.outcome is Outcome.STOPPED
    story.when(Resume())
    assert 'An earlier session failed on "a"' in story.prompt
    assert story.leaves(checklist("ABC")) is None
    assert (story.status.items.done, story.status.items.current) == (2, "b")


def test_in_place_the_tick_of_a_failed_item_does_not_count(planned):
    story = first_item_failed_in_place(planned)
    assert "cannot hold later items back" in story.track.inbox.notices[0].evidence
    assert story.leaves(checklist("ABc")) is None
    assert story.leaves(checklist("ABC"), "COMPLETE") is None
    assert (story.status.state, story.status.items.done) == ("needs_you", 2)


def test_items_that_fail_alike_stop_the_track_and_one_approval_tries_them_again(planned):
    story = planned(checklist("abcde"))
    for _ in range(3):
        fails(story)
    assert (story.track.inbox.question.kind, story.turn) == (ItemKind.REPEATED_FAILURE, None)
    story.settle(Action.APPROVE)
    assert not story.track.inbox
    assert story.status.items.current == "a"


def test_failures_are_not_asked_about_again_when_a_person_has_one_tried_again(planned):
    story = planned(checklist("abc"))
    for _ in range(3):
        fails(story)
    story.when(Settle(story.track.inbox.notices[0].id, Action.APPROVE, "ada"))
    assert (story.track.inbox.question, story.status.items.current) == (None, "a")


def test_items_that_fail_in_their_own_ways_do_not(planned):
    story = planned(checklist("abcde"))
    for ticks in ("Abcde", "aBcde", "abCde"):
        story.folder.write({"PLAN.md": checklist(ticks)})
        fails(story, f"1 failed: {ticks}")
    assert (story.track.inbox.question, story.status.items.current) == (None, "d")


def test_a_stronger_agent_gets_one_fresh_session_and_the_next_item_goes_back(planned):
    story = planned(checklist("ab"), escalate_to="claude@large", model="small")
    story.folder.write({"PLAN.md": checklist("Ab")})
    fails(story)
    assert (story.session, story.turn.request.agent.model) == (2, "large")
    assert all(words in story.prompt for words in ("Try way 5", "1 failed: test_b", "# Plan"))
    story.claim("NEXT", model="large-1")
    assert (story.turn.request.agent.model, story.status.items.current) == ("small", "b")


def test_an_item_is_set_aside_when_the_stronger_agent_fails_too_or_cannot_work(planned):
    story = planned(checklist("abc"), escalate_to="codex")
    fails(story)
    fails(story)
    assert (len(story.track.inbox), story.turn.request.agent.name) == (1, "claude")
    fails(story)
    story.end_turn(Ending.LIMITED, "usage limit", quota_reset=9e9)
    assert (len(story.track.inbox), story.status.items.current) == (2, "c")


def test_without_a_plan_the_stronger_agent_is_tried_before_the_track_is_stuck():
    story = Story(["test"], escalate_to="command:big-agent")
    fails(story)
    assert story.turn.request.agent.command == "big-agent"
    fails(story)
    assert story.status.outcome is Outcome.STUCK


def test_an_iteration_keeps_its_item_when_an_answer_frees_an_earlier_one(planned):
    story = planned(json.dumps([{"title": t, "passes": False} for t in "ab"]), "prd.json")
    story.claim("BLOCKED")
    story.settle(Action.ANSWER, "Yes.")
    story.reply("Still at it.")
    assert story.turn.request.plan_item == "2"


@pytest.mark.parametrize(
    ("failures", "kind"), [(1, ItemKind.FAILED_ITEM), (3, ItemKind.REPEATED_FAILURE)]
)
def test_to_a_front_end_of_ynh_failed_items_that_nobody_answers_are_stuck(planned, failures, kind):
    story = planned(checklist("a" if failures == 1 else "abcd"))
    for _ in range(failures):
        fails(story)
    assert (next(iter(story.track.inbox)).kind, unanswered_exit_code(story)) == (kind, 13)


def test_the_stronger_agent_is_told_a_standing_instruction_once_and_apart_from_what_failed(planned):
    story = planned(checklist("abc"), escalate_to="codex")
    story.when(Say("Use tabs.", "someone", always=True))
    story.leaves(checklist("Abc"))
    story.folder.write({"PLAN.md": checklist("ABc")})
    fails(story)
    assert story.prompt.count("Use tabs.") == 1
    assert story.prompt.index("Use tabs.") < story.prompt.index("# Task")
    assert "Another agent has tried" in story.prompt
