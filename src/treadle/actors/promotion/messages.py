"""What a promotion hears. A step that cannot be taken, such as a merge in conflict, is a fault."""

from treadle.actors.base import Faulted, Value
from treadle.actors.promotion.events import MergeMade, PromotionRequested
from treadle.actors.track.messages import Checked, Result


class Promote(Value, frozen=True):
    request: PromotionRequested


class Merged(Result, frozen=True):
    merge: MergeMade


class Swept(Result, frozen=True):
    commit: str
    """The merge or, if the checks changed its files, a commit on top of it that has them so."""
    changed: tuple[str, ...] = ()


class Landed(Result, frozen=True):
    pass


class Overtaken(Result, frozen=True):
    pass


class Closed(Result, frozen=True):
    pass


Message = Promote | Merged | Checked | Swept | Landed | Overtaken | Closed | Faulted
