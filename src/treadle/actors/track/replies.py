"""What a track does with its session's reports: tokens, requests, and the end of a turn."""

from datetime import UTC, datetime
from functools import reduce

from msgspec.structs import replace

from treadle.actors.claims import (
    Claim,
    commit_text,
    last_words,
    marked,
    notes_in,
    plain_commit_text,
    read_claim,
    summary_of,
    without_tag,
)
from treadle.actors.commit_messages import CommitText
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track import events as e
from treadle.actors.track import plan_rules, prompts
from treadle.actors.track.delivery import report_overwritten
from treadle.actors.track.event_builders import (
    add_notice,
    ask,
    ask_about_denials,
    decide_outcome,
    end_wait,
    queue_prompt,
    wait,
)
from treadle.actors.track.evolve import evolve
from treadle.actors.track.giving_up import give_up, stuck
from treadle.actors.track.limits import (
    LONG_WAIT_SECONDS,
    MAX_EXPLANATION,
    MAX_FAILED_STARTS,
    MAX_NUDGES,
    MAX_RETRIES,
    MAX_USAGE_WAITS,
    MAX_WAITS,
)
from treadle.actors.track.state import Track, Waiting, Working
from treadle.actors.track.values import Outcome, Prompt
from treadle.actors.turns import (
    BackgroundResult,
    Ending,
    PermissionWanted,
    PromptDelivery,
    TurnOver,
    TurnResult,
    Used,
)
from treadle.engine.actor import Instant
from treadle.text.shorten import clip, headline

ITEM_CLAIMS = {Claim.COMPLETE: Claim.NEXT, Claim.STOP: Claim.BLOCKED}
"""An item's agent speaks only of its item."""


def in_flight(track: Track, step_id: int) -> Working | None:
    return track.phase if isinstance(track.phase, Working) and step_id == track.step_id else None


def count_usage(track: Track, used: Used) -> list[e.Event]:
    turn = in_flight(track, used.step_id)
    more = turn and (used.tokens > turn.tokens or used.cost > turn.cost)
    return [e.UsageCounted(used.tokens, used.cost)] if more else []


def ask_permission(track: Track, wanted: PermissionWanted, now: Instant) -> list[e.Event]:
    turn, request = in_flight(track, wanted.step_id), wanted.request
    if not turn or turn.pending_permission or request.id in dict(turn.answers):
        return []
    summary = f"The agent asks to use {headline(request.what, 200)}"
    return [
        e.PermissionAsked(request.id, now),
        ask(track, ItemKind.PERMISSION, summary, request.what),
    ]


def wake(track: Track, background_result: BackgroundResult, now: Instant) -> list[e.Event]:
    """A background result has come. An agent that took it up by itself needs no prompt."""
    parked = isinstance(track.phase, Waiting) and track.phase.reason == "background"
    if not parked or background_result.step_id != track.session.step_id:
        return []
    taken_up = (
        [queue_prompt(track, "background", prompts.RECHECK)]
        if background_result.agent_began_turn
        else []
    )
    return [*end_wait(track, now), *taken_up]


def end_turn(track: Track, over: TurnOver, now: Instant) -> list[e.Event]:
    turn, result = in_flight(track, over.step_id), over.result
    if turn is None:
        return []
    replied = result.ending is Ending.REPLIED
    claim = claim_of(track, result) if replied else None
    to_judge = claim in (Claim.NEXT, Claim.COMPLETE)
    events: list[e.Event] = []
    if track.inbox.question and track.inbox.question.kind is ItemKind.PERMISSION:
        events.append(e.ItemSettled(track.inbox.question.id, Action.DISMISS, "the end of the turn"))
    events += [
        e.TurnEnded(
            result.ending,
            result.delivery,
            0 if result.ending is Ending.LIMITED else result.seconds,
            max(result.tokens, turn.tokens),
            max(result.cost, turn.cost),
            over.running,
            claim,
            result.denied,
            error="" if replied else result.text,
            explanation=clip(without_tag(result.text), MAX_EXPLANATION) if to_judge else "",
            summary=summary_of(without_tag(result.text)) if to_judge else "",
            lessons=marked(without_tag(result.text), "lesson") if replied else (),
            notes=notes_in(without_tag(result.text)) if to_judge else (),
            conversation=over.conversation,
            commit_text=commit_text_in(track, without_tag(result.text)) if to_judge else None,
        ),
        *pin_model(track, result),
    ]
    if result.delivery is not PromptDelivery.DELIVERED:
        maybe_delivered = result.delivery is PromptDelivery.UNKNOWN
        events.append(e.PromptRequeued(replace(turn.prompt, maybe_delivered=maybe_delivered)))
    elif not replied and (
        turn.agent.command or (track.alternate and result.ending is Ending.LIMITED)
    ):
        events += requeue_unfinished(track, turn.prompt)
    if result.overwritten:
        events.append(report_overwritten(reduce(evolve, events, track), result.overwritten))
    track = reduce(evolve, events, track)
    if track.iteration.dropped:
        return events
    return events + (
        follow_reply(track, claim, result, now)
        if replied
        else handle_failed_turn(track, result, now)
    )


def requeue_unfinished(track: Track, unfinished: Prompt) -> list[e.Event]:
    """The next turn may not remember this one. Only a person has what they said sent again."""
    if not unfinished.said_by:
        return [queue_prompt(track, "go_on", *prompts.go_on_without_memory(unfinished))]
    summary = f"The turn that carried {unfinished.id} broke off, perhaps before it was acted on."
    return [
        queue_prompt(track, "go_on", prompts.GO_ON),
        add_notice(track, ItemKind.DELIVERY, summary, unfinished.text),
    ]


def claim_of(track: Track, result: TurnResult) -> Claim | None:
    """The reply's tag. In a converge loop or a repair, a reply without one means COMPLETE."""
    claim = read_claim(result.text) or (Claim.WAIT if result.background else None)
    if track.run.drafting:
        return claim if claim in (Claim.BLOCKED, Claim.STOP) else None
    if (track.settings.loop == "converge" or track.run.repairing) and claim in (None, Claim.NEXT):
        claim = Claim.COMPLETE
    return ITEM_CLAIMS.get(claim, claim) if claim and track.item else claim


def pin_model(track: Track, result: TurnResult) -> list[e.Event]:
    """The first turn shows what a default or an alias stands for. Later launches ask for that."""
    if track.model_pinned or track.session.discarded or track.escalated or not result.model:
        return []
    return [e.ModelPinned(result.model, track.settings.effort or result.effort)]


def follow_reply(
    track: Track, claim: Claim | None, result: TurnResult, now: Instant
) -> list[e.Event]:
    said = without_tag(result.text)
    match claim:
        case Claim.NEXT | Claim.COMPLETE:
            return []  # `TurnEnded` has stored the claim, and `proceed` starts its checks.
        case None if track.run.drafting:
            return [e.ApproachDrafted(said or "(The agent's reply was empty.)")]
        case None if track.session.discarded:  # The next session is given the task afresh.
            return []
        case None if track.iteration.tries.nudges >= MAX_NUDGES:
            return stuck(track, f"the agent gave no tag after {MAX_NUDGES} nudges")
        case None:
            return [queue_prompt(track, "nudge", prompts.nudge(track))]
        case Claim.STOP | Claim.BLOCKED if result.denied:
            return [ask_about_denials(track, said)]
        case Claim.STOP:
            reason = f"the agent gave up. {headline(last_words(said))}"
            return [decide_outcome(Outcome.STOPPED, reason.strip())]
        case Claim.BLOCKED:
            return [block(track, said)]
        case Claim.WAIT if track.iteration.tries.waits > MAX_WAITS:
            return give_up(track, f"the agent was still waiting after {MAX_WAITS} waits")
        case Claim.WAIT:
            return [
                queue_prompt(track, "recheck", prompts.RECHECK),
                wait(track, "background", track.settings.wait_timeout, now),
            ]


def block(track: Track, said: str) -> e.Event:
    """The whole track waits for the answer, unless its plan has something else to do."""
    summary = headline(last_words(said), 200) or "The agent is blocked."
    if (item := plan_rules.item_at_issue(track, said)) and plan_rules.has_other_work(track, item):
        return e.PlanItemBlocked(item.key, item.title, summary, said)
    return ask(track, ItemKind.BLOCKED, summary, said)


# What follows a turn that gave no reply: a retry, a wait for a usage limit, or the end.


def handle_failed_turn(track: Track, result: TurnResult, now: Instant) -> list[e.Event]:
    """The ladder: retries in the same session, one fresh session with retries, then the end."""
    if result.ending is Ending.INTERRUPTED:
        return []
    if track.escalated and result.ending in (Ending.LIMITED, Ending.FATAL):
        return give_up(track, f"the stronger agent could not work: {headline(result.text)}")
    if result.ending is Ending.LIMITED:
        return handle_usage_limit(track, result, now)
    failures, delay = track.iteration.tries.failures, track.settings.retry_delay
    failed_to_start = result.delivery is PromptDelivery.UNSENT and not result.withdrawn
    unread = failed_to_start and failures >= MAX_FAILED_STARTS
    out_of_retries = unread or failures > MAX_RETRIES
    if track.escalated and out_of_retries:
        return give_up(track, f"the stronger agent kept failing: {headline(result.text)}")
    # An agent that cannot start one conversation may still be able to start another.
    if result.ending is Ending.FATAL or (out_of_retries and track.iteration.tries.fresh_session):
        return [decide_outcome(Outcome.AGENT_ERROR, result.text)]
    if unread and not track.session.knows_task:
        return [decide_outcome(Outcome.AGENT_ERROR, result.text)]
    if out_of_retries:
        return [
            e.SessionDiscarded(fresh_session=True),
            wait(track, "retry", MAX_RETRIES * delay, now),
        ]
    if result.forgotten:
        return [e.SessionDiscarded()]
    # A delay gives a provider time to recover. It does nothing for a crash, or for a question.
    if result.delivery is PromptDelivery.UNKNOWN or (
        result.ending is Ending.KILLED and failures == 1
    ):
        return []
    return [wait(track, "retry", failures * delay, now)]


def handle_usage_limit(track: Track, result: TurnResult, now: Instant) -> list[e.Event]:
    """Go on with whichever agent is free first, once it is. If neither has a reset, ask."""
    reset, alternate = result.quota_reset, track.alternate
    if track.session.discarded:  # A person has chosen another agent meanwhile.
        return []
    events: list[e.Event] = []
    if (
        alternate
        and alternate.free_at is not None
        and (reset is None or alternate.free_at < max(reset, now))
    ):
        events, reset = (
            [e.AgentSwitched(alternate.agent, reset), e.SessionDiscarded()],
            alternate.free_at,
        )
    if reset is None or track.iteration.tries.usage_waits > MAX_USAGE_WAITS:
        why = "has no stated reset" if reset is None else "keeps coming back"
        summary = f"The agent's usage limit {why}: {headline(result.text, 200)}"
        return [ask(track, ItemKind.USAGE_LIMIT, summary, result.text)]
    if events and reset <= now:
        return events
    events.append(e.WaitStarted("usage_limit", now, reset))
    if reset - now > LONG_WAIT_SECONDS:
        until = f"{datetime.fromtimestamp(reset, UTC):%Y-%m-%d %H:%M} UTC"  # True whenever read.
        summary = f"The track waits for the agent's usage limit to reset, at {until}."
        events.append(add_notice(track, ItemKind.LONG_WAIT, summary, result.text))
    return events


def commit_text_in(track: Track, reply: str) -> CommitText | None:
    """The answer to a correction speaks of that alone, unless it gives a summary."""
    if track.run.repairing or not track.commits_work:
        return None
    return commit_text(reply) or (None if track.iteration.commit_text else plain_commit_text(reply))
