"""A watch's state: its terms, and how far each issue on its board has got."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Literal

from treadle.actors.inbox import Item, ItemKind
from treadle.actors.outbox import Outbox
from treadle.actors.settings import Settings
from treadle.actors.track.values import Conclusion
from treadle.actors.watch.board import Listing, Pull, Remark, Text
from treadle.actors.watch.events import CiAwaited, RestStarted, Scope
from treadle.actors.watch.progress import Progress
from treadle.actors.watch.terms import Terms
from treadle.engine.actor import Instant, Value

DEFAULT_INTERVAL = 600  # A storage format: it is the interval of a watch with no `IntervalSet`.
SHORTEST_INTERVAL = 1
RECENT_RESULTS = 10

# A commit with no check after this long is taken to have no CI. Checks appear within seconds.
CI_GRACE_SECONDS = 120


class Stage(StrEnum):
    NEW = auto()
    READING = auto()
    REFUSED = auto()  # Whoever labelled it has no write access.
    HELD = auto()  # Its author has none.
    READY = auto()
    LAUNCHING = auto()
    WORKING = auto()
    PUT_OFF = auto()  # Until the daily cap on tokens allows more.
    FAILED = auto()
    UNPUSHED = auto()
    PUBLISHING = auto()
    OPEN = auto()  # It has a pull request.
    FETCHING = auto()
    REPAIRING = auto()
    ENDING_REPAIR = auto()
    STOPPING = auto()
    CLEANING = auto()
    DONE = auto()


AT_WORK = frozenset(
    {
        Stage.READING,
        Stage.LAUNCHING,
        Stage.WORKING,
        Stage.PUBLISHING,
        Stage.FETCHING,
        Stage.REPAIRING,
    }
)
LEAVING = frozenset({Stage.STOPPING, Stage.CLEANING, Stage.DONE})


class Issue(Value, frozen=True):
    listing: Listing
    listed: bool = True
    returned: bool = False
    """It came back on the board while it was leaving, so it begins anew once it is done."""
    stage: Stage = Stage.NEW
    step: int = 0
    """New with each stage, so that no effect is ever taken for an earlier one."""
    text: Text | None = None
    sandboxed: bool = False
    role: str | None = None
    track: str = ""
    branch: str = ""
    progress: Progress = Progress()
    followed: bool = False
    """The track has been heard from in this stage, so `progress` shows what it was last told."""
    tries: int = 1
    failure: Conclusion | None = None
    """How its latest try that failed had ended."""
    try_allowed: bool = False
    order: Literal["restart", "feedback", "stop", "resume"] | None = None
    pull: Pull | None = None
    ci_wait: CiAwaited | None = None
    without_ci: str = ""
    """The commit for which no check came."""
    heard: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    feedback: tuple[Remark, ...] = ()
    """The remarks of the latest round. Those in `remarks` wait for the next."""
    rounds: int = 0
    attempts: int = 0
    tried: tuple[str, ...] = ()
    repair_until: Instant = 0
    called_off: bool = False
    item: Item | None = None
    dismissed: str = ""
    """The subject of the item that a person last dismissed, which is not raised again."""
    result: str = ""

    @property
    def number(self) -> int:
        return self.listing.number

    @property
    def faulted(self) -> bool:
        return self.item is not None and self.item.kind is ItemKind.FAULT

    @property
    def awaits_ci(self) -> bool:
        pull = self.pull
        if self.stage is not Stage.OPEN or pull is None:
            return False
        return pull.ci == "pending" or (pull.ci == "none" and pull.head != self.without_ci)

    @property
    def at_work(self) -> bool:
        return self.stage in AT_WORK and not (self.faulted or self.progress.waiting)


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
    terms: Terms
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
    def open_items(self) -> frozenset[str]:
        return frozenset(item.id for item in self.inbox)

    @property
    def mode(self) -> Literal["active", "watching", "idle"]:
        """Only a scan that succeeded can show that the board is clear."""
        if self.idle:
            return "idle"
        busy = self.rest or any(one.at_work or one.awaits_ci for one in self.issues.values())
        return "watching" if self.informed and not busy else "active"

    @property
    def informed(self) -> bool:
        return self.scanned and not (self.stale or self.scan_error)

    @property
    def pace(self) -> float:
        """The seconds between scans. Only a scan can show that CI has finished."""
        awaits_ci = any(issue.awaits_ci for issue in self.issues.values())
        return min(self.every, self.terms.poll_interval) if awaits_ci else self.every

    def out_of_tokens(self, date: str) -> bool:
        cap = self.terms.daily_tokens
        return cap is not None and self.spent_on(date).tokens >= cap

    def spent_on(self, date: str) -> Day:
        return self.day if self.day.date == date else Day(date)

    def settings_of(self, issue: Issue) -> Settings:
        roles = (role.settings for role in self.terms.roles if role.name == issue.role)
        return next(roles, self.terms.settings)


UNSTARTED = Watch(Terms(github="", repository="", remote="", base_branch="", settings=Settings()))
