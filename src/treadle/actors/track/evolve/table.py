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
    return _FOLDS[type(event)](track, event)


def on(kind: type[E]) -> Callable[[Fold[E]], Fold[E]]:
    return lambda fold: _FOLDS.setdefault(kind, fold)


def closing(track: Track) -> Track:
    return replace(track, session=replace(track.session, closing=True))


def charged(track: Track, seconds: float, tokens: int = 0) -> Track:
    spent = track.spent
    return replace(
        track, spent=replace(spent, seconds=spent.seconds + seconds, tokens=spent.tokens + tokens)
    )
