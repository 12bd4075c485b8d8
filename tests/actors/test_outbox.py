from functools import reduce

from tests.actors.story import Story, tag
from treadle.actors.inbox import Action
from treadle.actors.outbox import (
    MAX_OUTBOX,
    Notification,
    NotificationQueued,
    Notified,
    Notify,
    Outbox,
    Target,
)
from treadle.actors.track import messages as m
from treadle.actors.track.values import Halt
from treadle.engine.actor import Faulted

NEWS = Notification("ended", "totals", "complete", "totals is complete", "The checks pass.")


def unsent(story):
    return [effect for effect in story.pending if isinstance(effect, Notify)]


def holding(*targets):
    return Outbox().evolve(NotificationQueued(NEWS, targets))


def blocked():
    story = Story(notify_command="tell", notify_desktop=True)
    story.reply(f"Which database?\n{tag('BLOCKED')}")
    return story


def retries(target):
    """The delay before each retry, with whether a foreground host would stay for it."""
    outbox, delays = holding(target), []
    while outbox.unsent:
        [effect] = outbox.effects()
        delays.append((effect.at, outbox.has_urgent))
        outbox = outbox.evolve(outbox.record(Notified(effect.key, "no answer"), now=0))
    return delays[1:]


def test_retries_are_bounded_and_only_the_daemon_waits_long():
    brief = [(1, True), (3, True)]
    assert retries(Target("json")) == brief
    assert retries(Target("json", patient=True)) == [
        *brief,
        (30, False),
        (120, False),
        (600, False),
    ]


def test_the_oldest_news_gives_way():
    outbox = holding(*[Target("desktop")] * (MAX_OUTBOX + 1))
    outbox = reduce(Outbox.evolve, outbox.drop(open_items=()), outbox)
    assert [one.number for one in outbox.unsent] == list(range(2, MAX_OUTBOX + 2))


def test_each_target_gets_an_item_with_the_commands_that_the_inbox_gives():
    story = blocked()
    command, desktop = unsent(story)
    assert (command.target.kind, desktop.target.kind) == ("command", "desktop")
    assert command.notification.title == "totals needs you (blocked)"
    assert command.notification.choices == story.status.inbox[0].choices


def test_a_track_goes_on_to_its_end_while_nothing_is_delivered():
    story = blocked()
    story.settle(Action.ANSWER, "PostgreSQL.")
    story.claim("COMPLETE")
    assert story.status.outcome == "complete"
    assert [one.notification.event for one in unsent(story)] == ["inbox", "inbox", "ended", "ended"]


def test_a_fault_in_sending_is_a_failed_attempt_and_no_item():
    story = blocked()
    story.when(Faulted(unsent(story)[0].key, "the disk is full"))
    assert [item.kind for item in story.status.inbox] == ["blocked"]
    assert unsent(story)[-1].at == story.now + 1


def test_a_settled_item_is_not_tried_again_and_a_late_result_changes_nothing():
    story = blocked()
    story.when(Notified(unsent(story)[0].key, "no answer"))
    first_attempt, retry = unsent(story)
    story.settle(Action.DISMISS)
    assert unsent(story) == [first_attempt]
    assert story.when(Notified(retry.key)) == []


def test_an_end_names_the_failing_checks_and_survives_a_restart():
    story = Story(["pytest"], {"pytest": "1 failed"}, notify_desktop=True)
    story.when(m.RequestHalt(Halt.STOP))
    story.claim("NEXT")
    story.when(m.Restart())
    [end] = unsent(story)
    assert (end.notification.title, end.notification.evidence) == (
        "totals ended as stopped",
        "✗ pytest (exit 1)",
    )
