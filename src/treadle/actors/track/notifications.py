"""What a track puts in its outbox, and for which targets."""

from collections.abc import Iterator

from msgspec.structs import replace

from treadle.actors.inbox import Item
from treadle.actors.outbox import Notification, NotificationQueued, Target
from treadle.actors.settings import Settings
from treadle.actors.track import events as e
from treadle.actors.track.inbox import choices_for
from treadle.actors.track.state import Track
from treadle.actors.track.values import Conclusion, Outcome
from treadle.text.shorten import headline


def targets(settings: Settings, distrusted: str = "") -> Iterator[Target]:
    manner = settings.detach, distrusted
    if settings.notify_command:
        yield Target("command", settings.notify_command, *manner)
    if settings.notify_webhook:
        yield Target(settings.notify_format, settings.notify_webhook, *manner)
    if settings.notify_desktop:
        yield Target("desktop", "", *manner)


def in_use(track: Track) -> bool:
    return bool(track.outbox.unsent) or any(targets(track.settings))


def queue(track: Track, event: e.Event) -> list[NotificationQueued]:
    """What to send about the event that the track has just folded."""
    match event:
        case e.PersonAsked(item) | e.PersonNotified(item):
            notification = of_item(track, item)
        case e.TrackEnded(conclusion) if not track.run.repairing:  # The repair has the say.
            notification = of_end(track, conclusion)
        case _:
            return []
    to = tuple(targets(track.settings, track.sandboxed_folder))
    return [NotificationQueued(notification, to)] if to else []


def of_item(track: Track, item: Item) -> Notification:
    verb = "needs you" if item == track.inbox.question else "has an inbox item"
    title, choices = f"{track.name} {verb} ({item.kind})", choices_for(track, item)
    return Notification(
        "inbox", track.name, item.kind, title, item.summary, item.id, item.evidence, choices
    )


def of_end(track: Track, conclusion: Conclusion) -> Notification:
    """When it is sent, the track's summary takes the place of its evidence."""
    outcome, verified = conclusion.outcome, conclusion.verified
    complete = "is complete and verified" if verified else "is complete but unverified"
    title = f"{track.name} {complete if outcome is Outcome.COMPLETE else f'ended as {outcome}'}"
    failed = (
        []
        if outcome is Outcome.COMPLETE
        else [one for one in track.run.latest_results if not one.passed]
    )
    evidence = "\n".join(f"✗ {headline(one.name)} ({one.summary})" for one in failed)
    ended = Notification("ended", track.name, outcome, title, conclusion.reason, None, evidence)
    return replace(ended, verified=verified, demonstrated=conclusion.demonstrated)
