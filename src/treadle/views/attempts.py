"""The trail of CI repair: what set off each attempt, what the agent was told, and what came of it.

Every text here is plain, and much of it is CI's. Whoever shows it must escape it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import astuple, replace

from treadle.actors import repair, session
from treadle.actors.checks import CheckResult
from treadle.actors.ci import CiCheck
from treadle.actors.repair_protocol import Result
from treadle.actors.track import events as e
from treadle.actors.track.values import Purpose
from treadle.engine.actor import Value
from treadle.text.excerpts import headline
from treadle.views.moments import moment
from treadle.views.narration import Line, Tone, check_lines, result_tone
from treadle.views.past import History, Stamp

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
    """Too long to show unasked."""


class ShownCiCheck(CiCheck, frozen=True, omit_defaults=False):
    """A check on GitHub. The log leaves defaults out, and a view gives every key."""


class ShownResult(CheckResult, frozen=True, omit_defaults=False):
    """How a local check ended, with every key."""


class Attempt(Value, frozen=True, omit_defaults=False):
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
        """In the order that they came about, leaving out what has not."""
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


@dataclass
class RepairTrail:
    attempts: list[Attempt] = field(default_factory=list)
    working: bool = False
    """The track's loop is running for the last attempt."""
    own_work: bool = False
    """The track's latest turn was for its own task, and not for a repair."""

    def follow(self, stamp: Stamp, event: object) -> None:
        match event:
            case e.AttemptOpened(number, sha, failures):
                when = stamp.position, moment(stamp.time)
                self.attempts.append(Attempt(number, *when, sha, shown(failures)))
            case e.ErrandStarted():
                self.working, self.own_work = True, False
            case e.TrackEnded():
                self.working = False
            case e.TurnStarted() if not self.working:
                self.own_work = True
            case _ if self.attempts:
                last = self.attempts[-1]
                if changes := of_repair(event) or (self.working and of_work(last, event)):
                    self.attempts[-1] = replace(last, **changes)


def attempts_of(history: History) -> tuple[Attempt, ...]:
    trail = RepairTrail()
    for stamp, event in history:
        trail.follow(stamp, event)
    return tuple(trail.attempts)


def of_work(attempt: Attempt, event: object) -> dict[str, Any]:
    match event:
        case e.TurnStarted(number=number):
            return {"turns": number}
        case session.PromptIssued(request) if attempt.prompt is None:
            return {"prompt": request.prompt}
        case e.RoundStarted(purpose=purpose) if purpose is not Purpose.GUARD:
            return {"local_checks": ()}
        case e.CheckFinished(result) if attempt.turns:
            others = (check for check in attempt.local_checks if check.name != result.name)
            return {"local_checks": (*others, ShownResult(*astuple(result)))}
    return {}


def of_repair(event: object) -> dict[str, Any]:
    match event:
        case repair.FailureConfirmed(failures):
            return {"failures": shown(failures)}
        case repair.FixReady(commit):
            return {"commit": commit}
        case repair.PushApproved(by):
            return {"approved_by": by}
        case repair.FixPushed():
            return {"pushed": True}
        case repair.FixSetAside(ref):
            return {"kept_at": ref}
        case repair.RepairDecided(checks=checks):
            return {"checks": shown(checks)}
        case e.AttemptClosed(result, summary):
            return {"result": result, "summary": summary}
    return {}


def shown(checks: tuple[CiCheck, ...]) -> tuple[ShownCiCheck, ...]:
    return tuple(ShownCiCheck(*astuple(check)) for check in checks)


def plain(text: str) -> list[Line]:
    return [Line("plain", text)] if text else []


def ci_lines(checks: tuple[CiCheck, ...]) -> Iterator[Line]:
    for check in checks:
        tone, mark = MARKS[check.state]
        why = "" if check.state == "passed" else f" ({headline(check.detail or check.state)})"
        yield Line(tone, f"{mark} {headline(check.name)}{why}")
