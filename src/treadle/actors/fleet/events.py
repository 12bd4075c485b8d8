"""What has happened in a fleet. Names and fields are a storage format."""

from treadle.actors.base import Instant, Tagged
from treadle.actors.inbox import Item
from treadle.actors.track.messages import Start


class FleetStarted(Tagged, frozen=True):
    """Holds all that each rival starts with, so that any host can start those that remain."""

    name: str
    rivals: tuple[Start, ...]
    first_wins: bool


class RivalStarted(Tagged, frozen=True):
    name: str


class RaceDecided(Tagged, frozen=True):
    winner: str | None
    """None if every rival ended without winning."""


class RivalsStopped(Tagged, frozen=True):
    pass


class StepPostponed(Tagged, frozen=True):
    """The effect that had this key failed, and is tried again after a wait."""

    key: str
    error: str
    until: Instant


class StepResumed(Tagged, frozen=True):
    pass


class StepFailed(Tagged, frozen=True):
    """The fleet goes on without the effect that had this key."""

    key: str
    error: str
    item: Item | None = None
    """What is put in the inbox."""


class FailureSettled(Tagged, frozen=True):
    item: str
    retry: bool
    by: str


Event = (
    FleetStarted
    | RivalStarted
    | RaceDecided
    | RivalsStopped
    | StepPostponed
    | StepResumed
    | StepFailed
    | FailureSettled
)
