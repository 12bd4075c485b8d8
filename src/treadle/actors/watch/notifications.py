"""What a watch puts in its outbox. Its tracks tell of their own items and ends."""

from msgspec.structs import replace

from treadle.actors.inbox import Item
from treadle.actors.outbox import Notification, NotificationQueued
from treadle.actors.settings import Settings
from treadle.actors.track.notifications import targets
from treadle.actors.watch import events as e
from treadle.actors.watch.inbox import choices
from treadle.actors.watch.state import Watch


def settings_of(watch: Watch) -> Settings:
    """Only the daemon hosts a watch."""
    return replace(watch.terms.settings, detach=True)


def in_use(watch: Watch) -> bool:
    return bool(watch.outbox.unsent) or any(targets(watch.terms.settings))


def queue(watch: Watch, event: e.Event) -> list[NotificationQueued]:
    """What to send about the event that the watch has just folded."""
    if isinstance(event, e.IssueItemRaised) and (to := tuple(targets(settings_of(watch)))):
        return [NotificationQueued(of_item(watch, event.item), to)]
    return []


def of_item(watch: Watch, item: Item) -> Notification:
    title = f"{watch.name} has an inbox item ({item.kind})"
    news = Notification(
        "inbox", watch.name, item.kind, title, item.summary, item.id, item.evidence, choices(item)
    )
    return replace(news, watch=watch.name)
