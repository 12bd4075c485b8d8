"""The guard, protected files and the roles of checks."""

import pytest

from tests.actors.story import Story
from treadle.actors.checks import Check, Command, JudgePrompt
from treadle.actors.inbox import Action
from treadle.actors.track import messages as m
from treadle.actors.track.values import ChangedTestFiles, Halt

FINAL = Check("slow", Command("slow"), "final")
RECOVERY = Check("diagnose", Command("diagnose"), "recovery")


def weakened(*checks, **settings):
    story = Story(["pytest", *checks], **settings)
    story.changed_files = ChangedTestFiles(("test_totals.py",), "-assert total == 60")
    story.failing_when_swapped = {"pytest": "1 failed: test_totals"}
    return story


def held():
    story = weakened()
    story.claim("COMPLETE")
    story.claim("COMPLETE")
    return story


def test_changed_tests_that_the_pass_does_not_need_bother_no_one():
    story = weakened(Check("review", JudgePrompt("judge", "Is it tidy?")))
    story.failing_when_swapped.clear()
    story.checks_run.clear()
    story.claim("COMPLETE")
    assert story.status.verified
    assert story.checks_run == ["pytest", "review", "pytest"]


def test_the_agent_is_told_once_and_may_undo_its_edits():
    story = weakened()
    story.claim("COMPLETE")
    assert "test_totals.py" in story.prompt
    story.changed_files = None
    story.claim("COMPLETE")
    assert story.status.verified


def test_edits_that_remain_are_held_with_their_diff():
    [item] = held().status.inbox
    assert (item.kind, item.evidence.splitlines()[-1].strip()) == ("guard", "-assert total == 60")


def test_a_waived_pass_is_complete_but_not_verified_and_says_who_allowed_it():
    story = held()
    story.settle(Action.APPROVE)
    assert (story.status.outcome, story.status.verified) == ("complete", False)
    assert "someone" in story.status.reason


def test_a_held_claim_can_be_refused_or_sent_back():
    refused, sent_back = held(), held()
    refused.settle(Action.REJECT)
    sent_back.settle(Action.ANSWER, "Keep that test.")
    assert refused.status.outcome == "tampered"
    assert "Keep that test." in sent_back.prompt


def test_a_held_claim_does_not_keep_a_track_from_stopping():
    story = held()
    story.when(m.RequestHalt(Halt.STOP))
    assert (story.status.outcome, story.status.inbox) == ("stopped", ())


@pytest.mark.parametrize("loop", ["ralph", "converge"])
def test_changing_a_protected_file_ends_as_tampered(loop):
    story = Story(["pytest"], protect=("spec.md",), loop=loop)
    story.protected = ("spec.md",)
    while story.turn:
        story.claim("COMPLETE")
    assert (story.status.outcome, story.status.turns) == ("tampered", 6)
    assert story.checks_run == ["pytest"], "only at the start"


def test_a_final_check_runs_only_for_complete_and_once_the_others_pass():
    story = Story(["pytest", FINAL], {"pytest": "1 failed", "slow": "too slow"})
    story.claim("NEXT")
    story.claim("COMPLETE")
    assert "slow" not in story.checks_run
    del story.failing["pytest"]
    story.claim("COMPLETE")
    assert "too slow" in story.prompt


def test_a_recovery_check_runs_once_when_stuck_and_the_agent_gets_its_output():
    story = Story(["pytest", RECOVERY], {"pytest": "1 failed", "diagnose": "port 80 is taken"})
    while "diagnose" not in story.checks_run:
        story.claim("COMPLETE")
    assert "port 80 is taken" in story.prompt
    assert "1 failed" in story.prompt
    while story.turn:
        story.claim("COMPLETE")
    assert (story.status.outcome, story.checks_run.count("diagnose")) == ("stuck", 1)
