"""The table from each kind of event to its fold, and the changes that several folds make."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec.structs import replace

from treadle.actors import implied_notifications as implied
from treadle.actors.outbox import News
from treadle.actors.track import events as e
from treadle.actors.track.state import (
    Track,
)

E = TypeVar("E")
Fold = Callable[[Track, E], Track]

_FOLDS: dict[type, Fold[Any]] = {}


def evolve(track: Track, event: e.Event) -> Track:
    track = _FOLDS[type(event)](track, event)
    if not track.outbox.unsent or track.outbox.opened:
        return track
    return replace(track, outbox=implied.without_late_retries(track.outbox, track.open_items))


def implying(track: Track, news: Callable[[], News]) -> Track:
    """Only for the events that notified in 0.1.0. Any other notification is `decide`'s to queue."""
    if not implied.apply_to(track.outbox, track.settings):
        return track
    outbox = implied.queued(track.outbox, news(), track.settings, track.sandboxed_folder)
    return replace(track, outbox=outbox)


def on(kind: type[E]) -> Callable[[Fold[E]], Fold[E]]:
    return lambda fold: _FOLDS.setdefault(kind, fold)


def closing(track: Track) -> Track:
    return replace(track, session=replace(track.session, closing=True))


def charged(track: Track, seconds: float, tokens: int = 0, cost: float = 0) -> Track:
    old = track.spent
    spent = replace(
        old, seconds=old.seconds + seconds, tokens=old.tokens + tokens, cost=old.cost + cost
    )
    return replace(track, spent=spent)


def forgiven(track: Track) -> Track:
    """A correction that the agent never saw is not held against it."""
    if track.rejected is None:
        return track
    breach = track.rejected.breach
    tries = replace(
        track.tries,
        corrections=max(0, track.tries.corrections - track.counts_corrections(breach)),
        breached=tuple(rule for rule in track.tries.breached if rule != breach.rule),
    )
    return replace(track, tries=tries)
