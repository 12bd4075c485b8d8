"""A watch's events. Their names and fields are a storage format."""

from typing import Literal

from treadle.actors.inbox import Action, Item
from treadle.actors.outbox import OutboxEvent
from treadle.actors.watch.board import Listing, Pull, Remark, Text
from treadle.actors.watch.progress import Progress
from treadle.actors.watch.terms import Terms
from treadle.engine.actor import Instant, Tagged

Scope = Literal["ci", "reviews"]


class WatchStarted(Tagged, frozen=True):
    """Also when it is started again, on new terms. Issues in hand stay in hand."""

    terms: Terms
    by: str = ""


class IntervalSet(Tagged, frozen=True):
    seconds: float
    by: str = ""


class ScopeSet(Tagged, frozen=True):
    skipped: tuple[Scope, ...]
    by: str = ""


class WatchIdled(Tagged, frozen=True):
    by: str


class ScanRequested(Tagged, frozen=True):
    """Now, and at each interval from now. It wakes an idle watch."""

    since: Instant
    by: str = ""


class ScanFailed(Tagged, frozen=True):
    error: str
    retry_at: Instant | None = None
    """After a fault. A scan outlives GitHub's own troubles, and tries again by itself."""


class BoardChanged(Tagged, frozen=True):
    """Also the first scan that succeeds, after one was wanted or has failed."""

    listed: tuple[Listing, ...] = ()
    gone: tuple[int, ...] = ()


class RestStarted(Tagged, frozen=True):
    """Work is waiting, and none may begin until then."""

    until: Instant
    reason: str


class RestEnded(Tagged, frozen=True):
    pass


class IssueEvent(Tagged, frozen=True):
    issue: int


class ReadRequested(IssueEvent, frozen=True):
    pass


class IssueRefused(IssueEvent, frozen=True):
    labeller: str


class IssueRead(IssueEvent, frozen=True):
    text: Text


class IssueAllowed(IssueEvent, frozen=True):
    """A person lets a stranger's text reach an agent."""

    by: str
    sandboxed: bool


class IssuePickedUp(IssueEvent, frozen=True):
    track: str
    branch: str
    role: str | None
    day: str


class TrackLaunched(IssueEvent, frozen=True):
    pass


class TrackProgressed(IssueEvent, frozen=True):
    progress: Progress
    day: str


class TryFailed(IssueEvent, frozen=True):
    pass


class TryAllowed(IssueEvent, frozen=True):
    """By a person, beyond the bound."""


class TryStarted(IssueEvent, frozen=True):
    pass


class WorkWentOn(IssueEvent, frozen=True):
    """A person has set the track going again."""


class CapMet(IssueEvent, frozen=True):
    """The day's tokens are spent, so its track is to stop after the turn that it is in."""


class WorkPutOff(IssueEvent, frozen=True):
    pass


class WorkTakenUp(IssueEvent, frozen=True):
    pass


class BranchHeld(IssueEvent, frozen=True):
    pass


class PublicationRequested(IssueEvent, frozen=True):
    pass


class BranchPublished(IssueEvent, frozen=True):
    pull: Pull


class PullChanged(IssueEvent, frozen=True):
    pull: Pull


class CiAwaited(IssueEvent, frozen=True):
    """No check has appeared for this commit yet."""

    head: str
    until: Instant


class CiMissed(IssueEvent, frozen=True):
    pass


class RemarkHeard(IssueEvent, frozen=True):
    remark: Remark


class FeedbackStarted(IssueEvent, frozen=True):
    pass


class BranchFetched(IssueEvent, frozen=True):
    pass


class RepairStarted(IssueEvent, frozen=True):
    until: Instant


class RepairEndRequested(IssueEvent, frozen=True):
    called_off: bool = False
    """It was cut short, so the commit may have another."""


class RepairEnded(IssueEvent, frozen=True):
    pass


class IssueDropped(IssueEvent, frozen=True):
    """It is done once its track has stopped and been cleaned up after."""

    result: str


class TrackStopped(IssueEvent, frozen=True):
    pass


class IssueDone(IssueEvent, frozen=True):
    kept: str = ""
    """What could not be cleaned up, and why."""


class IssueItemRaised(IssueEvent, frozen=True):
    item: Item


class IssueItemSettled(IssueEvent, frozen=True):
    action: Action
    by: str


class IssueItemWithdrawn(IssueEvent, frozen=True):
    """It is no longer true."""


OfIssue = (
    ReadRequested
    | IssueRefused
    | IssueRead
    | IssueAllowed
    | IssuePickedUp
    | TrackLaunched
    | TrackProgressed
    | TryFailed
    | TryAllowed
    | TryStarted
    | CapMet
    | WorkPutOff
    | WorkTakenUp
    | WorkWentOn
    | BranchHeld
    | PublicationRequested
    | BranchPublished
    | PullChanged
    | CiAwaited
    | CiMissed
    | RemarkHeard
    | FeedbackStarted
    | BranchFetched
    | RepairStarted
    | RepairEndRequested
    | RepairEnded
    | IssueDropped
    | TrackStopped
    | IssueDone
    | IssueItemRaised
    | IssueItemSettled
    | IssueItemWithdrawn
)
Event = (
    WatchStarted
    | IntervalSet
    | ScopeSet
    | WatchIdled
    | ScanRequested
    | ScanFailed
    | BoardChanged
    | RestStarted
    | RestEnded
    | OutboxEvent
    | OfIssue
)
