"""A watch's state, grouped by how long it lives.

| `Watch`       | From the first `watch start`.                   |
| `Issue`       | While the issue is on the board or has a track. |
| `IssueWork`   | From the pick-up, which gives it a track.       |
| `PullRequest` | From the first push.                            |
| `Phase`       | Until the issue's next phase.                   |
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from treadle.actors.inbox import Item, ItemKind
from treadle.actors.outbox import Outbox
from treadle.actors.settings import Settings
from treadle.actors.track.values import Conclusion, Outcome
from treadle.actors.watch.events import (
    CiAwaited,
    IssueListing,
    IssueText,
    Pull,
    Remark,
    RestStarted,
    Scope,
    TrackProgress,
    WatchTerms,
)
from treadle.engine.actor import Instant, Tagged, Value

DEFAULT_INTERVAL = 600  # A storage format: it is the interval of a watch with no `IntervalSet`.
SHORTEST_INTERVAL = 1
RECENT_RESULTS = 10
MINUTES_A_DAY = 24 * 60


# A commit with no check after this long is taken to have no CI. Checks appear within seconds.
CI_GRACE_SECONDS = 120


# Trying again would overrule the agent, or a person who stopped it or refused its test edits.
FINAL = (Outcome.COMPLETE, Outcome.STOPPED, Outcome.TAMPERED)


class IssueWork(Value, frozen=True):
    text: IssueText
    sandboxed: bool
    role: str | None
    track: str
    branch: str
    progress: TrackProgress = TrackProgress()
    tries: int = 1
    extra_try_allowed: bool = False


class PullRequest(Value, frozen=True):
    latest: Pull
    """As GitHub last showed it."""
    ci_wait: CiAwaited | None = None
    head_without_ci: str = ""
    seen_remarks: tuple[str, ...] = ()
    new_remarks: tuple[Remark, ...] = ()
    """These wait for the next round of feedback."""
    rounds: int = 0
    """Of feedback, and of merging the base in."""
    merged_head: str = ""
    """The last commit that had a round for its conflict."""
    repair_attempts: int = 0
    repaired_heads: tuple[str, ...] = ()
    """The red commits that have had their attempt."""


class BasePhase(Tagged, frozen=True, kw_only=True):
    step: int = 0
    """New with each phase, so that no effect is ever taken for an earlier one."""
    item: Item | None = None


# Before the issue has a track


class Unread(BasePhase, frozen=True):
    pass


class ReadingText(BasePhase, frozen=True):
    pass


class LabelRefused(BasePhase, frozen=True):
    """Whoever labelled it has no write access."""


class AwaitingApproval(BasePhase, frozen=True):
    """Its author has no write access."""

    text: IssueText


class ReadyToStart(BasePhase, frozen=True):
    text: IssueText
    sandboxed: bool = False


class Dropped(BasePhase, frozen=True):
    """It has no track to stop, so `IssueDone` follows at once."""

    result: str


# With a track


class WithTrack(BasePhase, frozen=True, kw_only=True):
    work: IssueWork
    pr: PullRequest | None
    followed: bool = False
    """The track has reported in this phase, so `work.progress` reflects its last command."""


class Feedback(Tagged, frozen=True):
    remarks: tuple[Remark, ...]


class MergeBase(Tagged, frozen=True):
    commit: str


class Launching(WithTrack, frozen=True):
    pass


class InProgress(WithTrack, frozen=True):
    command: Literal["restart", "stop", "resume"] | Feedback | MergeBase | None = None
    """What the track is told as this phase begins."""


class Postponed(WithTrack, frozen=True):
    """Until the daily cap on tokens allows more."""


class TrackFailed(WithTrack, frozen=True):
    conclusion: Conclusion | None


class Unpushed(WithTrack, frozen=True):
    pass


class Publishing(WithTrack, frozen=True):
    pass


# With a pull request


class WithPull(WithTrack, frozen=True, kw_only=True):
    pr: PullRequest


class PullOpen(WithPull, frozen=True):
    pass


class Fetching(WithPull, frozen=True):
    feedback: Feedback | None
    """None in a round for a conflict."""


class Repairing(WithPull, frozen=True):
    until: Instant


class EndingRepair(WithPull, frozen=True):
    called_off: bool


# Leaving the board


class Leaving(WithTrack, frozen=True, kw_only=True):
    result: str
    relisted: bool = False
    """It came back on the board meanwhile, so it begins anew once it is done."""


class Stopping(Leaving, frozen=True):
    pass


class Cleaning(Leaving, frozen=True):
    pass


class Handled(BasePhase, frozen=True):
    """It is remembered while it is on the board, or it would be picked up again."""

    result: str
    work: IssueWork | None = None
    pr: PullRequest | None = None


Phase = (
    Unread
    | ReadingText
    | LabelRefused
    | AwaitingApproval
    | ReadyToStart
    | Launching
    | InProgress
    | Postponed
    | TrackFailed
    | Unpushed
    | Publishing
    | PullOpen
    | Fetching
    | Repairing
    | EndingRepair
    | Dropped
    | Stopping
    | Cleaning
    | Handled
)


class Issue(Value, frozen=True):
    listing: IssueListing
    phase: Phase = Unread()
    listed: bool = True
    was_read: bool = False
    dismissed: str = ""
    """The subject of the item that a person last dismissed, which is not raised again."""

    @property
    def number(self) -> int:
        return self.listing.number

    @property
    def item(self) -> Item | None:
        return self.phase.item

    @property
    def work(self) -> IssueWork | None:
        return self.phase.work if isinstance(self.phase, WithTrack | Handled) else None

    @property
    def pr(self) -> PullRequest | None:
        return self.phase.pr if isinstance(self.phase, WithTrack | Handled) else None

    @property
    def track(self) -> str:
        return self.work.track if self.work else ""

    @property
    def role(self) -> str | None:
        return self.work.role if self.work else None

    @property
    def pull(self) -> Pull | None:
        return self.pr.latest if self.pr else None

    @property
    def faulted(self) -> bool:
        return self.item is not None and self.item.kind is ItemKind.FAULT

    @property
    def awaits_ci(self) -> bool:
        """GitHub first finds out whether it conflicts. If so, no `pull_request` workflow runs."""
        if not isinstance(self.phase, PullOpen):
            return False
        pr, pull = self.phase.pr, self.phase.pr.latest
        due = pull.ci == "pending" or (pull.ci == "none" and pull.head != pr.head_without_ci)
        return (due or pull.mergeability == "unknown") and not pull.conflicted

    @property
    def is_busy(self) -> bool:
        """Whether it counts against `max_concurrent`."""
        match self.phase:
            case ReadingText():
                return not self.faulted
            case Launching() | InProgress() | Publishing() | Fetching() | Repairing():
                return not (self.faulted or self.phase.work.progress.waiting)
        return False


class Day(Value, frozen=True):
    date: str = ""
    tracks: int = 0
    tokens: int = 0


class Finished(Value, frozen=True):
    number: int
    title: str
    track: str
    result: str


class Watch(Value, frozen=True):
    terms: WatchTerms
    every: float = DEFAULT_INTERVAL
    idle: bool = False
    skipped: tuple[Scope, ...] = ()
    scans_since: Instant = 0
    scanned: bool = False
    stale: bool = False
    """A scan is wanted. Nothing begins before it, since it may show more urgent work."""
    scan_error: str = ""
    rescan_at: Instant | None = None
    rest: RestStarted | None = None
    issues: Mapping[int, Issue] = {}
    pick_ups: Mapping[int, int] = {}
    """An issue that is labelled anew gets a track with a new name."""
    day: Day = Day()
    recent: tuple[Finished, ...] = ()
    outbox: Outbox = Outbox()

    # These only rise, so that no key or id is ever used twice.
    steps: int = 0
    scans: int = 0
    rests: int = 0
    items: int = 0

    @property
    def name(self) -> str:
        return self.terms.name

    @property
    def inbox(self) -> tuple[Item, ...]:
        return tuple(issue.item for issue in self.issues.values() if issue.item)

    @property
    def inbox_ids(self) -> frozenset[str]:
        return frozenset(item.id for item in self.inbox)

    @property
    def mode(self) -> Literal["active", "watching", "idle"]:
        """Only a scan that succeeded can show that the board is clear."""
        if self.idle:
            return "idle"
        busy = self.rest or any(one.is_busy or one.awaits_ci for one in self.issues.values())
        return "watching" if self.board_is_current and not busy else "active"

    @property
    def board_is_current(self) -> bool:
        return self.scanned and not (self.stale or self.scan_error)

    @property
    def scan_interval(self) -> float:
        """The seconds between scans. Only a scan can show that CI has finished."""
        awaits_ci = any(issue.awaits_ci for issue in self.issues.values())
        return min(self.every, self.terms.poll_interval) if awaits_ci else self.every

    def out_of_tokens(self, date: str) -> bool:
        cap = self.terms.daily_tokens
        return cap is not None and self.spent_on(date).tokens >= cap

    def today(self, now: Instant) -> str:
        """A clock that is set back over midnight must not let a day's caps be spent again."""
        is_ahead = self.day.date == day_of(self.terms, now + timedelta(days=1).total_seconds())
        return self.day.date if is_ahead else day_of(self.terms, now)

    def spent_on(self, date: str) -> Day:
        return self.day if self.day.date == date else Day(date)

    def settings_of(self, work: IssueWork) -> Settings:
        roles = (role.settings for role in self.terms.roles if role.name == work.role)
        return next(roles, self.terms.settings)


UNSTARTED = Watch(
    WatchTerms(github="", repository="", remote="", base_branch="", settings=Settings())
)


# Limits on an issue


def may_repair(watch: Watch, pr: PullRequest) -> bool:
    red = pr.latest.ci == "red" and pr.latest.head not in pr.repaired_heads
    attempts_left = pr.repair_attempts < watch.terms.repair_attempts
    return red and attempts_left and not pr.latest.conflicted and "ci" not in watch.skipped


def may_merge_base(watch: Watch, phase: PullOpen) -> bool:
    """If a round left the conflicted commit where it was, another would do the same."""
    pr = phase.pr
    within_limits = pr.rounds < watch.terms.max_rounds and pr.latest.head != pr.merged_head
    allowed = phase.work.extra_try_allowed or (within_limits and "ci" not in watch.skipped)
    return pr.latest.conflicted and allowed


def may_answer(watch: Watch, pr: PullRequest) -> bool:
    rounds_left = pr.rounds < watch.terms.max_rounds
    return bool(pr.new_remarks) and rounds_left and "reviews" not in watch.skipped


def may_retry(watch: Watch, phase: TrackFailed) -> bool:
    """Not once it has a pull request: a restart would forget the feedback that it was given."""
    work, conclusion = phase.work, phase.work.progress.conclusion
    failed = conclusion is not None and conclusion.outcome not in FINAL
    within_limits = work.tries < watch.terms.max_tries and phase.pr is None
    return work.extra_try_allowed or (failed and within_limits)


# Days and quiet hours, in the watch's time zone


def day_of(terms: WatchTerms, now: Instant) -> str:
    return local_time(terms, now).date().isoformat()


def quiet_until(terms: WatchTerms, now: Instant) -> Instant | None:
    """When the quiet hours end, if they are on."""
    if terms.quiet_hours is None:
        return None
    (start, end), clock = terms.quiet_hours, local_time(terms, now)
    since_start = (clock.hour * 60 + clock.minute - start) % MINUTES_A_DAY
    return next_clock_time(terms, end, now) if since_start < (end - start) % MINUTES_A_DAY else None


def next_clock_time(terms: WatchTerms, minute: int, now: Instant) -> Instant:
    """When the clocks next show this many minutes after midnight."""
    today = local_time(terms, now).replace(
        hour=minute // 60, minute=minute % 60, second=0, microsecond=0
    )
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def local_time(terms: WatchTerms, now: Instant) -> datetime:
    return datetime.fromtimestamp(now, ZoneInfo(terms.zone))
