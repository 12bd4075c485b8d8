"""Prompt, turn, claim, verdict."""

from tests.actors.story import TASK, Story, tag
from treadle.actors.inbox import Action, Settle
from treadle.actors.track import messages as m
from treadle.actors.track.pending import SnapshotAfterChecks


def test_the_first_prompt_names_the_task_the_tags_and_what_already_fails():
    story = Story(["pytest"], {"pytest": "1 failed: test_totals"})
    assert all(part in story.prompt for part in (TASK, tag("NEXT"), "1 failed: test_totals"))


def test_a_claim_is_rejected_in_the_same_session_while_a_check_fails():
    story = Story(["pytest"])
    story.failing["pytest"] = "1 failed: test_totals"
    story.claim("COMPLETE")
    assert "test_totals" in story.prompt
    assert TASK not in story.prompt
    assert (story.session, story.status.verified) == (1, False)

    story.failing.clear()
    story.claim("COMPLETE")
    assert (story.status.outcome, story.status.verified) == ("complete", True)
    assert story.pending == []


def test_every_prompt_to_an_agent_without_memory_carries_the_task():
    story = Story(agent="command", agent_command="agent")
    story.reply("No tag.")
    assert TASK in story.prompt


def test_with_no_checks_complete_is_accepted_but_not_verified():
    story = Story()
    story.claim("COMPLETE")
    assert (story.status.outcome, story.status.verified) == ("complete", False)


def test_next_opens_a_fresh_session_and_keeps_the_tree():
    story = Story()
    story.claim("NEXT")
    assert (story.session, story.status.iteration) == (2, 2)
    assert TASK in story.prompt
    assert story.kept == {
        "refs/treadle/totals/start": "tree-0",
        "refs/treadle/totals/iteration-1": "tree-1",
    }


def test_next_is_rejected_only_for_a_check_that_it_broke():
    story = Story(["tests", "lint"], {"tests": "old failure"})
    story.claim("NEXT")
    assert story.status.iteration == 2

    story.failing["lint"] = "new failure"
    story.claim("NEXT")
    assert "new failure" in story.prompt
    assert "old failure" not in story.prompt

    story.claim("NEXT")
    assert story.status.iteration == 2, "a rejected claim's results are no baseline"


def test_five_nudges_go_out_and_then_it_is_stuck():
    story = Story()
    for number in range(1, 6):
        story.reply("Hm.", edit=False)
        assert f"{number}/5" in story.prompt
    story.reply("Hm.", edit=False)
    assert story.status.outcome == "stuck"


def test_five_corrections_go_out_and_then_it_is_stuck():
    story = Story(["pytest"], {"pytest": "1 failed"})
    for number in range(1, 6):
        story.claim("COMPLETE", edit=False)
        assert f"{number}/5" in story.prompt
    story.claim("COMPLETE", edit=False)
    assert story.status.outcome == "stuck"

    story.when(m.Resume())
    assert "1 failed" in story.prompt


def test_converge_needs_no_tag_and_has_no_cap_on_corrections():
    story = Story(["pytest"], {"pytest": "1 failed"}, loop="converge")
    for _ in range(20):
        story.reply("Tried something.")
    story.failing.clear()
    story.reply("Tried again.")
    assert (story.status.verified, story.session) == (True, 1)


def test_stop_ends_the_track_with_the_agents_last_words():
    story = Story()
    story.reply(f"There is no such module.\n{tag('STOP')}")
    assert story.status.outcome == "stopped"
    assert "no such module" in story.status.reason


def test_blocked_asks_a_person_and_the_answer_goes_to_the_same_session():
    story = Story()
    story.reply(f"Which database?\n{tag('BLOCKED')}")
    assert (story.status.state, story.status.inbox[0].summary) == ("needs_you", "Which database?")
    item = story.status.inbox[0].id

    story.settle(Action.ANSWER, "The staging one.")
    assert "The staging one." in story.prompt
    assert story.session == 1
    assert story.when(Settle(item, Action.REJECT, "someone late")) == []


def test_a_pass_on_a_later_attempt_is_flaky():
    class Flaky(Story):
        def result(self, name, attempt):
            self.failing = {name: "timeout"} if attempt < 3 else {}
            return super().result(name, attempt)

    story = Flaky(["pytest"], check_retries=2)
    story.claim("COMPLETE")
    assert story.status.verified
    assert story.status.checks[0].flaky


def test_checks_that_keep_changing_the_tree_cannot_verify_it():
    class Restless(Story):
        def answer(self, effect):
            if isinstance(effect, SnapshotAfterChecks):
                self.edit()
            return super().answer(effect)

    story = Restless(["stamp"])
    story.claim("COMPLETE")
    assert (story.status.outcome, story.status.verified) == ("complete", False)


def test_a_result_that_is_no_longer_wanted_changes_nothing():
    story = Story()
    assert story.tell(m.Snapshot("snapshot-1", "another tree")) == []
