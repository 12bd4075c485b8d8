"""Usage limits, background work, permissions and blocked items."""

import pytest
from msgspec.structs import replace

from tests.actors.story import TASK, Story, tag
from treadle.actors.checks import CheckResult
from treadle.actors.inbox import Action
from treadle.actors.plans import Plan, PlanItem, PlanSnapshot
from treadle.actors.track import messages as m
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.values import Halt
from treadle.actors.turns import BackgroundResult, Ending, Permission, PermissionWanted, Used
from treadle.views.history import TrackHistory
from treadle.views.narration import narrate
from treadle.views.status import status_of

HOUR = 3600


def hit_limit(story, hours):
    reset = hours and story.now + hours * HOUR
    story.end_turn(Ending.LIMITED, "You have hit your limit", seconds=5, quota_reset=reset)


def test_a_usage_limit_is_waited_out_and_nothing_is_charged():
    story = Story(max_turns=1, max_time=60.0)
    hit_limit(story, 2)
    assert (story.status.state, story.status.inbox) == ("waiting", ())
    assert story.pending[-1].wall_clock
    assert story.sleep() == 2 * HOUR
    story.claim("COMPLETE")
    status = story.status
    assert (status.outcome, status.turns, status.seconds, status.errors) == ("complete", 1, 0, 0)


def test_a_long_wait_is_in_the_inbox_for_as_long_as_it_lasts():
    story = Story()
    hit_limit(story, 7)
    assert (story.status.state, story.status.inbox[0].kind) == ("waiting", "long_wait")
    story.when(m.Resume())
    assert story.turn
    assert story.status.inbox == ()


def test_a_limit_with_no_reset_asks_a_person():
    story = Story()
    hit_limit(story, None)
    assert (story.status.state, story.status.inbox[0].kind) == ("needs_you", "usage_limit")


def test_the_fallback_takes_over_and_with_both_limited_the_sooner_reset_is_awaited():
    story = Story(model="opus", fallback_agent="codex")
    hit_limit(story, 1)
    assert (story.turn.request.agent.name, story.turn.request.agent.model) == ("codex", None)
    assert (story.session, TASK in story.prompt) == (2, True)
    hit_limit(story, 3)
    assert story.sleep() == HOUR
    assert (story.turn.request.agent.name, story.turn.request.agent.model) == ("claude", "opus")


def test_a_fallback_with_no_reset_leaves_the_track_waiting_for_the_first_agent():
    story = Story(fallback_agent="codex")
    hit_limit(story, 2)
    hit_limit(story, None)
    assert story.sleep() == 2 * HOUR
    assert story.turn.request.agent.name == "claude"


def test_trying_again_tries_both_agents():
    story = Story(fallback_agent="codex")
    hit_limit(story, None)
    hit_limit(story, None)
    story.settle(Action.APPROVE)
    hit_limit(story, None)
    assert story.turn.request.agent.name == "claude"


def test_two_limited_agents_do_not_hand_over_to_each_other_for_ever():
    story = Story(fallback_agent="codex")
    for _ in range(11):
        story.now += 2 * HOUR
        hit_limit(story, 1)
    assert story.status.inbox[0].kind == "usage_limit"
    story.settle(Action.APPROVE)
    hit_limit(story, 1)
    assert story.turn


def test_a_new_limit_on_cost_is_told_as_an_amount():
    [changed] = Story().when(m.Resume({"max_cost": 90.0}))
    [line] = narrate(changed, TrackHistory())
    assert line.text == "Settings changed: max_cost = 90"


@pytest.mark.parametrize("cut", [False, True])
def test_what_a_judge_costs_counts_toward_the_limit(cut):
    class Judged(Story):
        def answer(self, effect):
            if isinstance(effect, RunCheck) and not self.track.cost:
                return m.Checked(effect.key, CheckResult("review", True, "", cost=1.25), cut)
            return super().answer(effect)

    story = Judged(["review"], max_cost=1.0)
    assert (story.status.outcome, story.status.cost) == ("max_cost", 1.25)


def test_cost_is_a_limit_mid_turn():
    story = Story(max_cost=1.0)
    story.when(Used(story.track.step_id, 10, cost=1.25))
    assert story.turn.controls.interrupt
    story.end_turn(Ending.INTERRUPTED)
    assert (story.status.outcome, story.status.cost) == ("max_cost", 1.25)


def test_wait_is_rechecked_a_bounded_number_of_times_and_charged():
    story = Story(wait_timeout=10.0)
    story.claim("WAIT")
    story.when(m.Resume())
    while story.status.state == "waiting":
        story.sleep()
        story.claim("WAIT")
    assert (story.status.outcome, story.status.seconds, story.session) == ("stuck", 100, 1)


def test_a_background_result_ends_the_wait_and_no_recheck_follows():
    story = Story()
    story.reply("Started the build.", background=True)
    assert (story.status.state, story.status.errors) == ("waiting", 0)
    story.when(BackgroundResult(story.track.step_id, agent_began_turn=True))
    assert story.turn.request.underway
    story.claim("NEXT")
    assert "wait is over" not in story.prompt


def asked():
    story = Story(permissions="ask", max_time=100.0)
    story.when(PermissionWanted(story.track.step_id, Permission("7", "Bash: make install")))
    return story


def test_a_permission_is_asked_mid_turn_and_the_wait_adds_nothing_to_its_time():
    story = asked()
    assert "make install" in story.status.inbox[0].summary
    story.now += 500
    story.settle(Action.APPROVE)
    assert (story.turn.controls.answers, story.turn.controls.seconds) == ((("7", True),), 100)
    story.claim("COMPLETE", seconds=3)
    assert story.status.seconds == 3


def test_the_time_shown_runs_during_a_turn_and_stands_still_while_a_person_is_asked():
    story = Story(permissions="ask", max_time=100.0)

    def shown_after(seconds):
        story.now += seconds
        return status_of(story.track, host_pid=1).seconds_by(story.now)

    assert shown_after(5) == 5
    story.when(PermissionWanted(story.track.step_id, Permission("7", "Bash: make install")))
    assert shown_after(500) == 5
    story.settle(Action.APPROVE)
    assert (shown_after(2), shown_after(8 * 3600)) == (7, 100)


def test_an_agent_that_dies_while_it_asks_leaves_no_item_and_no_success():
    story = asked()
    story.end_turn(Ending.FAILED)
    assert (story.status.state, story.status.inbox) == ("waiting", ())


def test_a_stop_denies_the_request_and_lets_the_turn_finish():
    story = asked()
    story.when(m.RequestHalt(Halt.STOP))
    assert story.turn.controls.answers == (("7", False),)


def test_a_denial_is_only_noted_while_there_is_progress():
    story = Story(permissions="deny")
    for _ in range(8):
        story.claim("NEXT", denied=("Bash: curl",))
    assert story.status.inbox == ()


def test_a_denial_that_stops_all_progress_is_one_item_that_can_be_granted():
    story = Story(permissions="deny")
    while story.turn:
        story.claim("NEXT", edit=False, denied=("Bash: make",))
    [item] = story.status.inbox
    assert "Bash: make" in item.summary
    story.settle(Action.APPROVE)
    assert story.turn.request.granted == ("Bash: make",)


class Planned(Story):
    ITEMS = (PlanItem("a", "Schema"), PlanItem("b", "API", needs=("a",)), PlanItem("c", "Logo"))

    def __init__(self):
        self.done = set()
        super().__init__(plan=Plan("plan.md", self.ITEMS, "tick it"))

    def reading(self, effect):
        return PlanSnapshot(tuple(replace(item, done=item.key in self.done) for item in self.ITEMS))


def test_a_blocked_item_is_set_aside_while_those_that_do_not_need_it_go_on():
    story = Planned()
    story.reply(f"Which database?\n{tag('BLOCKED')}")
    assert (story.tree, story.kept["refs/treadle/totals/blocked-1"]) == ("tree-0", "tree-1")
    assert (story.status.state, story.status.items.current) == ("running", "Logo")

    story.done.add("c")
    story.claim("NEXT")
    assert (story.status.state, story.turn) == ("needs_you", None)

    story.settle(Action.ANSWER, "PostgreSQL.")
    assert all(part in story.prompt for part in ("Schema", "PostgreSQL.", "blocked-1"))
