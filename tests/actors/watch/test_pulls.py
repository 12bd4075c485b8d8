import pytest
from msgspec.structs import replace

from tests.actors.watch.story import VERIFIED, Story, with_pull
from treadle.actors.inbox import Action
from treadle.actors.track.limits import MAX_SAID
from treadle.actors.watch import messages as m
from treadle.actors.watch.events import Remark
from treadle.actors.watch.pending import CleanUp, Publish
from treadle.engine.actor import Timer


@pytest.mark.parametrize("verified", [True, False])
def test_a_pull_request_links_its_issue_and_is_a_draft_unless_verified(verified):
    story = Story(1)
    story.end(1, replace(VERIFIED, verified=verified), passed=("pytest",))
    [publish] = story.done(Publish)
    assert ("Closes #1" in publish.body, "pytest" in publish.body) == (True, True)
    assert publish.draft is not verified


def test_red_ci_goes_before_feedback_and_that_before_issues_even_if_not_yet_scanned():
    story = with_pull(2, 3, 4, max_concurrent=1)
    story.end(2)
    story.pulls[2] = replace(story.pulls[2], ci="red")
    story.remarks.append(Remark(101, "r", "bob", "Rename it"))
    story.end(3)
    assert [story.phase(n) for n in (1, 2, 4)] == ["PullOpen", "Repairing", "Unread"]
    story.track(2, repairing=False, attempts=1)
    assert [story.phase(n) for n in (1, 4)] == ["InProgress", "Unread"]


def test_a_repair_that_succeeds_raises_no_item_for_the_red_commit():
    story = with_pull()
    story.pull(1, ci="red")
    story.pulls[1] = replace(story.pulls[1], head="fixed", ci="green")
    story.track(1, repairing=False, attempts=1)
    assert ("green" in story.item.summary, story.watch.items) == (True, 1)


def test_repairs_share_one_bound_and_then_a_person_is_told():
    story = with_pull()
    story.pull(1, ci="red")
    story.track(1, repairing=False, attempts=2)
    assert "will not be repaired" in story.item.summary
    story.pull(1, head="second")
    assert (story.commands[1][0].policy.attempts, story.watch.inbox) == (1, ())
    story.track(1, repairing=False, attempts=1)
    story.pull(1, head="third")
    assert "will not be repaired" in story.item.summary


@pytest.mark.parametrize(
    ("stop", "go"), [(m.SetIdle("cat"), m.ScanNow()), (m.SetScope(("ci",)), m.SetScope(()))]
)
def test_a_repair_that_was_called_off_is_taken_up_again(stop, go):
    story = with_pull()
    story.pull(1, ci="red")
    story.when(stop)
    assert story.phase(1) == "PullOpen"
    story.when(go)
    assert story.phase(1) == "Repairing"


def test_each_remark_is_said_once_for_a_bounded_number_of_rounds():
    story = with_pull(max_rounds=2)
    story.remark(1, "first")
    story.remark(1, "second")
    assert "second" not in story.commands[1][0].text
    story.end(1)
    [say] = story.commands[1]
    assert ("first" in say.text, "second" in say.text) == (False, True)
    story.end(1)
    story.remark(1, "third")
    assert (story.phase(1), "last round of 2" in story.item.summary) == ("PullOpen", True)


def test_feedback_waits_while_it_is_out_of_scope_and_fits_the_queue():
    story = with_pull()
    story.when(m.SetScope(("reviews",)))
    story.remark(1, "a " * 32_000)
    story.remark(1, "b " * 32_000)
    assert story.phase(1) == "PullOpen"
    story.when(m.SetScope(()))
    assert len(story.commands[1][0].text) <= MAX_SAID


def test_feedback_that_a_track_at_its_limit_never_heard_is_not_taken_as_done():
    story = with_pull()
    story.remark(1, "Rename it")
    story.end(1, unheard=True)
    assert ("not acted on" in story.item.summary, len(story.done(Publish))) == (True, 1)


def test_a_green_item_follows_ci_until_a_person_dismisses_it():
    story = with_pull()
    for ci, items in (("green", 1), ("pending", 0), ("green", 1)):
        story.pull(1, ci=ci)
        assert len(story.watch.inbox) == items
    story.settle(Action.DISMISS)
    story.when(m.ScanNow())
    assert story.watch.inbox == ()
    story.pull(1, head="newer")
    assert story.item.kind == "pull_request"


def test_a_pull_request_without_ci_reaches_the_inbox_after_a_wait():
    story = with_pull()
    story.pull(1, ci="none")
    assert story.watch.inbox == ()
    story.sleep()
    assert ("no CI" in story.item.summary, story.watch.mode) == (True, "watching")
    assert (story.scan(), story.effects(Timer)) == ([], [])


@pytest.mark.parametrize("state", ["merged", "closed"])
def test_a_pull_request_that_ends_is_cleaned_up_after_and_not_made_again(state):
    story = with_pull()
    story.pull(1, ci="green")
    story.pull(1, state=state)
    assert (len(story.done(CleanUp)), story.phase(1), story.watch.inbox) == (1, "Handled", ())
    assert (story.watch.recent[-1].result, story.scan()) == (f"#101 was {state}", [])
