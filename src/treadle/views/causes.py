"""Why a track stands where it does: the present first, then what led to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from treadle.actors import session
from treadle.actors.checks import CheckResult
from treadle.actors.track import events as e
from treadle.actors.track.state import Queued, Track, Waiting, Working
from treadle.actors.track.values import Halt, Outcome, Purpose
from treadle.actors.turns import Ending
from treadle.engine.actor import Value
from treadle.text.durations import format_duration
from treadle.text.excerpts import counted, headline, last_lines
from treadle.views.attempts import Attempt, RepairTrail
from treadle.views.moments import moment
from treadle.views.narration import PROMPTS, TAIL_LINES, WAITS
from treadle.views.past import History, Stamp
from treadle.views.repairs import RepairStatus
from treadle.views.status import State, Status

MOST_CHECKS = 3  # Failures past these make a list, not a cause. `replay` has them all.

ENDINGS = {
    Ending.REPLIED: "ended with no claim",
    Ending.FAILED: "failed",
    Ending.FATAL: "failed in a way that trying again cannot fix",
    Ending.LIMITED: "met the agent's usage limit",
    Ending.KILLED: "was killed by something other than Treadle",
    Ending.INTERRUPTED: "was interrupted",
}
REQUESTS = {Halt.PAUSE: "pause", Halt.STOP: "stop", Halt.STOP_NOW: "stop at once"}
LIMITS = (
    Outcome.MAX_ITERATIONS,
    Outcome.MAX_TURNS,
    Outcome.MAX_TOKENS,
    Outcome.MAX_COST,
    Outcome.MAX_TIME,
)


class Cause(Value, frozen=True):
    text: str
    evidence: str
    position: int | None
    """Of the event that shows it. None for what is true of the track as a whole."""
    time: datetime | None


class Explanation(Value, frozen=True):
    name: str
    state: State
    outcome: Outcome | None
    causes: tuple[Cause, ...]
    next_command: str | None
    trail: tuple[Attempt, ...]
    """The attempts of CI repair, oldest first."""
    of_repair: bool
    """CI has the last word on the track, so `outcome` says only how the agent's work ended."""


def explain(track: Track, status: Status, history: History) -> Explanation:
    trail, repairs = Trail(), RepairTrail()
    for stamp, event in history:
        trail = Trail() if isinstance(event, e.RUN_BEGINNINGS) else trail.follow(stamp, event)
        repairs.follow(stamp, event)
    attempts = tuple(repairs.attempts)
    of_repair = bool(status.outcome and status.repair and not repairs.own_work)
    causes = (*present(track, status, of_repair=of_repair), *trail.causes())
    return Explanation(
        status.name, status.state, status.outcome, causes, status.next_command, attempts, of_repair
    )


def present(track: Track, status: Status, *, of_repair: bool) -> Iterator[Cause]:
    if status.stranded:
        host = f"its host (pid {status.host_pid}) is suspended"
        yield fact(f"{track.name} cannot go on: {host if status.host_pid else 'it has no host'}.")
    evidence = track.question.evidence if track.question else ""
    if not of_repair:
        yield fact(f"{track.name} {describe_state(track, status)}", evidence)
    if status.repair:
        yield fact(f"{track.name} {repair_standing(status, status.repair)}")
    for blocked in track.blocked:
        if blocked.answer is None:
            yield fact(f'The item "{headline(blocked.title)}" is blocked.', blocked.question)
    if status.outcome in LIMITS:
        spent = [counted(status.iteration, "iteration"), counted(status.turns, "turn")]
        spent += [counted(status.tokens, "token")] if status.tokens else []
        spent += [f"${status.cost:,.2f}"] if status.cost else []
        yield fact(f"It had used {', '.join(spent)} and {format_duration(status.seconds)}.")


def describe_state(track: Track, status: Status) -> str:
    if status.outcome is Outcome.COMPLETE:
        trust = "and verified" if status.verified else "but unverified"
        return f"is complete {trust}: {clause(status.reason)}."
    if status.outcome:
        return f"ended as {status.outcome}: {clause(status.reason)}."
    if track.question:
        return f"needs you ({track.question.id}): {track.question.summary}"
    if track.needs_person:
        return "needs you: every item that it could work on is blocked."
    match track.phase:
        case Waiting(reason, _, until):
            return f"is waiting {WAITS[reason]}, until {moment(until):%Y-%m-%d %H:%M:%S} UTC."
        case Queued():
            return "is queued: the daemon runs only so many tracks at once."
        case Working(prompt):
            return f"is in turn {track.turn_number} ({PROMPTS[prompt.kind]})."
    return f"is {status.phase}."


def repair_standing(status: Status, repair: RepairStatus) -> str:
    used = f"{repair.attempts} of {counted(repair.max_attempts, 'attempt')} used"
    if not repair.active:
        return f"no longer repairs {repair.branch} ({used}). {repair.doing}"
    if status.outcome and status.state == "needs_you" and status.inbox:
        return f"needs you ({status.inbox[0].id}): {status.inbox[0].summary}"
    return f"is {repair.doing} on {repair.branch} ({used})."


@dataclass
class Trail:
    """The latest cause of each sort, so that a history of any length leaves a short chain."""

    latest: dict[str, list[Cause]] = field(default_factory=dict)
    checks: dict[str, tuple[Stamp, CheckResult]] = field(default_factory=dict)
    turn: int = 0
    reply: str = ""
    failures: int = 0
    rejections: int = 0

    def causes(self) -> list[Cause]:
        every = (cause for sort in self.latest.values() for cause in sort)
        return sorted(every, key=lambda cause: -(cause.position or 0))

    def follow(self, stamp: Stamp, event: object) -> "Trail":
        self._follow_people(stamp, event)
        self._follow_turns(stamp, event)
        self._follow_checks(stamp, event)
        return self

    def _follow_people(self, stamp: Stamp, event: object) -> None:
        match event:
            case e.HaltRequested(halt):
                self.latest["halt"] = [shown(stamp, f"It was asked to {REQUESTS[halt]}.")]
            case e.TrackResumed():
                self.latest.pop("halt", None)
            case e.ItemSettled(item, action, by):
                self.latest["answer"] = [shown(stamp, f"{item} was settled by {by}: {action}.")]

    def _follow_turns(self, stamp: Stamp, event: object) -> None:
        match event:
            case e.TurnStarted(number=number):
                self.turn, self.reply = number, ""
            case session.TurnFinished(result):
                self.reply = result.text
            case e.TurnCounted(ending=ending, claim=claim, error=error):
                self.failures = self.failures + 1 if ending is Ending.FAILED else 0
                what = f"claimed {claim}" if claim else ENDINGS[ending]
                text = f"Turn {self.turn} {what}{in_a_row(self.failures)}."
                self.latest["turn"] = [shown(stamp, text, error or self.reply)]
                self.latest.pop("answer", None)

    def _follow_checks(self, stamp: Stamp, event: object) -> None:
        match event:
            case e.RoundStarted(purpose=purpose) if purpose is not Purpose.GUARD:
                self.checks = {}
            case e.CheckFinished(result):
                self.checks[result.name] = stamp, result
            case e.RoundVoided(reason):
                text = f"The checks did not count: {clause(reason)}."
                self.latest["void"] = [shown(stamp, text)]
            case e.BaselineRecorded():
                self.latest.pop("void", None)
                self.latest["verdict"] = list(self._results(" at the start"))
            case e.ClaimAccepted(claim):
                self.rejections = 0
                self._verdict(stamp, f"Treadle accepted the {claim} of turn {self.turn}.")
            case e.ClaimRejected(claim, _, breach):
                self.rejections += 1
                what = f"the {claim or 'approach'} of turn {self.turn}{in_a_row(self.rejections)}"
                self._verdict(stamp, f"Treadle rejected {what}: {clause(breach.reason)}.")
            case e.ClaimHeld(reason):
                self._verdict(stamp, f"Treadle held the claim for a person: {clause(reason)}.")

    def _verdict(self, stamp: Stamp, text: str) -> None:
        self.latest.pop("void", None)
        self.latest["verdict"] = [shown(stamp, text), *self._results()]

    def _results(self, when: str = "") -> Iterator[Cause]:
        results = list(self.checks.values())
        failed = [(stamp, result) for stamp, result in results if not result.passed]
        for stamp, result in failed[:MOST_CHECKS]:
            text = f"The check `{headline(result.name)}` failed{when} ({result.summary})."
            yield shown(stamp, text, result.output)
        if results and not failed:
            names = "\n".join(headline(name) for name in self.checks)
            yield shown(results[-1][0], f"{counted(len(results), 'check')} passed{when}.", names)


def fact(text: str, evidence: str = "") -> Cause:
    return Cause(text, "" if evidence in text else evidence, None, None)


def shown(stamp: Stamp, text: str, evidence: str = "") -> Cause:
    tail = "\n".join(last_lines(evidence, TAIL_LINES))
    return Cause(text, tail, stamp.position, moment(stamp.time))


def in_a_row(times: int) -> str:
    return f", making {times} in a row" if times > 1 else ""


def clause(reason: str | None) -> str:
    return headline(reason or "no reason was given", 300).rstrip(".")
