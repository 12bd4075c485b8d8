"""The state of a track's latest promotion. It is None before the first."""

from treadle.actors.base import Value
from treadle.actors.promotion import events as e
from treadle.actors.rounds import Round


class Promotion(Value, frozen=True):
    request: e.PromotionRequested
    serial: int
    """Counts merges across all of the track's promotions, so that no key is used twice."""
    work: str
    round: Round
    merges: int = 1
    rounds: int = 1
    """Since the branch last moved."""
    checks_run: int = 0
    merge: e.MergeMade | None = None
    end: e.Promoted | e.PromotionRefused | None = None
    closed: bool = False
