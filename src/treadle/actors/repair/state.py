"""A repair's state."""

from enum import StrEnum, auto

from treadle.actors.base import Value
from treadle.actors.ci import CiCheck
from treadle.actors.errands import Trigger, Worked
from treadle.actors.repair import events as e


class Stage(StrEnum):
    RERUNNING = auto()
    BIDING = auto()  # Until a re-run has finished.
    GATHERING = auto()
    QUEUED = auto()
    CONFIRMING = auto()
    WORKING = auto()
    VETTING = auto()
    REVIEW = auto()
    PUSHING = auto()
    AWAITING = auto()
    CLOSING = auto()
    OVER = auto()


class Repair(Value, frozen=True):
    trigger: Trigger
    failures: tuple[CiCheck, ...]
    stage: Stage = Stage.GATHERING
    step: int = 0
    """Rises with each event, so that no want or effect is ever taken for an earlier one."""
    reran: bool = False
    evidence: str = ""
    obstacle: e.ObstacleMet | None = None
    work: Worked | None = None
    fix: e.FixReady | None = None
    pushed: bool = False
    decision: e.RepairDecided | None = None
    ref: str | None = None

    @property
    def charged(self) -> bool:
        return self.work is not None and self.work.prompted
