"""Where a track's CI repair stands."""

from datetime import datetime

from treadle.actors import repair_protocol
from treadle.actors.track.attempts import Repairs
from treadle.engine.actor import Value
from treadle.views.moments import moment


class RepairStatus(Value, frozen=True):
    """`treadle repair status --json` prints this."""

    active: bool
    doing: str
    github: str
    branch: str
    attempts: int
    max_attempts: int
    ends_at: datetime
    push: bool
    rerun_flaky: bool
    history: tuple[str, ...]
    """A line for each attempt that is over."""


def repair_status(repairs: Repairs) -> RepairStatus | None:
    policy, attempt = repairs.policy, repairs.attempt
    if policy is None:
        return None
    return RepairStatus(
        repairs.active,
        doing(repairs),
        policy.github,
        policy.branch,
        repairs.used + bool(attempt and attempt.dispatched),
        policy.attempts,
        moment(policy.until),
        policy.push,
        policy.rerun_flaky,
        repairs.history,
    )


def doing(repairs: Repairs) -> str:
    if attempt := repairs.attempt:
        if repairs.disabled:
            return "ending its repair"
        held = isinstance(attempt.want, repair_protocol.Person)
        return "needs you" if held else f"repairing {attempt.sha[:8]}"
    return repairs.disabled[1] if repairs.disabled else "watching CI"
