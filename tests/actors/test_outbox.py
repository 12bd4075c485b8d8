from functools import reduce

from tests.actors.story import Story, tag
from treadle.actors.inbox import Action
from treadle.actors.outbox import (
    MAX_OUTBOX,
    Notification,
    NotificationDropped,
    NotificationQueued,
    Notified,
    Notify,
    Outbox,
    OutboxOpened,
    Target,
)
from treadle.actors.track import messages as m
from treadle.actors.track import notifications as news
from treadle.actors.track.actor import TRACK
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


def test_an_end_carries_the_notes_that_the_agent_left_for_a_person():
    story = Story(["pytest"], notify_desktop=True)
    story.reply(f"NOTE: I assumed euros.\n\n{tag('COMPLETE')}")
    [end] = unsent(story)
    assert end.notification.evidence.endswith("\nNote: I assumed euros.")


def test_a_wait_that_a_server_asks_for_is_kept_if_the_host_can_afford_it():
    def told_to_wait(seconds, *, patient):
        outbox = holding(Target("json", patient=patient))
        busy = Notified(outbox.effects()[0].key, "busy", retry_after=seconds)
        outbox = outbox.evolve(outbox.record(busy, now=0))
        return [effect.at for effect in outbox.effects()], outbox.has_urgent

    assert told_to_wait(7, patient=False) == ([7], True)
    assert told_to_wait(60, patient=False) == ([], False)
    assert told_to_wait(60, patient=True) == ([60], False)
    assert told_to_wait(3600, patient=True) == ([], False)


def retrying_then_ended():
    story = blocked()
    story.when(Notified(unsent(story)[0].key, "no answer"))
    story.when(Notified(unsent(story)[0].key))
    story.settle(Action.ANSWER, "PostgreSQL.")
    story.claim("COMPLETE")
    story.when(Notified(unsent(story)[0].key))
    return story


def without_queueing(events):
    """As 0.1.0 recorded them."""
    added = OutboxOpened | NotificationQueued | NotificationDropped
    return [event for event in events if not isinstance(event, added)]


def test_a_track_with_no_target_records_nothing_of_notifications():
    story = Story()
    story.claim("COMPLETE")
    assert without_queueing(story.events) == story.events


def test_a_changed_policy_changes_no_stored_log(monkeypatch):
    story = retrying_then_ended()
    monkeypatch.setattr(news, "targets", lambda *_: iter(()))
    monkeypatch.setattr("treadle.actors.outbox.MAX_OUTBOX", 1)
    for events in story.events, without_queueing(story.events):
        [owed] = reduce(TRACK.evolve, events, TRACK.initial).outbox.effects()
        assert (owed.key, owed.target.kind, owed.notification.event) == (
            "notify-4-1",
            "desktop",
            "ended",
        )


def test_a_log_without_queueing_goes_on_and_owes_nothing_twice():
    story = blocked()
    story.track = reduce(TRACK.evolve, without_queueing(story.events), TRACK.initial)
    story.settle(Action.ANSWER, "PostgreSQL.")
    story.claim("COMPLETE")
    assert [(one.key, one.notification.event) for one in unsent(story)] == [
        ("notify-1-1", "inbox"),
        ("notify-2-1", "inbox"),
        ("notify-3-1", "ended"),
        ("notify-4-1", "ended"),
    ]
