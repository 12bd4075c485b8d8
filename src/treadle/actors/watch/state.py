"""A watch's state: its terms, and how far each issue on its board has got."""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Literal

from treadle.actors.base import Instant, Value
from treadle.actors.track.settings import Settings
from treadle.actors.track.values import Item, ItemKind
from treadle.actors.watch.board import Listing, Pull, Remark, Text
from treadle.actors.watch.events import RestBegan, Scope
from treadle.actors.watch.progress import Progress
from treadle.actors.watch.terms import Terms

DEFAULT_INTERVAL = 600
SHORTEST_INTERVAL = 1
RECENT_RESULTS = 10


class Stage(StrEnum):
    NEW = auto()
    READING = auto()
    REFUSED = auto()  # Whoever labelled it has no write access.
    HELD = auto()  # Its author has none.
    READY = auto()
    LAUNCHING = auto()
    WORKING = auto()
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
    order: Literal["restart", "feedback"] | None = None
    pull: Pull | None = None
    heard: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    feedback: tuple[Remark, ...] = ()
    """The remarks of the latest round. Those in `remarks` wait for the next."""
    rounds: int = 0
    attempts: int = 0
    tried: tuple[str, ...] = ()
    repair_until: Instant = 0
    item: Item | None = None
    told: tuple[str, ...] = ()
    """The subjects of its pull request's items, so that one dismissed stays dismissed."""
    result: str = ""

    @property
    def number(self) -> int:
        return self.listing.number

    @property
    def faulted(self) -> bool:
        return self.item is not None and self.item.kind is ItemKind.FAULT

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
    scan_error: str = ""
    rest: RestBegan | None = None
    issues: Mapping[int, Issue] = {}
    pick_ups: Mapping[int, int] = {}
    """An issue that is labelled anew gets a track with a new name."""
    day: Day = Day()
    recent: tuple[Finished, ...] = ()

    # These only rise, so that no key or id is ever used twice.
    steps: int = 0
    scans: int = 0
    items: int = 0

    @property
    def name(self) -> str:
        return self.terms.github.lower()

    @property
    def inbox(self) -> tuple[Item, ...]:
        return tuple(issue.item for issue in self.issues.values() if issue.item)

    @property
    def mode(self) -> Literal["active", "watching", "idle"]:
        """Only a scan that succeeded can show that the board is clear."""
        if self.idle:
            return "idle"
        clear = self.scanned and not self.rest and not any(map(in_motion, self.issues.values()))
        return "watching" if clear else "active"

    def spent_on(self, date: str) -> Day:
        return self.day if self.day.date == date else Day(date)

    def settings_of(self, issue: Issue) -> Settings:
        roles = (role.settings for role in self.terms.roles if role.name == issue.role)
        return next(roles, self.terms.settings)


def in_motion(issue: Issue) -> bool:
    awaits_ci = issue.stage is Stage.OPEN and issue.pull is not None and issue.pull.ci == "pending"
    return issue.at_work or awaits_ci


UNSTARTED = Watch(Terms(github="", repository="", remote="", base_branch="", settings=Settings()))
