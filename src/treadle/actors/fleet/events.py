"""What has happened in a fleet. Names and fields are a storage format."""

from treadle.actors.base import Tagged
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


class StepFailed(Tagged, frozen=True):
    """The fleet goes on without the effect that had this key."""

    key: str
    error: str


Event = FleetStarted | RivalStarted | RaceDecided | RivalsStopped | StepFailed
