"""The state of a track's latest promotion. It is None before the first."""

from treadle.actors.base import Value
from treadle.actors.checks import CheckResult
from treadle.actors.promotion import events as e


class Promotion(Value, frozen=True):
    request: e.PromotionRequested
    serial: int
    """Counts merges across all of the track's promotions, so that no key is used twice."""
    merges: int = 1
    merge: e.MergeMade | None = None
    results: tuple[CheckResult, ...] = ()
    end: e.Promoted | e.PromotionRefused | None = None
    closed: bool = False
