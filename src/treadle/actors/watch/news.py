"""What a watch puts in its outbox. Its tracks tell of their own items and ends."""

from msgspec.structs import replace

from treadle.actors.inbox import CHOICES, Action, Choice, Item, ItemKind, choices_of
from treadle.actors.outbox import News, Outbox
from treadle.actors.track.news import targets
from treadle.actors.watch.state import Watch


def choices(item: Item) -> tuple[Choice, ...]:
    effects = dict(CHOICES[item.kind])
    if item.kind is ItemKind.FAULT:
        effects[Action.REJECT] = "leave the issue alone"
    return choices_of(item, effects)


def post_item(watch: Watch, item: Item) -> Outbox:
    title = f"{watch.name} has an inbox item ({item.kind})"
    news = News(
        "inbox", watch.name, item.kind, title, item.summary, item.id, item.evidence, choices(item)
    )
    settings = replace(watch.terms.settings, detach=True)
    return watch.outbox.post(replace(news, watch=watch.name), targets(settings))
