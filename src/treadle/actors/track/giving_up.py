"""What follows when an iteration's agent gets nowhere.

Recovery checks get one chance to show it a way out, and then a stronger agent gets one session.
After that, an item of a plan is set aside and the rest go on. Without one, the track is stuck.
"""

from treadle.actors.plans import PlanItem
from treadle.actors.track import events as e
from treadle.actors.track import memory, plan_rules, prompts
from treadle.actors.track.event_builders import ask_about_denials, decide_outcome, queue_prompt
from treadle.actors.track.evidence import latest_failures
from treadle.actors.track.limits import MAX_CORRECTIONS
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome, Purpose
from treadle.text.shorten import clip, headline

MAX_OUTPUT = 3_000  # Characters of each failing check, in the inbox.


def out_of_corrections(track: Track) -> list[e.Event]:
    """A person's waiting words get their turn first."""
    rejected = track.iteration.rejected
    if not rejected or track.iteration.tries.corrections <= MAX_CORRECTIONS or track.user_prompts:
        return []
    return stuck(track, f"after {MAX_CORRECTIONS} corrections, {rejected.violation.reason}")


def stuck(track: Track, reason: str) -> list[e.Event]:
    if track.run.denied:
        return [ask_about_denials(track)]
    if not track.run.recovery_tried and any(c.role == "recovery" for c in track.settings.checks):
        return [e.RoundStarted(track.step_id + 1, Purpose.RECOVERY)]
    return escalate(track, reason) or give_up(track, reason)


def escalate(track: Track, reason: str) -> list[e.Event]:
    iteration, spelling = track.iteration, track.settings.escalate_to
    if not spelling or iteration.escalated_to or not iteration.open or track.run.drafting:
        return []
    briefing = prompts.escalation(track, reason, attempts(track))
    agent = track.settings.agent_spelled(spelling)
    return [e.Escalated(agent, reason), queue_prompt(track, "task", *briefing)]


def give_up(track: Track, reason: str) -> list[e.Event]:
    item = failing_item(track)
    return [set_aside(track, item, reason) if item else decide_outcome(Outcome.STUCK, reason)]


def failing_item(track: Track) -> PlanItem | None:
    if not track.iteration.open:
        return None
    return plan_rules.item_at_issue(track, track.iteration.explanation)


def set_aside(track: Track, item: PlanItem, reason: str) -> e.Event:
    iteration, stronger = track.iteration, track.iteration.escalated_to
    failures = latest_failures(track)
    parts = {
        "What was tried": "\n".join(f"- {line}" for line in attempts(track)),
        "The last to try": stronger
        and headline(stronger.command or stronger.model or stronger.name),
        "The agent says": iteration.explanation,
        **{f"{one.name} ({one.summary})": clip(one.output, MAX_OUTPUT) for one in failures},
    }
    details = prompts.sections(parts)
    rule = iteration.rejected.violation.rule if iteration.rejected else reason
    signature = " ".join([rule, *(one.fingerprint for one in failures if rule == "checks")])
    summary = headline(reason, 200)
    return e.PlanItemBlocked(item.key, item.title, summary, details, "failed", signature)


def attempts(track: Track) -> list[str]:
    here = (track.run.number, track.iteration.number)
    own = (one for one in track.memory.rejected if (one.run, one.iteration) == here)
    return [*map(memory.attempt, own)]
