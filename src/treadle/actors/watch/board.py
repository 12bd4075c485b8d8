from treadle.actors.watch.events import BLOCKING_LABELS, Pull, Remark
from treadle.actors.watch.events import IssueListing as Listing
from treadle.actors.watch.events import IssueText as Text
from treadle.actors.watch.messages import Board

__all__ = ["BLOCKING_LABELS", "Board", "Listing", "Pull", "Remark", "Text"]
