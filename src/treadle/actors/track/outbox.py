"""Telling a person of a new inbox item or an ended track. The loop never waits for it."""

from collections.abc import Iterator

from msgspec.structs import replace

from treadle.actors.base import Effect, Instant
from treadle.actors.track import events as e
from treadle.actors.track.bounds import MAX_OUTBOX, NOTIFY_DELAYS
from treadle.actors.track.state import Notification, Track
from treadle.actors.track.values import News, Target

KEY = "notify"


class Notify(Effect, frozen=True):
    """Send the news to one target, no sooner than `at`."""

    target: Target
    news: News
    at: Instant


def targets(track: Track) -> Iterator[Target]:
    settings = track.settings
    if settings.notify_command:
        yield Target("command", settings.notify_command)
    if settings.notify_webhook:
        yield Target(settings.notify_format, settings.notify_webhook)
    if settings.notify_desktop:
        yield Target("desktop")


def post(track: Track, news: News) -> Track:
    numbered = enumerate(targets(track), start=track.posted + 1)
    new = tuple(Notification(number, target, news) for number, target in numbered)
    return replace(track, outbox=(track.outbox + new)[-MAX_OUTBOX:], posted=track.posted + len(new))


def effects(track: Track) -> Iterator[Notify]:
    for one in track.outbox:
        yield Notify(key_of(one), one.target, one.news, one.due)


def key_of(notification: Notification) -> str:
    return f"{KEY}-{notification.number}-{notification.failures + 1}"


def record(track: Track, key: str, error: str, now: Instant) -> list[e.Event]:
    [sent] = (one for one in track.outbox if key_of(one) == key)
    if not error:
        return [e.NotificationSent(sent.number)]
    again = now + NOTIFY_DELAYS[sent.failures] if sent.failures < len(NOTIFY_DELAYS) else None
    return [e.NotificationFailed(sent.number, error, again)]
