"""A repair's events. Their names and fields are a storage format."""

from treadle.actors.base import Tagged
from treadle.actors.ci import CiCheck
from treadle.actors.errands import Result, Trigger, Worked


class RepairTriggered(Tagged, frozen=True):
    trigger: Trigger


class RerunRequested(Tagged, frozen=True):
    pass


class RerunStarted(Tagged, frozen=True):
    """The failed jobs are running again: because we asked, or because somebody else did."""

    ours: bool


class FailureConfirmed(Tagged, frozen=True):
    failures: tuple[CiCheck, ...]


class EvidenceGathered(Tagged, frozen=True):
    evidence: str


class WorkspaceLent(Tagged, frozen=True):
    pass


class DispatchConfirmed(Tagged, frozen=True):
    pass


class DispatchDeferred(Tagged, frozen=True):
    pass


class ObstacleMet(Tagged, frozen=True):
    reason: str
    access: bool = False
    """GitHub cannot be asked. The obstacle is gone as soon as it can."""


class ObstacleCleared(Tagged, frozen=True):
    by: str


class WorkFinished(Tagged, frozen=True):
    work: Worked


class FixReady(Tagged, frozen=True):
    commit: str
    diff: str
    doubts: tuple[str, ...] = ()
    """Why a person must see it before it is pushed."""


class PushApproved(Tagged, frozen=True):
    by: str


class FixPushed(Tagged, frozen=True):
    pass


class RepairDecided(Tagged, frozen=True):
    """It ends once the agent is gone, and any work that was not pushed is under a private ref."""

    result: Result
    summary: str
    checks: tuple[CiCheck, ...] = ()
    """GitHub's word on the repaired commit."""


class FixSetAside(Tagged, frozen=True):
    ref: str | None
    """None if there was no work to keep."""


Progress = (
    RerunRequested
    | RerunStarted
    | FailureConfirmed
    | EvidenceGathered
    | WorkspaceLent
    | DispatchConfirmed
    | DispatchDeferred
    | ObstacleMet
    | ObstacleCleared
    | WorkFinished
    | FixReady
    | PushApproved
    | FixPushed
    | FixSetAside
)
Event = RepairTriggered | Progress | RepairDecided
