"""The attempts of CI repair: what triggered each, what the agent was told, and its result.

Every text here is plain, and much of it is CI's. Whoever shows it must escape it.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import asdict, astuple

from treadle.actors.checks import CheckResult
from treadle.actors.ci import CiCheck
from treadle.actors.repair_protocol import Result
from treadle.engine.actor import Value
from treadle.text.shorten import headline
from treadle.views.history import Events, TrackHistory, history_of
from treadle.views.narration import Line, Tone, check_lines, result_tone
from treadle.views.own_history import AttemptRecord
from treadle.views.status import moment

MARKS: dict[str, tuple[Tone, str]] = {
    "passed": ("good", "✓"),
    "failed": ("bad", "✗"),
    "unrepairable": ("warning", "!"),
    "pending": ("quiet", "…"),
    "skipped": ("quiet", "-"),
}


class Fact(NamedTuple):
    label: str
    lines: list[Line]
    text: str = ""
    """Long text, which is shown in full only on request."""


class ShownCiCheck(CiCheck, frozen=True, omit_defaults=False):
    """A check on GitHub. The log leaves defaults out, and a view gives every key."""


class ShownResult(CheckResult, frozen=True, omit_defaults=False):
    """How a local check ended, with every key."""


class AttemptView(Value, frozen=True, omit_defaults=False):
    number: int
    position: int
    time: datetime
    sha: str
    """The red commit."""
    failures: tuple[ShownCiCheck, ...]
    prompt: str | None = None
    """The first that the agent was sent. Any corrections are in the timeline."""
    turns: int = 0
    local_checks: tuple[ShownResult, ...] = ()
    """Of the agent's last claim."""
    commit: str | None = None
    approved_by: str | None = None
    pushed: bool = False
    kept_at: str | None = None
    checks: tuple[ShownCiCheck, ...] = ()
    """What CI says of `commit`."""
    result: Result | None = None
    summary: str = ""

    @property
    def heading(self) -> Line:
        if self.result is None:
            return Line("heading", f"Repair {self.number}: under way")
        return Line(result_tone(self.result), f"Repair {self.number}: {self.result.words}")

    @property
    def facts(self) -> list[Fact]:
        """In the order that they happened, leaving out what has not happened yet."""
        trigger = plain(f"{self.sha} was red at {self.time:%Y-%m-%d %H:%M:%S} UTC")
        local = [next(check_lines(result)) for result in self.local_checks]
        facts = (
            Fact("Trigger", [*trigger, *ci_lines(self.failures)]),
            Fact("Prompt", plain(self._sent), self.prompt or ""),
            Fact("Checks", [Line(line.tone, line.text.strip()) for line in local]),
            Fact("Fix", plain(self._fix)),
            Fact("CI", list(ci_lines(self.checks))),
            Fact("Result", plain(self.summary)),
        )
        return [fact for fact in facts if fact.lines]

    @property
    def _sent(self) -> str:
        if self.prompt is None:
            return "None was sent" if self.result else "None has been sent yet"
        more = f", and {self.turns} turns in all" if self.turns > 1 else ""
        return f"{len(self.prompt):,} characters{more}"

    @property
    def _fix(self) -> str:
        parts = (
            self.commit and f"{self.commit}, {'pushed' if self.pushed else 'not pushed'}",
            self.approved_by and f"approved by {self.approved_by}",
            self.kept_at and f"kept at {self.kept_at}",
        )
        return ", ".join(filter(None, parts))


def attempts_of(events: Events) -> tuple[AttemptView, ...]:
    return attempts_in(history_of(events, AttemptRecord))


def attempts_in(history: TrackHistory) -> tuple[AttemptView, ...]:
    return tuple(map(attempt_of, history.all(AttemptRecord)))


def attempt_of(record: AttemptRecord) -> AttemptView:
    fields: dict[str, Any] = asdict(record) | {
        "time": moment(record.time),
        "failures": shown(record.failures),
        "local_checks": tuple(ShownResult(*astuple(one)) for one in record.local_checks),
        "checks": shown(record.checks),
    }
    return AttemptView(**fields)


def shown(checks: tuple[CiCheck, ...]) -> tuple[ShownCiCheck, ...]:
    return tuple(ShownCiCheck(*astuple(check)) for check in checks)


def plain(text: str) -> list[Line]:
    return [Line("plain", text)] if text else []


def ci_lines(checks: tuple[CiCheck, ...]) -> Iterator[Line]:
    for check in checks:
        tone, mark = MARKS[check.state]
        why = "" if check.state == "passed" else f" ({headline(check.detail or check.state)})"
        yield Line(tone, f"{mark} {headline(check.name)}{why}")
