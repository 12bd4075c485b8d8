"""One round of checks on one tree. A claim and a promotion are judged by the same rules.

In a fresh checkout the set-up runs first. Then come the regular checks, each with its retries, and
if they all pass the final ones. The round counts only if none was cut short, and it vouches for its
tree only if the checks left that as it was.
"""

from collections.abc import Iterable
from typing import Self

from msgspec.structs import replace

from treadle.actors.checks import Check, CheckResult, Command, Role
from treadle.actors.settings import Settings
from treadle.engine.actor import Instant, Tagged

MAX_ROUNDS = 3
"""For one claim or merge, when checks are cut short or the tree moves under them."""


class Round(Tagged, frozen=True):
    settings: Settings
    """Those that it began with."""
    needs_setup: bool = False
    setup: CheckResult | None = None
    results: tuple[CheckResult, ...] = ()
    interrupted: bool = False
    quota_reset: Instant | None = None
    """When the usage limit that interrupted it ends."""
    tree_after: str | None = None

    def checks_with_role(self, role: Role) -> list[Check]:
        return [check for check in self.settings.checks if check.role == role]

    def due_checks(self, *, final: bool) -> list[Check]:
        regular, passed = (
            self.checks_with_role("regular"),
            {one.name for one in self.results if one.passed},
        )
        finishing = final and all(check.name in passed for check in regular)
        return regular + self.checks_with_role("final") if finishing else regular

    @property
    def setting_up(self) -> bool:
        return self.needs_setup and not (self.setup and self.setup.passed)

    def next_of(self, due: Iterable[Check], retries: int) -> tuple[Check, int] | None:
        """The check that is to run now, and which attempt that is."""
        if self.interrupted:
            return None
        results = {result.name: result for result in self.results}
        if self.setting_up and (setup := self.settings.setup):
            due, results = [Check(setup, Command(setup))], {setup: self.setup} if self.setup else {}
        for check in due:
            result = results.get(check.name)
            if result is None:
                return check, 1
            if not result.passed and (
                result.retry or result.is_due_alone or result.tries <= retries
            ):
                return check, result.attempt + 1
        return None

    def runs_alone(self, check: Check) -> bool:
        """Whether an attempt at it in this round has collided with a neighbour."""
        results = (self.setup,) if self.setting_up else self.results
        return any(
            one and one.name == check.name and (one.collided or one.alone) for one in results
        )

    def with_result(self, result: CheckResult) -> Self:
        if self.setting_up:
            return replace(self, setup=result)
        others = (other for other in self.results if other.name != result.name)
        return replace(self, results=(*others, result))

    @property
    def failures(self) -> list[CheckResult]:
        return [one for one in (self.setup, *self.results) if one and not one.passed]

    @property
    def interruption(self) -> str:
        """Why it says nothing of the work, if it does not."""
        if self.quota_reset:
            return "a judge met a usage limit"
        return "a check was cut short" if self.interrupted else ""

    def tree_changed(self, tree: str) -> bool:
        return self.tree_after not in (None, tree)
