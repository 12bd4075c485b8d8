import pytest
from msgspec.structs import replace

from tests.actors.watch.story import STOPPED, STUCK, TERMS, TEXT, Story
from treadle.actors.inbox import Action
from treadle.actors.outbox import Notified, Notify
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Halt
from treadle.actors.watch import messages as m
from treadle.actors.watch.events import Role
from treadle.actors.watch.pending import CleanUp, IssueStep, Launch, Publish
from treadle.errors import Refusal

STRANGERS = replace(TEXT, body="Hi <!-- hidden -->", author="eve", author_writes=False)


def launched(story):
    return sorted(launch.issue for launch in story.done(Launch))


def test_of_300_issues_the_oldest_are_worked_on_within_the_bound():
    story = Story(*range(300, 0, -1))
    assert (launched(story), story.scan()) == ([1, 2], [])
    story.end(2)
    assert launched(story) == [1, 2, 3]


def test_a_track_that_waits_for_a_person_gives_up_its_place():
    story = Story(1, 2, max_concurrent=1)
    story.track(1, waiting=True)
    assert launched(story) == [1, 2]


def test_assigned_and_blocked_issues_are_skipped_until_they_are_free():
    story = Story()
    story.label(1, assigned=True)
    story.label(2, "Status:Blocked")
    assert (launched(story), story.watch.mode) == ([], "watching")
    story.label(2)
    assert launched(story) == [2]


def test_tries_are_bounded_and_a_person_can_allow_one_more_in_its_turn():
    story = Story(1, max_concurrent=1)
    story.end(1, STUCK)
    assert (story.phase(1), story.watch.inbox) == ("InProgress", ())
    story.end(1, STUCK)
    assert "ended stuck, on try 2" in story.item.summary
    story.label(2)
    story.settle(Action.APPROVE)
    assert (story.phase(1), story.watch.inbox) == ("TrackFailed", ())
    story.end(2)
    story.end(1, STUCK)
    assert ("on try 3" in story.item.summary, launched(story)) == (True, [1, 2])


def test_a_stopped_track_is_not_tried_again_but_counts_if_a_person_finishes_it():
    story = Story(1)
    story.end(1, STOPPED)
    assert story.item.kind == "unresolved"
    story.end(1)
    assert (story.phase(1), story.watch.inbox) == ("PullOpen", ())


def test_a_track_that_changed_nothing_is_put_to_a_person():
    story = Story(1, held={"Publish"})
    story.end(1)
    story.when(m.Published(story.step(1).key, None))
    assert "changed nothing" in story.item.summary


def test_a_label_from_someone_without_write_access_starts_nothing():
    story = Story(1, text=replace(TEXT, labeller_writes=False))
    assert (story.phase(1), story.scan(), launched(story)) == ("LabelRefused", [], [])
    story.text = TEXT
    story.restart()
    assert launched(story) == [1]


def test_a_strangers_issue_runs_in_a_sandbox_with_the_text_that_was_shown():
    story = Story(1, text=STRANGERS, can_sandbox=True)
    assert ("<!-- hidden -->" in story.item.evidence, launched(story)) == (True, [])
    story.text = replace(STRANGERS, body="Edited")
    story.settle(Action.APPROVE)
    [launch] = story.done(Launch)
    assert (launch.settings.sandbox, STRANGERS.body in launch.task) == ("bwrap", True)


def test_without_a_sandbox_only_the_waiver_lets_it_run():
    story = Story(1, text=STRANGERS)
    for action in (Action.APPROVE, Action.ANSWER, Action.DISMISS):
        with pytest.raises(Refusal, match="no sandbox"):
            story.settle(action, "yes")
    story.settle(Action.ANSWER, "No sandbox.")
    assert story.done(Launch)[0].settings.sandbox == "none"


def test_a_rejected_issue_is_left_alone_and_forgotten_when_it_closes():
    story = Story(1, text=STRANGERS)
    story.settle(Action.REJECT)
    assert (story.phase(1), story.scan(), story.effects(IssueStep)) == ("Handled", [], [])
    story.close(1)
    assert story.watch.issues == {}


def test_closing_an_issue_that_has_no_track_clears_its_item():
    story = Story(1, text=STRANGERS)
    story.close(1)
    assert (story.watch.issues, story.done(CleanUp)) == ({}, [])


@pytest.mark.parametrize(
    ("phase", "terms", "steps"),
    [
        ("InProgress", {}, 0),
        ("Publishing", {"held": {"Publish"}}, 1),
        ("Unpushed", {"push": False}, 1),
        ("PullOpen", {}, 1),
        ("Repairing", {}, 2),
        ("Fetching", {"held": {"Fetch"}, "repair_attempts": 0}, 3),
    ],
)
def test_closing_an_issue_stops_its_track_and_cleans_up(phase, terms, steps):
    story = Story(1, **terms)
    way = lambda: story.end(1), lambda: story.pull(1, ci="red"), lambda: story.remark(1, "No")
    for step in way[:steps]:
        step()
    assert story.phase(1) == phase
    story.close(1)
    if phase == "InProgress":
        assert (story.commands[1][-1], story.done(CleanUp)) == (RequestHalt(Halt.STOP_NOW), [])
        story.end(1, STOPPED)
    assert (len(story.done(CleanUp)), story.watch.issues) == (1, {})
    assert story.watch.recent[-1].result == "closed or unlabelled"


def test_a_launch_is_seen_through_before_its_issue_is_dropped():
    story = Story(1, held={"Launch"})
    story.close(1)
    assert story.phase(1) == "Launching"
    story.held.clear()
    story.scan()
    assert story.phase(1) == "Stopping"


def test_an_issue_labelled_again_while_it_stops_gets_a_new_track():
    story = Story(1)
    story.close(1)
    story.label(1)
    story.end(1, STOPPED)
    assert [one.track for one in story.done(Launch)] == ["acme-shop-issue-1", "acme-shop-issue-1-2"]


@pytest.mark.parametrize(("action", "phase"), [("approve", "InProgress"), ("reject", "Handled")])
def test_a_fault_holds_its_issue_alone(action, phase):
    story = Story(1, held={"Launch"}, max_concurrent=1)
    story.fault(story.step(1))
    story.held.clear()
    story.label(2)
    assert (story.item.kind, launched(story)) == ("fault", [2])
    story.settle(Action(action))
    assert story.phase(1) == phase


def test_without_push_the_branch_waits_and_its_item_outlives_a_fault():
    story = Story(1, push=False)
    story.end(1)
    story.fault(story.step(1))
    story.settle(Action.APPROVE)
    assert (story.item.kind, story.done(Publish)) == ("branch", [])
    story.settle(Action.APPROVE)
    assert story.phase(1) == "PullOpen"


def test_starting_again_with_push_publishes_the_branches_that_were_not_dismissed():
    story = Story(1, 2, push=False)
    story.end(1)
    story.settle(Action.DISMISS)
    story.end(2)
    story.restart(push=True)
    assert ([one.issue for one in story.done(Publish)], story.watch.inbox) == ([2], ())


@pytest.mark.parametrize(
    ("labels", "body", "model"),
    [(("Treadle:API",), "the ui", "api"), ((), "the UI", "ui"), ((), "the build", None)],
)
def test_a_label_picks_the_role_or_else_whole_keywords_do(labels, body, model):
    roles = tuple(Role(n, replace(TERMS.settings, model=n), (n,)) for n in ("ui", "api"))
    story = Story(1, text=replace(TEXT, labels=labels, body=body), roles=roles)
    assert story.done(Launch)[0].settings.model == model


def test_a_new_item_is_told_and_not_retried_once_it_is_settled():
    story = Story(1, text=STRANGERS, settings=replace(TERMS.settings, notify_command="ring"))
    [notify] = story.effects(Notify)
    assert (notify.notification.id, notify.target.address) == (story.item.id, "ring")
    story.when(Notified(notify.key, "busy"))
    assert len(story.effects(Notify)) == 1
    story.settle(Action.REJECT)
    assert story.effects(Notify) == []
