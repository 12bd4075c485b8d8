"""What a track and its repair say to each other.

The repair asks for one thing at a time, and numbers its requests. The track answers the latest.
"""

from enum import StrEnum
from typing import Literal

from msgspec import field

from treadle.actors.ci import CiCheck, RepairPolicy
from treadle.engine.actor import Tagged, Value


class Result(StrEnum):
    GREEN = "green"
    STILL_RED = "still_red"
    SUPERSEDED = "superseded"
    UNREPAIRABLE = "unrepairable"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    EXPIRED = "expired"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Trigger(Value, frozen=True):
    track: str
    number: int
    policy: RepairPolicy = field(name="mandate")
    sha: str
    failures: tuple[CiCheck, ...]


# Requests


class Nothing(Tagged, frozen=True):
    pass


class UseWorkspace(Tagged, frozen=True, tag="Workspace"):
    """To have the workspace to itself, once the track has nothing else to do there."""


class Work(Tagged, frozen=True):
    """The track's loop, run on this evidence. With `interrupt`, an end to that."""

    evidence: str
    interrupt: bool = False


class Person(Tagged, frozen=True):
    kind: Literal["review", "obstacle"]
    summary: str
    evidence: str = ""


class End(Tagged, frozen=True):
    result: Result
    summary: str
    charged: bool
    commit: str | None = None


RepairRequest = Nothing | UseWorkspace | Work | Person | End


class RepairRequested(Value, frozen=True):
    number: int
    step: int
    request: RepairRequest


# Answers


class WorkspaceGranted(Tagged, frozen=True, tag="Lent"):
    pass


class Busy(Tagged, frozen=True):
    """A person has spoken meanwhile, and goes first."""


class Worked(Tagged, frozen=True):
    prompted: bool
    complete: bool
    reason: str
    tree: str
    reproduced: bool
    """A local check failed on the red commit, so its pass says something of the failure."""


class Decided(Tagged, frozen=True):
    approved: bool
    by: str


Answer = WorkspaceGranted | Busy | Worked | Decided


class Answered(Value, frozen=True):
    step: int
    answer: Answer


class CallOff(Value, frozen=True):
    result: Result
    summary: str
