"""An item gives commands that work, and goes when it stops being true."""

from tests.actors.story import Story, tag
from tests.actors.track.test_verdicts import held
from tests.actors.track.test_waiting import Planned
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track import messages as m
from treadle.actors.track.actor import TRACK
from treadle.actors.track.inbox import KINDS, report_fault
from treadle.actors.track.messages import Resume
from treadle.actors.turns import Ending
from treadle.actors.watch.inbox import KINDS as WATCH_KINDS
from treadle.engine.actor import Faulted


def test_every_kind_can_be_declined_and_all_but_notices_offer_another_way():
    kinds = WATCH_KINDS | {name: kind.options for name, kind in KINDS.items()}
    assert all(kinds[kind].keys() & {Action.REJECT, Action.DISMISS} for kind in ItemKind)
    notices = [ItemKind.PULL_REQUEST, ItemKind.WITHHELD, ItemKind.OVERWRITTEN]
    assert [kind for kind in ItemKind if len(kinds[kind]) == 1] == notices


def test_a_blocked_item_that_is_done_after_all_leaves_the_inbox():
    story = Planned()
    story.reply(f"Which database?\n{tag('BLOCKED')}")
    story.done |= {"a", "c"}
    story.claim("NEXT")
    assert (story.status.inbox, story.status.items.current) == ((), "API")


def test_denials_go_when_the_permissions_change():
    story = Story(permissions="deny")
    while story.turn:
        story.claim("NEXT", edit=False, denied=("Bash: make",))
    story.when(m.Resume({"permissions": "allow"}))
    assert (story.status.inbox, story.turn.request.agent.permissions) == ((), "allow")


def test_a_held_claim_is_verified_once_a_person_has_put_the_tests_back():
    story = held()
    story.changed_files = None
    story.settle(Action.DISMISS)
    assert story.status.verified


def test_a_long_wait_gives_a_time_that_stays_true():
    story = Story()
    story.end_turn(Ending.LIMITED, quota_reset=24 * 3600)
    assert "1970-01-02 00:00 UTC" in story.status.inbox[0].summary


def test_an_approach_with_no_revisions_left_says_how_to_allow_more():
    story = Story(plan_first=True, max_plan_iterations=0)
    story.reply("Add a column.", edit=False)
    effects = {choice.action: choice.effect for choice in story.status.inbox[0].choices}
    assert "treadle resume totals --max-plan-iterations" in effects["answer"]


def test_a_question_comes_back_after_two_faults_at_once():
    story = Story()
    story.answer = lambda effect: None  # From here on, the agent is not closed.
    story.reply(f"Which database?\n{tag('BLOCKED')}")
    question = story.track.inbox.question
    for key in ("keep-1", story.pending[0].key):
        story.track = TRACK.evolve(story.track, report_fault(story.track, Faulted(key, "no"))[0])
    story.settle(Action.APPROVE)
    assert story.track.inbox.question == question


def test_an_agent_that_no_longer_needs_approval_is_not_told_to_undo_its_work():
    story = Story(plan_first=True)
    while not story.status.outcome:
        story.reply("I have begun already.")
    story.when(Resume({"plan_first": False}))
    assert "approach" not in story.prompt


def test_an_approach_that_is_no_longer_wanted_mid_turn_earns_no_nudge():
    story = Story(plan_first=True)
    story.when(Resume({"plan_first": False}))
    story.reply("I would add a column.", edit=False)
    assert "did not end with a tag" not in story.prompt
    assert "# Task" in story.prompt
