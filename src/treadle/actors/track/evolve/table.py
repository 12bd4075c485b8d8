"""The table from each kind of event to its fold, and the changes that several folds make."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec.structs import replace

from treadle.actors.track import events as e
from treadle.actors.track.state import (
    Track,
)

E = TypeVar("E")
Fold = Callable[[Track, E], Track]

_FOLDS: dict[type, Fold[Any]] = {}


def evolve(track: Track, event: e.Event) -> Track:
    track = _FOLDS[type(event)](track, event)
    if not track.outbox.unsent:
        return track
    still_open = {item.id for item in (*track.inbox, track.displaced) if item}
    return replace(track, outbox=track.outbox.retrying_only(still_open))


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
        warned=track.tries.warned and breach.rule != "guard",
    )
    return replace(track, tries=tries)
