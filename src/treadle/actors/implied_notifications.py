"""The notifications that a log of Treadle 0.1.0 implies. These rules are a storage format.

That release recorded the sending of a notification, by its number, but not the queueing or the
dropping. So until a stream has `OutboxOpened`, its outbox is worked out as 0.1.0 did it: which
events notify, which targets in which order, and what is dropped. Only the wording is today's.
"""

from collections.abc import Container

from msgspec.structs import replace

from treadle.actors.outbox import Notification, NotificationQueued, Outbox, Target
from treadle.actors.settings import Settings

CAPACITY = 30


def apply_to(outbox: Outbox, settings: Settings) -> bool:
    """Whether a new inbox item or an end, at this point of a stream, implies notifications."""
    return not outbox.opened and bool(_targets(settings))


def queued(
    outbox: Outbox, notification: Notification, settings: Settings, distrusted: str = ""
) -> Outbox:
    outbox = outbox.evolve(NotificationQueued(notification, _targets(settings, distrusted)))
    return replace(outbox, unsent=outbox.unsent[-CAPACITY:])


def without_late_retries(outbox: Outbox, open_items: Container[str]) -> Outbox:
    kept = (
        one
        for one in outbox.unsent
        if not one.failures or one.notification.id is None or one.notification.id in open_items
    )
    return replace(outbox, unsent=tuple(kept))


def _targets(settings: Settings, distrusted: str = "") -> tuple[Target, ...]:
    targets, manner = [], (settings.detach, distrusted)
    if settings.notify_command:
        targets.append(Target("command", settings.notify_command, *manner))
    if settings.notify_webhook:
        targets.append(Target(settings.notify_format, settings.notify_webhook, *manner))
    if settings.notify_desktop:
        targets.append(Target("desktop", "", *manner))
    return tuple(targets)
