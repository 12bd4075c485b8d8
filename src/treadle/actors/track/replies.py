"""What a track makes of its session's news: tokens, requests, and the end of a turn."""

from functools import reduce

from msgspec.structs import replace

from treadle.actors.claims import Claim, read_claim, without_tag
from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track import contract, prompts
from treadle.actors.track import events as e
from treadle.actors.track.bounds import MAX_NUDGES, MAX_WAITS
from treadle.actors.track.delivery import report_overwritten
from treadle.actors.track.evolve import evolve
from treadle.actors.track.recovery import recover
from treadle.actors.track.state import Track, Waiting, Working
from treadle.actors.track.steps import (
    ask,
    ask_about_denials,
    end_wait,
    finish,
    notify,
    queue,
    stuck,
    wait,
)
from treadle.actors.track.values import Outcome, Prompt
from treadle.actors.turns import (
    BackgroundResult,
    Delivery,
    Ending,
    PermissionWanted,
    TurnOver,
    TurnResult,
    Used,
)
from treadle.engine.actor import Instant
from treadle.text.excerpts import headline


def in_flight(track: Track, serial: int) -> Working | None:
    return track.phase if isinstance(track.phase, Working) and serial == track.serial else None


def count_usage(track: Track, used: Used) -> list[e.Event]:
    turn = in_flight(track, used.serial)
    news = turn and (used.tokens > turn.tokens or used.cost > turn.cost)
    return [e.UsageCounted(used.tokens, used.cost)] if news else []


def ask_permission(track: Track, wanted: PermissionWanted, now: Instant) -> list[e.Event]:
    turn, request = in_flight(track, wanted.serial), wanted.request
    if not turn or turn.asking or request.id in dict(turn.answers):
        return []
    summary = f"The agent asks to use {headline(request.what, 200)}"
    return [
        e.PermissionAsked(request.id, now),
        ask(track, ItemKind.PERMISSION, summary, request.what),
    ]


def wake(track: Track, background_result: BackgroundResult, now: Instant) -> list[e.Event]:
    """A background result has come. An agent that took it up by itself needs no prompt."""
    parked = isinstance(track.phase, Waiting) and track.phase.reason == "background"
    if not parked or background_result.serial != track.session.serial:
        return []
    taken_up = [queue(track, "background", prompts.RECHECK)] if background_result.speaking else []
    return [*end_wait(track, now), *taken_up]


def count_turn(track: Track, over: TurnOver, now: Instant) -> list[e.Event]:
    turn, result = in_flight(track, over.serial), over.result
    if turn is None:
        return []
    replied = result.ending is Ending.REPLIED
    claim = claim_of(track, result) if replied else None
    events: list[e.Event] = []
    if track.question and track.question.kind is ItemKind.PERMISSION:
        events.append(e.ItemSettled(track.question.id, Action.DISMISS, "the end of the turn"))
    events += [
        e.TurnCounted(
            result.ending,
            result.delivery,
            0 if result.ending is Ending.LIMITED else result.seconds,
            max(result.tokens, turn.tokens),
            max(result.cost, turn.cost),
            over.running,
            claim,
            result.denied,
            error="" if replied else result.text,
        ),
        *pin_model(track, result),
    ]
    if result.delivery is not Delivery.DELIVERED:
        doubtful = result.delivery is Delivery.UNKNOWN
        events.append(e.PromptReturned(replace(turn.prompt, doubtful=doubtful)))
    elif not replied and (
        turn.agent.command or (track.standby and result.ending is Ending.LIMITED)
    ):
        events += carry_over(track, turn.prompt)
    if result.overwritten:
        events.append(report_overwritten(reduce(evolve, events, track), result.overwritten))
    track = reduce(evolve, events, track)
    return events + (
        follow_reply(track, claim, result, now) if replied else recover(track, result, now)
    )


def carry_over(track: Track, unfinished: Prompt) -> list[e.Event]:
    """The next turn may not remember this one. Only a person has what they said sent again."""
    if not unfinished.said_by:
        return [queue(track, "go_on", *prompts.go_on_without_memory(unfinished))]
    summary = f"The turn that carried {unfinished.id} broke off, perhaps before it was acted on."
    return [
        queue(track, "go_on", prompts.GO_ON),
        notify(track, ItemKind.DELIVERY, summary, unfinished.text),
    ]


def claim_of(track: Track, result: TurnResult) -> Claim | None:
    claim = read_claim(result.text) or (Claim.WAIT if result.background else None)
    if track.drafting:
        return claim if claim in (Claim.BLOCKED, Claim.STOP) else None
    if (track.settings.loop == "converge" or track.repair_evidence) and claim in (None, Claim.NEXT):
        return Claim.COMPLETE
    return claim


def pin_model(track: Track, result: TurnResult) -> list[e.Event]:
    """The first turn shows what a default or an alias stands for. Later launches ask for that."""
    if track.pinned or track.session.retired or not result.model:
        return []
    return [e.ModelPinned(result.model, track.settings.effort or result.effort)]


def follow_reply(
    track: Track, claim: Claim | None, result: TurnResult, now: Instant
) -> list[e.Event]:
    said = without_tag(result.text)
    match claim:
        case None if track.drafting:
            return [e.ApproachDrafted(said or "(The agent's reply was empty.)")]
        case None if track.tries.nudges >= MAX_NUDGES:
            return [stuck(track, f"the agent gave no tag after {MAX_NUDGES} nudges")]
        case None:
            return [queue(track, "nudge", prompts.nudge(track))]
        case Claim.STOP | Claim.BLOCKED if result.denied:
            return [ask_about_denials(track, said)]
        case Claim.STOP:
            last_words = headline(said.rpartition("\n")[2])
            return [finish(Outcome.STOPPED, f"the agent gave up. {last_words}".strip())]
        case Claim.BLOCKED:
            return [block(track, said)]
        case Claim.WAIT if track.tries.waits > MAX_WAITS:
            return [finish(Outcome.STUCK, f"the agent was still waiting after {MAX_WAITS} waits")]
        case Claim.WAIT:
            return [
                queue(track, "recheck", prompts.RECHECK),
                wait(track, "background", track.settings.wait_timeout, now),
            ]
    return []


def block(track: Track, said: str) -> e.Event:
    """The whole track waits for the answer, unless its plan has something else to do."""
    summary = headline(said.rpartition("\n")[2], 200) or "The agent is blocked."
    plan, progress = track.plan, track.accepted_progress
    if plan and progress and not track.drafting and not track.repair_evidence:
        item = contract.item_at_issue(plan, progress, track.unanswered, said)
        if item and contract.next_item(plan, progress, track.unanswered | {item.key}):
            return e.PlanItemBlocked(item.key, item.title, summary, said)
    return ask(track, ItemKind.BLOCKED, summary, said)
