"""A watch's events, and the values in them. Their names and fields are a storage format."""

from typing import Literal

from treadle.actors.ci import Mergeability
from treadle.actors.inbox import Action, Item
from treadle.actors.outbox import OutboxEvent
from treadle.actors.settings import Settings
from treadle.actors.track.values import Conclusion
from treadle.engine.actor import Instant, Tagged, Value

Scope = Literal["ci", "reviews"]
BLOCKING_LABELS = frozenset({"blocked", "status:blocked", "status:wontfix", "status:on-hold"})


class Role(Value, frozen=True):
    name: str
    settings: Settings
    keywords: tuple[str, ...] = ()
    app: str | None = None
    """A name for its GitHub App, whose id and key are in the watch's environment."""
    leads: bool = False
    """It takes an issue that no label or keyword gives to another."""


class WatchTerms(Value, frozen=True, omit_defaults=False):
    """What a watch is asked to do, and within which limits."""

    github: str
    """OWNER/REPO."""
    repository: str
    """The work tree in which the command was typed."""
    remote: str
    base_branch: str
    settings: Settings
    """For an issue that no role takes."""
    roles: tuple[Role, ...] = ()
    label: str = "treadle"
    push: bool = False
    can_sandbox: bool = False
    max_concurrent: int = 2
    max_tries: int = 2
    max_rounds: int = 5
    repair_attempts: int = 3
    repair_deadline: float = 6 * 3600
    poll_interval: float = 30
    zone: str = "UTC"
    quiet_hours: tuple[int, int] | None = None
    """From and until, in minutes after midnight."""
    daily_tracks: int = 20
    daily_tokens: int | None = None
    ignored_checks: tuple[str, ...] = ()
    fork: str = ""
    """OWNER/REPO, if the issues' branches are pushed to a fork."""
    fork_remote: str = ""

    @property
    def push_github(self) -> str:
        return self.fork or self.github

    @property
    def push_remote(self) -> str:
        return self.fork_remote if self.fork else self.remote

    @property
    def name(self) -> str:
        """The watch's. GitHub ignores the case of a repository's name."""
        return self.github.lower()


class IssueListing(Value, frozen=True):
    """An open issue with the label. A scan does not fetch its text."""

    number: int
    title: str
    labels: tuple[str, ...]
    assigned: bool = False
    blocked: bool = False
    """By another issue, which is still open."""

    @property
    def skipped(self) -> str:
        if self.assigned:
            return "assigned"
        blocked = self.blocked or BLOCKING_LABELS.intersection(map(str.lower, self.labels))
        return "blocked" if blocked else ""


class IssueText(Value, frozen=True):
    """An issue as it stood at pick-up, and who vouches for it."""

    title: str
    body: str
    author: str
    author_writes: bool
    labeller: str
    labeller_writes: bool
    labels: tuple[str, ...]
    """Only those that someone with write access applied, since a label can choose a role."""


class Pull(Value, frozen=True):
    number: int
    url: str
    head: str
    state: Literal["open", "merged", "closed"] = "open"
    ci: Literal["none", "pending", "red", "green"] = "none"
    mergeability: Mergeability = "clean"
    """With its base. GitHub works it out anew whenever either side moves."""
    draft: bool = False

    @property
    def conflicted(self) -> bool:
        return self.mergeability == "conflicted"


class Remark(Value, frozen=True):
    """A review, or a comment that begins `/treadle`, from someone with write access."""

    pull: int
    id: str
    author: str
    text: str


class TrackProgress(Value, frozen=True):
    """What a watch needs to know of one of its tracks."""

    conclusion: Conclusion | None = None
    repairing: bool = False
    attempting: bool = False
    """An attempt is open. Between two, a track is still `repairing`."""
    waiting: bool = False
    """For a person. It takes no place among the watch's concurrent tracks meanwhile."""
    tokens: int = 0
    passed: tuple[str, ...] = ()
    attempts: int = 0
    tried: tuple[str, ...] = ()
    """The red commits that have had their attempt."""
    run: int = 0
    """A restart or an attempt begins a new run, whose `tokens` count from zero."""
    unheard: bool = False
    """It has ended, and prompts from people or a merge still wait."""
    evidence: str = ""
    """Once it has ended: what its tests showed, and the remarks on its work."""

    @property
    def finished(self) -> bool:
        return self.conclusion is not None and not self.repairing


class WatchStarted(Tagged, frozen=True):
    """Also when it is started again, on new terms. It keeps the issues that it has."""

    terms: WatchTerms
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
    """After a fault. After an error from GitHub, the scan itself tries again."""


class BoardChanged(Tagged, frozen=True):
    """Also the first scan that succeeds, after one was wanted or has failed."""

    listed: tuple[IssueListing, ...] = ()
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
    text: IssueText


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
    progress: TrackProgress
    day: str


class TryFailed(IssueEvent, frozen=True):
    pass


class TryAllowed(IssueEvent, frozen=True):
    """By a person, beyond the bound."""


class TryStarted(IssueEvent, frozen=True):
    pass


class WorkWentOn(IssueEvent, frozen=True):
    """A person has resumed or restarted the track."""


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


class ConflictRoundStarted(IssueEvent, frozen=True):
    """The pull request conflicts, so its base is to be merged in."""


class BranchFetched(IssueEvent, frozen=True):
    base: str = ""
    """The base branch's tip, if that is to be merged in."""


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
    | ConflictRoundStarted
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
