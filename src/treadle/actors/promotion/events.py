"""What has happened in a track's promotions. Names and fields are a storage format."""

from treadle.actors.base import Tagged
from treadle.actors.checks import CheckResult
from treadle.actors.track.settings import Settings


class PromotionRequested(Tagged, frozen=True):
    by: str
    work: str
    """The commit to merge."""
    into: str
    settings: Settings
    rivals: tuple[str, ...]
    turns: int
    """How many the track had taken. A later turn's work is no part of this promotion."""
    run: int = 0
    """In which the turns were taken, since a restart counts them anew. 0 if it is not known."""
    warnings: tuple[str, ...] = ()
    force: bool = False


class MergeMade(Tagged, frozen=True):
    """`commit` holds both the work and `onto`, where the branch stood. No branch has it yet."""

    onto: str
    commit: str
    tree: str


class MergeChecked(Tagged, frozen=True):
    result: CheckResult


class MergeSwept(Tagged, frozen=True):
    """The checks have passed, and left the merge as it was."""


class RoundRepeated(Tagged, frozen=True):
    reason: str
    work: str
    """The commit to check next. It has any changes that the checks made to the merge."""


class BranchMoved(Tagged, frozen=True):
    """Someone else moved it, so what was checked is not what would be merged."""


class Promoted(Tagged, frozen=True):
    into: str
    commit: str


class PromotionRefused(Tagged, frozen=True):
    reason: str


class PromotionClosed(Tagged, frozen=True):
    error: str = ""
    """Why its checkout could not be removed, or its rivals stopped."""


Event = (
    PromotionRequested
    | MergeMade
    | MergeChecked
    | MergeSwept
    | RoundRepeated
    | BranchMoved
    | Promoted
    | PromotionRefused
    | PromotionClosed
)
