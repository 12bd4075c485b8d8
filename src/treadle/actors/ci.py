"""What GitHub says of a branch, and the terms on which a person lets Treadle repair it."""

from typing import Literal

from treadle.engine.actor import Idle, Instant, Value


class RepairPolicy(Value, frozen=True):
    github: str
    """OWNER/REPO."""
    remote: str
    branch: str
    attempts: int
    until: Instant
    push: bool
    poll_interval: float
    rerun_flaky: bool = False
    hands_off: bool = False
    """It is the default branch and its flag was not given, so not even an approval pushes."""


class CiCheck(Value, frozen=True):
    """A job, another app's check run or a legacy status, on one commit."""

    name: str
    """The same for this check on every commit, and unlike any other's."""
    state: Literal["passed", "failed", "pending", "skipped", "unrepairable"]
    """Unrepairable: it never ran, was cancelled or needs approval, so no edit would help."""
    detail: str = ""
    url: str = ""
    check_run: int | None = None
    run: int | None = None
    run_attempt: int = 1


class CiStatus(Value, frozen=True):
    """The branch's tip and its checks, at one moment."""

    tip: str | None = None
    """None once the branch is deleted."""
    checks: tuple[CiCheck, ...] = ()
    running: bool = False
    """A workflow run is still running, so more checks may come."""
    trouble: str = ""
    """Why GitHub cannot be asked, if waiting will not help. Nothing else is known then."""

    @property
    def failures(self) -> tuple[CiCheck, ...]:
        return tuple(check for check in self.checks if check.state in ("failed", "unrepairable"))

    @property
    def red(self) -> bool:
        return bool(self.failures) and not self.running

    @property
    def fixable(self) -> bool:
        return any(check.state == "failed" for check in self.checks)

    def clears(self, failures: tuple[CiCheck, ...]) -> bool:
        """No checks yet is not green, and a check that is skipped now has not been fixed."""
        passed = {check.name for check in self.checks if check.state == "passed"}
        # A workflow that failed with no job stands under its own name, which its jobs' begin with.
        passed |= {name.partition(" / ")[0] for name in passed}
        settled = not self.running and all(c.state in ("passed", "skipped") for c in self.checks)
        return settled and passed.issuperset(failure.name for failure in failures)


class Observe(Idle, frozen=True):
    """Report a `CiObserved` at first and whenever the branch looks different, until cancelled."""

    policy: RepairPolicy


class CiObserved(Value, frozen=True):
    key: str
    ci_status: CiStatus
