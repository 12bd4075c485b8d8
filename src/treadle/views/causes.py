"""What `treadle why` says: the state of a track, and then the events that led to it."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from treadle.actors.track.state import Queued, RunningItems, Track, Waiting, Working
from treadle.actors.track.values import GUARDS, Halt, Outcome, Purpose
from treadle.actors.track.wording import remarks_in
from treadle.actors.turns import Ending
from treadle.engine.actor import Value
from treadle.text.durations import format_duration
from treadle.text.shorten import counted, headline, last_lines
from treadle.views.attempts import AttemptView, attempts_in
from treadle.views.history import TrackHistory
from treadle.views.inbox import first_to_settle
from treadle.views.item_history import ItemsHistory
from treadle.views.narration import PROMPTS, TAIL_LINES, WAITS, agent_label, item_label
from treadle.views.own_history import (
    CheckRecord,
    EventMetadata,
    RoundRecord,
    RunRecord,
    TurnRecord,
    Verdict,
)
from treadle.views.status import RepairStatus, State, Status, moment

MAX_CHECKS = 3  # Failures past these make a list, not a cause. `replay` has them all.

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
    trail: tuple[AttemptView, ...]
    """The attempts of CI repair, oldest first."""
    of_repair: bool
    """CI decides the result, so `outcome` says only how the agent's work ended."""


def explain(track: Track, status: Status, history: TrackHistory) -> Explanation:
    """The history must have kept its `AttemptRecord`s."""
    attempts = attempts_in(history)
    of_repair = bool(status.outcome and status.repair and not history.did_own_task)
    found = *causes_in(history.run), *item_causes(history.items)
    earlier = sorted(found, key=lambda cause: -(cause.position or 0))
    causes = (*current_causes(track, status, of_repair=of_repair), *earlier)
    return Explanation(
        status.name, status.state, status.outcome, causes, status.next_command, attempts, of_repair
    )


def current_causes(track: Track, status: Status, *, of_repair: bool) -> Iterator[Cause]:
    if status.stranded:
        why = f": its host (pid {status.host_pid}) is suspended" if status.host_pid else ""
        yield fact(f"{track.name} is not running{why}.")
    evidence = track.inbox.question.evidence if track.inbox.question else ""
    if not of_repair:
        yield fact(f"{track.name} {describe_state(track, status)}", evidence)
    if status.repair:
        yield fact(f"{track.name} {describe_repair(status, status.repair)}")
    if status.not_promoted:
        yield fact(f"It was not promoted: {status.not_promoted}")
    found, complete = status.evidence, status.outcome is Outcome.COMPLETE
    if status.checks and not of_repair and (complete or found.counted):
        yield fact(f"Evidence: {found.summary}.", "\n".join(found.notable))
        yield from [fact(found.demonstration)] if found.demonstration else []
    if (review := status.review) and review.tokens:
        yield fact(f"Reviews took {review.tokens:,} of its {counted(status.tokens, 'token')}.")
    if track.settings.parallel and (plan := status.items) and not complete:
        rows = (
            f"{item_label(one.id)}{one.title} ({one.doing}, {one.track})" for one in plan.running
        )
        under_way = f", and {len(plan.running)} under way" if plan.running else ""
        yield fact(f"It has {plan.done} of {plan.total} items done{under_way}.", "\n".join(rows))
    for blocked in track.run.blocked:
        if blocked.answer is None:
            state = (
                f"failed, and is set aside ({blocked.inbox_id})" if blocked.failed else "is blocked"
            )
            yield fact(f'The item "{headline(blocked.title)}" {state}.', blocked.question)
    items = status.items.list if status.items else ()
    if skipped := [item.title for item in items if item.state == "skipped"]:
        yield fact(f"A person skipped {counted(len(skipped), 'item')}.", "\n".join(skipped))
    if status.notes:
        yield fact("The agent wants you to know:", "\n".join(status.notes))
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
    if track.inbox.question:
        return f"needs you ({track.inbox.question.id}): {track.inbox.question.summary}"
    if track.needs_person:
        return "needs you: every item that it could work on is blocked or set aside."
    match track.phase:
        case Waiting(reason, _, until):
            return f"is waiting {WAITS[reason]}, until {moment(until):%Y-%m-%d %H:%M:%S} UTC."
        case RunningItems() if status.wake_at:
            return f"is {status.phase}, until {status.wake_at:%Y-%m-%d %H:%M:%S} UTC."
        case RunningItems() if status.state == "waiting":
            return "is waiting, as are all of its items."
        case Queued():
            return "is queued: the daemon runs only so many tracks at once."
        case Working(prompt):
            return f"is in turn {track.run.turn_number} ({PROMPTS[prompt.kind]})."
    return f"is {status.phase}."


def describe_repair(status: Status, repair: RepairStatus) -> str:
    used = f"{repair.attempts} of {counted(repair.max_attempts, 'attempt')} used"
    if not repair.active:
        return f"no longer repairs {repair.branch} ({used}). {repair.doing}"
    if status.outcome and status.state == "needs_you" and status.inbox:
        item = first_to_settle(status.inbox)
        return f"needs you ({item.id}): {item.summary}"
    return f"is {repair.doing} on {repair.branch} ({used})."


def causes_in(run: RunRecord) -> Iterator[Cause]:
    """The latest cause of each kind, so that any run gives a short chain, and the remarks."""
    if halt := run.halt:
        yield cause_at(halt.at, f"It was asked to {REQUESTS[halt.halt]}.")
    if escalation := run.escalation:
        text = f"It escalated to {agent_label(escalation.agent)}: {clause(escalation.reason)}."
        yield cause_at(escalation.at, text)
    if item := run.settled:
        yield cause_at(item.at, f"{item.id} was settled by {item.by}: {item.action}.")
    yield from turn_causes(run.counted_turn) if run.counted_turn else ()
    if voided := run.voided:
        yield cause_at(voided.at, f"The checks did not count: {clause(voided.reason)}.")
    yield from round_causes(run.round) if run.round else ()
    for remark in run.remarks:
        yield whole_cause(remark.check.at, f"{remark.title}:", remark.text)


def item_causes(items: ItemsHistory) -> Iterator[Cause]:
    """The latest landing, and the latest setback of each item in hand."""
    if (last := items.last_landed) and last.ended and last.commit:
        yield cause_at(
            last.ended, f'{item_label(last.id)}"{last.title}" landed as {last.commit[:8]}.'
        )
    for item in items.in_hand.values():
        run, causes = item.own.run, list[Cause]()
        if (turn := run.counted_turn) and turn.error:
            causes += turn_causes(turn)
        if item.rejections and item.rejections[-1].by_queue:
            at, reason, _ = item.rejections[-1]
            causes.append(cause_at(at, f"The merge queue sent it back: {clause(reason)}."))
        elif run.round and run.round.verdict and run.round.verdict.decision != "accepted":
            causes += round_causes(run.round)
        yield from (replace(one, text=item_label(item.id) + one.text) for one in causes)


def turn_causes(turn: TurnRecord) -> Iterator[Cause]:
    if turn.ended:
        what = f"claimed {turn.claim}" if turn.claim else ENDINGS[turn.ending]
        text = f"Turn {turn.number} {what}{in_a_row(turn.failures_in_a_row)}."
        yield cause_at(turn.ended, text, turn.error or turn.reply)


def round_causes(judged: RoundRecord) -> Iterator[Cause]:
    if judged.verdict:
        yield cause_at(judged.at, describe_verdict(judged, judged.verdict))
    yield from check_causes(judged.checks, "" if judged.verdict else " at the start")
    yield from later_causes(judged)


def describe_verdict(judged: RoundRecord, verdict: Verdict) -> str:
    whose = f"turn {judged.turn}" if judged.turn else "the whole plan"
    what = f"the {verdict.claim or 'approach'} of {whose}"
    match verdict.decision:
        case "accepted":
            return f"Treadle accepted {what}."
        case "rejected":
            again = in_a_row(judged.rejections_in_a_row)
            return f"Treadle rejected {what}{again}: {clause(verdict.reason)}."
        case "held":
            return f"Treadle held the claim for a person: {clause(verdict.reason)}."


def check_causes(checks: tuple[CheckRecord, ...], when: str) -> Iterator[Cause]:
    failed = [check for check in checks if not check.result.passed]
    for check in failed[:MAX_CHECKS]:
        text = f"The check `{headline(check.result.name)}` failed{when} ({check.result.summary})."
        yield cause_at(check.at, text, check.result.output)
    if checks and not failed:
        names = "\n".join(headline(check.result.name) for check in checks)
        yield cause_at(checks[-1].at, f"{counted(len(checks), 'check')} passed{when}.", names)


def later_causes(judged: RoundRecord) -> Iterator[Cause]:
    """What the guard and the review found. The evidence tells of the old code."""
    accepted = judged.verdict is not None and judged.verdict.decision == "accepted"
    failed = [one for one in judged.later if one.purpose in GUARDS and not one.result.passed]
    if not accepted:
        yield from check_causes(tuple(failed), " with the tests as they were before")
    for review in (one for one in judged.later if one.purpose is Purpose.REVIEW):
        result = review.result
        if not result.passed:
            text = f"The review did not pass the work ({result.summary})."
            yield whole_cause(review.at, text, remarks_in(result))
        else:
            yield cause_at(review.at, "The review passed the work.")


def whole_cause(at: EventMetadata, text: str, evidence: str) -> Cause:
    return Cause(text, evidence, at.position, moment(at.time))


def fact(text: str, evidence: str = "") -> Cause:
    return Cause(text, "" if evidence in text else evidence, None, None)


def cause_at(at: EventMetadata, text: str, evidence: str = "") -> Cause:
    tail = "\n".join(last_lines(evidence, TAIL_LINES))
    return Cause(text, tail, at.position, moment(at.time))


def in_a_row(times: int) -> str:
    return f", making {times} in a row" if times > 1 else ""


def clause(reason: str | None) -> str:
    return headline(reason or "no reason was given", 300).rstrip(".")
