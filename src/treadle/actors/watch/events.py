"""A watch's events. Their names and fields are a storage format."""

from typing import Literal

from treadle.actors.base import Instant, Tagged
from treadle.actors.track.values import Action, Item
from treadle.actors.watch.board import Listing, Pull, Remark, Text
from treadle.actors.watch.progress import Progress
from treadle.actors.watch.terms import Terms

Scope = Literal["ci", "reviews"]


class WatchStarted(Tagged, frozen=True):
    """Also when it is started again, on new terms. Issues in hand stay in hand."""

    terms: Terms


class IntervalSet(Tagged, frozen=True):
    seconds: float


class ScopeSet(Tagged, frozen=True):
    skipped: tuple[Scope, ...]


class WatchIdled(Tagged, frozen=True):
    by: str


class ScanWanted(Tagged, frozen=True):
    """Now, and at each interval from now. It wakes an idle watch."""

    since: Instant


class ScanFailed(Tagged, frozen=True):
    error: str


class BoardChanged(Tagged, frozen=True):
    """Also the first scan that succeeds, at the start or after a failure."""

    listed: tuple[Listing, ...] = ()
    gone: tuple[int, ...] = ()


class RestBegan(Tagged, frozen=True):
    """Work is waiting, and none may begin until then."""

    until: Instant
    reason: str


class RestEnded(Tagged, frozen=True):
    pass


class IssueEvent(Tagged, frozen=True):
    issue: int


class ReadWanted(IssueEvent, frozen=True):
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


class TryBegan(IssueEvent, frozen=True):
    pass


class WorkWentOn(IssueEvent, frozen=True):
    """A person has set the track going again."""


class BranchHeld(IssueEvent, frozen=True):
    pass


class PublicationWanted(IssueEvent, frozen=True):
    pass


class BranchPublished(IssueEvent, frozen=True):
    pull: Pull


class PullChanged(IssueEvent, frozen=True):
    pull: Pull


class RemarkHeard(IssueEvent, frozen=True):
    remark: Remark


class RoundBegan(IssueEvent, frozen=True):
    pass


class BranchFetched(IssueEvent, frozen=True):
    pass


class RepairBegan(IssueEvent, frozen=True):
    until: Instant


class RepairEnding(IssueEvent, frozen=True):
    pass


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


OfIssue = (
    ReadWanted
    | IssueRefused
    | IssueRead
    | IssueAllowed
    | IssuePickedUp
    | TrackLaunched
    | TrackProgressed
    | TryFailed
    | TryBegan
    | WorkWentOn
    | BranchHeld
    | PublicationWanted
    | BranchPublished
    | PullChanged
    | RemarkHeard
    | RoundBegan
    | BranchFetched
    | RepairBegan
    | RepairEnding
    | RepairEnded
    | IssueDropped
    | TrackStopped
    | IssueDone
    | IssueItemRaised
    | IssueItemSettled
)
Event = (
    WatchStarted
    | IntervalSet
    | ScopeSet
    | WatchIdled
    | ScanWanted
    | ScanFailed
    | BoardChanged
    | RestBegan
    | RestEnded
    | OfIssue
)
