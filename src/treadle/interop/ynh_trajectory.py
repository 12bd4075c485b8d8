"""A track's events as the trajectory of ynh 0.4, which is wire format A.

The words are ynh's: a sensor is a check, feedback is a correction, and the plan is an approach.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import blake2b

import msgspec

from treadle.actors.checks import Check, CheckResult, Command, Hook, JudgePrompt, Reports
from treadle.actors.inbox import Action, Item, ItemKind
from treadle.actors.session import TurnFinished
from treadle.actors.track import events as e
from treadle.actors.track import inbox, prompts
from treadle.actors.track.evolve import evolve
from treadle.actors.track.rounds import next_check
from treadle.actors.track.state import UNSTARTED, Checking, Track
from treadle.actors.track.values import Conclusion, Outcome, Purpose
from treadle.actors.turns import Ending
from treadle.engine.actor import Instant
from treadle.views.status import EXIT_CODES

SET_UP_ERROR = 1
NOBODY = "the absence of a person"
"""Who rejects an item in a run that does not pause for it. No user can have this name."""

SENSOR_KINDS = {Command: "command", Hook: "command", Reports: "files", JudgePrompt: "focus"}
ROLES = {"final": "convergence-verifier", "recovery": "stuck-recovery"}
BUDGETS = {
    Outcome.MAX_ITERATIONS: "turns",
    Outcome.MAX_TURNS: "turns",
    Outcome.MAX_TOKENS: "tokens",
    Outcome.MAX_COST: "tokens",
    Outcome.MAX_TIME: "wall_clock",
}

# ynh has no exit code for "needs a person", so the cause of the question gives one.
# Any other kind counts as a fault of the set-up.
UNANSWERED_EXIT_CODES = {
    ItemKind.BLOCKED: EXIT_CODES[Outcome.STUCK],
    ItemKind.FAILED_ITEM: EXIT_CODES[Outcome.STUCK],
    ItemKind.REPEATED_FAILURE: EXIT_CODES[Outcome.STUCK],
    ItemKind.DENIED: EXIT_CODES[Outcome.STUCK],
    ItemKind.DELIVERY: EXIT_CODES[Outcome.AGENT_ERROR],
    ItemKind.USAGE_LIMIT: EXIT_CODES[Outcome.AGENT_ERROR],
    ItemKind.GUARD: EXIT_CODES[Outcome.TAMPERED],
    ItemKind.FAILED_REVIEW: EXIT_CODES[Outcome.STUCK],
    ItemKind.LONG_WAIT: EXIT_CODES[Outcome.AGENT_ERROR],
}

SENT_BACK = {
    ItemKind.GUARD: prompts.REMEDIES["guard"],
    ItemKind.FAILED_REVIEW: prompts.REMEDIES["review"],
}
"""What the agent is told when a front end approves the gate of a held claim."""

Entry = tuple[str, object]
"""A type, and its data or None."""


class TrajectoryTranslator:
    """Takes every event of a track and its sessions, in order."""

    def __init__(self, harness: str | None, gates: frozenset[ItemKind]) -> None:
        self._harness = harness
        self._planned = False
        self._turn = 0
        self._unanswered: Item | None = None
        self.gates = gates
        """The kinds of question that are put to the front end."""
        self.track = UNSTARTED
        self.conclusion: Conclusion | None = None
        self.exit_code: int | None = None

    @property
    def open_gate(self) -> Item | None:
        question = self.track.inbox.question
        return question if question and question.kind in self.gates else None

    def translate(self, time: Instant, event: object) -> bytes:
        if isinstance(event, e.ItemSettled) and event.by == NOBODY:
            self._unanswered = next(item for item in self.track.inbox if item.id == event.id)
        if isinstance(event, e.Event):
            self.track = evolve(self.track, event)
        return b"".join(self._line(time, *entry) for entry in self._entries(event))

    def gate(self, time: Instant, item: Item) -> bytes:
        return self._line(time, *approval_request(item))

    def _line(self, time: Instant, kind: str, data: object) -> bytes:
        stamp = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        line = {"timestamp": stamp, "type": kind, "turn": self._turn or None, "data": data}
        return msgspec.json.encode({k: v for k, v in line.items() if v is not None}) + b"\n"

    def _entries(self, event: object) -> Iterator[Entry]:
        track = self.track
        match event:
            case e.TrackStarted(assignment, settings):
                session = {
                    "session_id": blake2b(assignment.id.encode(), digest_size=8).hexdigest(),
                    "harness": self._harness or "(none)",
                    "backend": settings.agent,
                    "task": assignment.task,
                }
                yield "session_start", session
            case e.TurnStarted(prompt=prompt) if track.run.drafting:
                if not self._planned or prompt.kind == "person":
                    yield "plan", None
                self._planned = True
            case e.TurnStarted(prompt=prompt):
                if self._turn:
                    yield "feedback_sent", prompt.text
                self._turn = track.run.task_turn
                yield "turn_start", None
            case TurnFinished(result) if result.ending is Ending.REPLIED:
                yield "assistant_message", result.text
            case e.TreeRecorded() | e.CheckFinished() if checking := reported_round(track):
                if isinstance(event, e.CheckFinished):
                    [check] = (one for one in checking.checks if one.name == event.result.name)
                    yield "sensor_result", sensor_result(check, event.result)
                if upcoming := next_check(track, checking):
                    yield "sensor_run", upcoming[0].name
            case e.PersonAsked(item) if item.kind in self.gates:
                yield approval_request(item)
            case e.TrackEnded(conclusion):
                yield from self._ending(conclusion)
            case e.TrackResumed() | e.TrackRestarted():
                self.conclusion = self.exit_code = self._unanswered = None

    def _ending(self, conclusion: Conclusion) -> Iterator[Entry]:
        outcome, reason = conclusion.outcome, conclusion.reason
        code = EXIT_CODES[outcome]
        if item := self._unanswered:
            reason = f"it needs a person. {item.summary}"
            code = UNANSWERED_EXIT_CODES.get(item.kind, SET_UP_ERROR)
        self.conclusion, self.exit_code = Conclusion(outcome, reason, conclusion.verified), code
        if outcome is Outcome.COMPLETE:
            yield "converged", None
        elif outcome in BUDGETS:
            yield "budget_exceeded", {"budget": BUDGETS[outcome], "reason": reason}
        elif code == EXIT_CODES[Outcome.STUCK]:
            yield "stuck_detected", {"reason": reason, "turn_count": self._turn}
        totalled = outcome is Outcome.COMPLETE or outcome in BUDGETS
        details = non_empty(
            reason=not conclusion.verified and reason,
            total_turns=totalled and self._turn,
            total_tokens=totalled and self.track.spent_against_limits.tokens,
        )
        yield "session_end", {"exit_code": code, **details}


def reported_round(track: Track) -> Checking | None:
    """The baseline, and a claim's later rounds, would read as sensors' verdicts on a turn."""
    phase, shown = track.phase, (Purpose.CLAIM, Purpose.RECOVERY)
    return phase if isinstance(phase, Checking) and phase.purpose in shown else None


def sensor_result(check: Check, result: CheckResult) -> dict[str, object]:
    """Some readers judge by `exit_code` alone, so every failure has one."""
    exited = re.fullmatch(r"exit ([1-9][0-9]*)", result.summary)
    code = 0 if result.passed else int(exited[1]) if exited else 1
    summary = "passed" if result.passed else result.output or result.summary
    return {
        "name": check.name,
        "kind": SENSOR_KINDS[type(check.source)],
        **non_empty(role=ROLES.get(check.role), exit_code=code),
        "duration_ms": round(result.seconds * 1000),
        "passed": result.passed,
        **non_empty(summary=summary),
    }


def approval_request(item: Item) -> Entry:
    text = item.evidence
    if item.kind not in (ItemKind.APPROACH, ItemKind.CORRECTION):
        meaning = f"To approve is to {inbox.KINDS[item.kind].options[approval(item.kind)].words}."
        text = "\n\n".join(filter(None, (item.summary, item.evidence, meaning)))
    return "turn_approval_required", {"synthesized_feedback": text}


def approval(kind: ItemKind) -> Action:
    """A front end's approval means "continue". It must never waive the guard or a review."""
    if kind in SENT_BACK:
        return Action.ANSWER
    return Action.DISMISS if kind is ItemKind.BLOCKED else Action.APPROVE


def non_empty(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}
