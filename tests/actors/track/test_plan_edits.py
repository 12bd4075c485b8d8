"""A person may change their mind, and an agent may not change it for them."""

from functools import reduce

import pytest
from msgspec.structs import replace

from tests.actors.track.test_giving_up import unanswered_exit_code
from tests.actors.track.test_plan_rules import Planned, checklist
from tests.adapters.plans.samples import prd
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.plans import PlanItem
from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.messages import RequestHalt, Restart, Resume, Say, Skip, Withdraw
from treadle.actors.track.values import Halt, Outcome
from treadle.actors.turns import Ending
from treadle.engine.actor import Faulted
from treadle.errors import Refusal
from treadle.interop.ynh_trajectory import SET_UP_ERROR


@pytest.fixture
def planned(tmp_path):
    return lambda text, name="PLAN.md": Planned(tmp_path, {name: text}, name)


def halts_after(story, text, halt=Halt.PAUSE):
    story.when(RequestHalt(halt))
    return story.leaves(text)


def edits(story, text, command=None):
    story.folder.write({story.folder.plan.path: text})
    start = len(story.events)
    story.when(command or Resume())
    return [one.summary for one in story.events[start:] if isinstance(one, e.PlanAdopted)]


@pytest.mark.parametrize(
    ("halt", "command"), [(Halt.PAUSE, Resume()), (Halt.STOP, Resume()), (Halt.STOP, Restart())]
)
def test_an_item_deleted_while_the_track_rests_is_dropped_on_the_record(planned, halt, command):
    story = planned(checklist("abc"))
    halts_after(story, checklist("Abc"), halt)
    assert edits(story, checklist("Ac"), command) == ['A person edited the plan: removed "b".']
    assert story.turn.request.plan_item == "3"
    assert story.leaves(checklist("AC"), "COMPLETE") is None
    assert story.status.outcome is Outcome.COMPLETE


def test_additions_ticks_and_a_new_order_are_adopted_and_no_id_changes_hands(planned):
    story = planned(checklist("abcd"))
    halts_after(story, checklist("Abcd"))
    [summary] = edits(story, checklist("AedCb"))
    assert all(words in summary for words in ('added "e"', 'ticked "c"', "reordered"))
    assert [(i.title, i.id) for i in story.track.plan.items][1:3] == [("e", "5"), ("d", "4")]
    assert story.status.items.current == "e"


def test_the_agents_deletion_is_not_adopted_with_a_persons_edit(planned):
    story = planned(checklist("abcd"))
    story.folder.write({"PLAN.md": checklist("Acd")})
    story.when(RequestHalt(Halt.STOP_NOW))
    story.end_turn(Ending.INTERRUPTED)
    assert edits(story, checklist("Ac")) == ['A person edited the plan: removed "d".']
    assert story.status.items.done == 0
    assert 'reworded: "b"' in story.leaves(checklist("Ac"))


def test_a_rewording_does_not_make_the_agents_tick_a_persons(planned):
    a, b = {"id": "A", "description": "Old"}, {"id": "B"}
    story = planned(prd(a, b), "prd.json")
    story.failing["test"] = "1 failed"
    halts_after(story, prd(a | {"passes": True}, b))
    assert edits(story, prd(a | {"passes": True, "description": "New"}, b))
    assert (story.status.items.done, "New" in story.prompt) == (0, True)


def test_deleting_the_item_in_hand_sets_its_edits_aside(planned):
    story = planned(checklist("ab"))
    story.failing["test"] = "1 failed"
    halts_after(story, checklist("Ab"))
    story.failing.clear()
    edits(story, checklist("b"))
    assert (story.tree, story.status.items.current, len(story.track.inbox)) == ("tree-0", "b", 0)


def test_deleting_the_only_waiting_item_lets_a_resume_finish(planned):
    story = planned(checklist("ab"))
    story.claim("BLOCKED")
    story.leaves(checklist("aB"))
    edits(story, checklist("B"))
    story.claim("COMPLETE", edit=False)
    assert (story.status.outcome, len(story.track.inbox)) == (Outcome.COMPLETE, 0)


def test_a_person_who_breaks_the_file_is_asked_and_the_agent_is_not_blamed(planned):
    story = planned(prd({"id": "A"}, {"id": "B"}), "prd.json")
    halts_after(story, prd({"id": "A", "passes": True}, {"id": "B"}))
    edits(story, "{")
    assert story.track.inbox.question.kind is ItemKind.PLAN_FILE
    assert edits(story, prd({"id": "A", "passes": True}, {"id": "C"}))
    assert story.turn.request.plan_item == "C"


def test_an_edit_is_still_a_persons_after_a_stop_while_it_could_not_be_read(planned):
    story = planned(checklist("abc"))
    halts_after(story, checklist("Abc"))
    track = story.track
    for message in (Resume(), RequestHalt(Halt.STOP)):
        track = reduce(TRACK.evolve, TRACK.decide(track, message, 0), track)
    story.track, [reading] = track, TRACK.pending(track)
    story.folder.write({"PLAN.md": checklist("Ac")})
    story.when(Faulted(reading.key, "the disk is away"))
    assert story.status.outcome is Outcome.STOPPED
    assert edits(story, checklist("Ac")) == ['A person edited the plan: removed "b".']


def test_to_a_front_end_of_ynh_a_plan_left_unreadable_is_an_error_of_set_up(planned):
    story = planned(prd({"id": "A"}, {"id": "B"}), "prd.json")
    halts_after(story, prd({"id": "A", "passes": True}, {"id": "B"}))
    edits(story, "{")
    assert unanswered_exit_code(story) == SET_UP_ERROR


def test_a_plan_that_an_earlier_release_misread_is_read_again_once(planned):
    story = planned(checklist("ab"))
    misread = (PlanItem("x", "x"), PlanItem("y", "y"))
    story.track = replace(story.track, plan=replace(story.track.plan, items=misread, reader=1))
    assert story.leaves(checklist("Ab")) is None
    assert story.status.items.current == "b"
    assert "reworded" in story.leaves(checklist("AZ"))


def test_skipping_the_item_in_hand_ends_its_turn_and_frees_what_needs_it(planned):
    story = planned(prd({"id": "A"}, {"id": "B", "dependsOn": ["A"]}), "prd.json")
    story.edit()
    story.when(Skip("a", "someone"))
    assert story.turn.controls.interrupt
    story.end_turn(Ending.INTERRUPTED)
    assert (story.tree, story.turn.request.plan_item) == ("tree-0", "B")
    assert not story.turn.controls.interrupt
    assert story.when(Skip("A", "someone")) == []
    assert story.leaves(prd({"id": "B", "dependsOn": [], "passes": True})) is not None
    assert story.leaves(prd({"id": "A"}, {"id": "B", "dependsOn": ["A"], "passes": True})) is None


def test_skipping_a_blocked_item_clears_its_question(planned):
    story = planned(checklist("ab"))
    story.claim("BLOCKED")
    story.leaves(checklist("aB"))
    story.when(Skip("1", "someone"))
    assert not story.track.inbox
    assert 'dropped these items, which are not to be done: "a"' in story.prompt


@pytest.mark.parametrize(
    ("typed", "refusal"), [("add", "2 items match"), ("9", "no item"), ("set up", "done already")]
)
def test_skip_says_why_it_cannot(planned, typed, refusal):
    story = planned("- [x] Set up\n- [ ] Add paging\n- [ ] Add 9 tags\n")
    with pytest.raises(Refusal, match=refusal):
        story.when(Skip(typed, "someone"))


@pytest.mark.parametrize("claim", ["NEXT", "COMPLETE"])
def test_the_reply_to_words_between_two_items_need_tick_nothing(planned, claim):
    story = planned(checklist("ab"))
    story.when(Say("Rename the helper.", "someone"))
    story.leaves(checklist("Ab"))
    assert story.leaves(checklist("Ab"), claim) is None
    assert story.status.items.current == "b"
    assert "no item" in story.leaves(checklist("Ab"))


def test_a_standing_instruction_reaches_each_session_once_until_it_is_withdrawn(planned):
    story = planned(checklist("abcd"))
    story.when(Say("Use tabs.", "someone", always=True))
    for ticks in ("Abcd", "ABcd"):
        story.leaves(checklist(ticks))
        assert story.prompt.count("Use tabs.") == 1
    story.when(Withdraw(story.track.standing_prompts[0].id, "someone"))
    story.leaves(checklist("ABCd"))
    assert "Use tabs." not in story.prompt


def test_a_standing_instruction_answers_no_question(planned):
    story = planned(checklist("a"))
    story.claim("BLOCKED")
    story.when(Say("Use tabs.", "someone", always=True))
    assert story.status.state == "needs_you"
    story.settle(Action.ANSWER, "SQLite.")
    assert story.turn
