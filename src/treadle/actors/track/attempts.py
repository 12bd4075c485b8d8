"""What a track remembers of CI repair: its policy, its count, and the attempt under way."""

from treadle.actors import repair_protocol
from treadle.actors.ci import CiCheck, RepairPolicy
from treadle.engine.actor import Value


class Attempt(Value, frozen=True):
    """What the track knows of the repair that is under way."""

    number: int
    sha: str
    failures: tuple[CiCheck, ...]
    step: int = -1
    want: repair_protocol.Want = repair_protocol.Nothing()
    answer: repair_protocol.Answer | None = None
    dispatched: bool = False
    reproduced: bool = False


class Repairs(Value, frozen=True):
    policy: RepairPolicy | None = None
    enabled: int = 0
    number: int = 0
    """Like `enabled`, it only rises. An attempt that sent nothing is numbered, but not `used`."""
    used: int = 0
    seen: tuple[str, ...] = ()
    """The red commits that have had their attempt."""
    hopeless: str | None = None
    """The latest commit that no edit could fix. Once its jobs have run, it may get an attempt."""
    attempt: Attempt | None = None
    history: tuple[str, ...] = ()
    latest: repair_protocol.Result | None = None
    disabled: tuple[repair_protocol.Result, str] | None = None

    @property
    def in_force(self) -> bool:
        return self.policy is not None and self.disabled is None

    @property
    def active(self) -> bool:
        """An attempt that was called off has yet to end its agent and keep its work."""
        return self.in_force or self.attempt is not None

    @property
    def holds_workspace(self) -> bool:
        return self.attempt is not None and isinstance(self.attempt.answer, repair_protocol.Lent)
