"""Reading the trajectories of other drivers: ynh's, with fields under `data`, and TermQ's, flat."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from treadle.actors.track.values import Outcome
from treadle.adapters.replay.lines import lines_of
from treadle.engine.actor import Instant, Value
from treadle.errors import TreadleError
from treadle.text.durations import format_duration
from treadle.text.redaction import Redactor
from treadle.text.shorten import clip, headline, listed
from treadle.views.timeline import StepContent, TimelineStep, timeline_of

MAX_TEXT = 20_000  # Characters of one event that are shown. Those drivers bound nothing.
MAX_PREAMBLE = 100  # Lines without an event, after which this is some other kind of file.
YEARS = range(1970, 9999)  # Go writes a missing time as the year 1, which no clock can show.

ENDINGS = {
    10: (Outcome.MAX_TURNS, "Ended at its limit of turns"),
    11: (Outcome.MAX_TOKENS, "Ended at its limit of tokens"),
    12: (Outcome.MAX_TIME, "Ended at its limit of time"),
    13: (Outcome.STUCK, "Stuck"),
    14: (Outcome.TAMPERED, "Tampered"),
    20: (Outcome.AGENT_ERROR, "The agent failed"),
    30: (Outcome.STOPPED, "Stopped"),
}

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class TrajectoryFields(Value, frozen=True):
    """Those of every known event. Both formats leave out some that are zero or empty."""

    turn: Count = 0
    content: str = ""
    task: str = ""
    harness: str = ""
    backend: str = ""
    name: str = ""
    passed: bool | None = None
    exit_code: int | None = None
    duration_ms: Annotated[float, msgspec.Meta(ge=0, le=2**53)] = 0
    summary: str = ""
    synthesized_feedback: str = ""
    feedback: str = ""
    plan: str = ""
    notes: str = ""
    budget: str = ""
    reason: str = ""
    total_tokens: Count = 0


class TrajectoryLine(NamedTuple):
    line: int
    text: str
    type: str | None
    """None if the line is not an event."""
    time: Instant | None = None
    fields: TrajectoryFields | None = None
    """None if they are not of the types that they should be."""


class TrajectoryStatus(Value, frozen=True):
    """As much of a status as a trajectory gives."""

    name: str
    state: Literal["ended", "unknown"]
    outcome: Outcome | None
    reason: str | None
    verified: bool
    """Never, since Treadle ran none of the checks."""
    turns: int
    tokens: int


class Trajectory(NamedTuple):
    path: Path

    def steps(self, at: int | None) -> Iterator[TimelineStep]:
        return takewhile(lambda step: at is None or step.position <= at, steps(self.path))

    def outline(self, at: int | None) -> TrajectoryStatus:
        timeline = timeline_of(self.path.name, self.steps(at))
        turns = timeline.steps[-1].turn if timeline.steps else 0
        if (end := timeline.ending) is None:
            return TrajectoryStatus(timeline.name, "unknown", None, None, False, turns, 0)
        [fields] = (entry.fields for entry in entries(self.path) if entry.line == end.position)
        failure, _ = ENDINGS.get((fields and fields.exit_code) or 0, (None, ""))
        outcome = Outcome.COMPLETE if end.tone == "good" else failure
        return TrajectoryStatus(
            timeline.name, "ended", outcome, end.title, False, turns, end.tokens
        )


def entries(path: Path) -> Iterator[TrajectoryLine]:
    for number, text in lines_of(path):
        event: Any = None
        with suppress(msgspec.DecodeError, RecursionError):
            event = msgspec.json.decode(text)
        match event:
            case {"type": str(kind)} | {"kind": str(kind)}:
                yield TrajectoryLine(number, text, kind, time_of(event), fields_of(event))
            case _:
                yield TrajectoryLine(number, text, None)


def time_of(event: dict[str, Any]) -> Instant | None:
    with suppress(TypeError, ValueError):
        moment = datetime.fromisoformat(event.get("timestamp") or event.get("time", ""))
        if moment.year in YEARS:
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


def fields_of(event: dict[str, Any]) -> TrajectoryFields | None:
    data = event.get("data") or {}
    flat = event | (data if isinstance(data, dict) else {"content": data})
    with suppress(msgspec.ValidationError):
        return msgspec.convert({k: v for k, v in flat.items() if v is not None}, TrajectoryFields)
    return None


def notes_on(path: Path) -> Iterator[str]:
    """What is wrong with a trajectory. Any other file is refused."""
    unread: list[int] = []
    known, ended, last = False, False, 0
    for seen, entry in enumerate(entries(path)):
        last = entry.line
        if entry.type is None:
            unread.append(last)
        elif content := content_of(entry, converged=False):
            known, ended = True, content.kind == "ending"
        if not known and seen == MAX_PREAMBLE:
            break
    if not known:
        raise TreadleError(
            f"{path} is neither an export nor a trajectory. Give a JSON Lines file that "
            "`treadle export`, `ynh agent run --emit-jsonl` or TermQ wrote."
        )
    if unread[-1:] == [last]:
        yield f"the last line, {unread.pop()}, is torn: it is not a whole event"
    if unread:
        yield f"these lines are not events: {listed([str(number) for number in unread])}"
    if not ended:
        yield "the trajectory stops without an ending, so its outcome is unknown"


def steps(path: Path) -> Iterator[TimelineStep]:
    """A step's position is its line. A session is one iteration, and each has a run to itself."""
    redact = Redactor()
    time = next((entry.time for entry in entries(path) if entry.time), 0)
    run, turn, converged = 0, 0, False
    for entry in entries(path):
        time = entry.time or time
        match entry.type, entry.fields:
            case "session_start", _:
                run, turn, converged = run + 1, 0, False
            case "turn_start", TrajectoryFields(turn=number) if number:
                turn, converged = number, False
            case "converged", _:
                converged = True
            case "sensor_run", TrajectoryFields():
                continue  # Its result says the same, and more.
        kind, tone, title, text, seconds, tokens = content_of(entry, converged) or unknown(entry)
        shown = headline(redact(title)), clip(redact(text), MAX_TEXT)
        place = min(turn, 1), turn
        yield TimelineStep(
            entry.line, time, kind, tone, *shown, *place, seconds, tokens, max(run, 1)
        )


def content_of(entry: TrajectoryLine, converged: bool) -> StepContent | None:
    """None for an event that is unknown, or lacks what its type needs."""
    if (f := entry.fields) is None:
        return None
    match entry.type:
        case "session_start":
            about = filter(None, ("Session", f.harness.removeprefix("(none)"), f.backend))
            return StepContent("prompt" if f.task else "note", "heading", " · ".join(about), f.task)
        case "plan":
            return StepContent("reply" if f.content else "note", "plain", "Plan", f.content)
        case "plan_revised":
            return StepContent("prompt", "quiet", "Changes to the plan", f.notes)
        case "turn_start" if f.turn:
            return StepContent("turn", "plain", f"Turn {f.turn}")
        case "assistant_message":
            return StepContent("reply", "plain", "Reply", f.content)
        case "feedback_sent":
            return StepContent("prompt", "quiet", "Feedback", f.content)
        case "sensor_result" if f.name and (f.passed, f.exit_code) != (None, None):
            return checked(f)
        case "turn_approval_required" | "plan_approval_required":
            subject = "feedback" if f.turn else "plan"
            text = f.synthesized_feedback or f.feedback or f.plan
            return StepContent("wait", "warning", f"Waiting for approval of the {subject}", text)
        case "stuck_detected":
            return StepContent("verdict", "bad", f"Stuck: {f.reason}")
        case "budget_exceeded":
            return StepContent("verdict", "bad", f"Limit reached: {f.reason or f.budget}")
        case "converged":  # Only the ending can say that the session succeeded.
            return StepContent("verdict", "plain", "The driver accepted this turn")
        case "session_end" if f.exit_code is not None:
            return ended(f, f.exit_code, converged)
    return None


def checked(f: TrajectoryFields) -> StepContent:
    passed = f.exit_code == 0 if f.passed is None else f.passed
    seconds = f.duration_ms / 1000
    title = f"{'✓' if passed else '✗'} {f.name} ({format_duration(seconds)})"
    return StepContent("check", "good" if passed else "bad", title, f.summary, seconds)


def ended(f: TrajectoryFields, code: int, converged: bool) -> StepContent:
    if code == 0 and converged:
        content = StepContent("ending", "good", "Converged")
    elif code == 0:
        content = StepContent("ending", "bad", "Exited with 0, but no turn was accepted")
    else:
        _, title = ENDINGS.get(code, (None, "Failed"))
        content = StepContent("ending", "bad", f"{title} (exit {code})")
    facts = content.title, f.reason, f.total_tokens and f"{f.total_tokens:,} tokens"
    return content._replace(title=" · ".join(str(x) for x in facts if x), tokens=f.total_tokens)


def unknown(entry: TrajectoryLine) -> StepContent:
    if entry.type is None:
        return StepContent("note", "warning", f"Line {entry.line} is not an event", entry.text)
    return StepContent("note", "quiet", f"Unknown event: {entry.type}", entry.text)
