"""What a track puts in its outbox, and for which targets."""

from collections.abc import Iterator

from msgspec.structs import replace

from treadle.actors.inbox import Item
from treadle.actors.outbox import News, Target
from treadle.actors.track.choices import choices_for
from treadle.actors.track.settings import Settings
from treadle.actors.track.state import Track
from treadle.actors.track.values import Conclusion, Outcome
from treadle.text.excerpts import headline


def targets(settings: Settings, distrusted: str = "") -> Iterator[Target]:
    manner = settings.detach, distrusted
    if settings.notify_command:
        yield Target("command", settings.notify_command, *manner)
    if settings.notify_webhook:
        yield Target(settings.notify_format, settings.notify_webhook, *manner)
    if settings.notify_desktop:
        yield Target("desktop", "", *manner)


def post(track: Track, news: News) -> Track:
    distrusted = track.assignment.workspace if track.settings.containment.sandboxed else ""
    return replace(track, outbox=track.outbox.post(news, targets(track.settings, distrusted)))


def post_item(track: Track, item: Item) -> Track:
    verb = "needs you" if item == track.question else "has an inbox item"
    title, choices = f"{track.name} {verb} ({item.kind})", choices_for(track, item)
    return post(
        track,
        News("inbox", track.name, item.kind, title, item.summary, item.id, item.evidence, choices),
    )


def post_end(track: Track, conclusion: Conclusion) -> Track:
    outcome, verified = conclusion.outcome, conclusion.verified
    complete = "is complete and verified" if verified else "is complete but unverified"
    title = f"{track.name} {complete if outcome is Outcome.COMPLETE else f'ended as {outcome}'}"
    failed = [] if outcome is Outcome.COMPLETE else [one for one in track.latest if not one.passed]
    evidence = "\n".join(f"✗ {headline(one.name)} ({one.summary})" for one in failed)
    news = News("ended", track.name, outcome, title, conclusion.reason, None, evidence)
    return post(track, replace(news, verified=verified))
