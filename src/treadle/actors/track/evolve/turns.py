"""Prompts, turns and waits."""

from msgspec.structs import replace

from treadle.actors.claims import Claim
from treadle.actors.inbox import ItemKind
from treadle.actors.track import events as e
from treadle.actors.track.evolve.table import charged, closing, forgiven, on
from treadle.actors.track.state import (
    Ready,
    SessionView,
    Spent,
    Track,
    Tries,
    Waiting,
    Working,
)
from treadle.actors.track.values import Prompt
from treadle.actors.turns import Delivery, Ending

_ERRORS = (Ending.FAILED, Ending.FATAL, Ending.KILLED)
_JUDGED = (Claim.NEXT, Claim.COMPLETE)


@on(e.IterationStarted)
def iteration_started(track: Track, event: e.IterationStarted) -> Track:
    return replace(track, iteration=event.iteration, iteration_open=True, tries=Tries())


@on(e.SessionOpened)
def session_opened(track: Track, event: e.SessionOpened) -> Track:
    return replace(track, session=SessionView(event.number, retired=False))


@on(e.SessionRetired)
def session_retired(track: Track, event: e.SessionRetired) -> Track:
    tries = replace(track.tries, nudges=0, failures=0, fallback=True)
    session = replace(track.session, retired=True)
    return replace(track, session=session, tries=tries if event.fallback else track.tries)


@on(e.AgentGone)
def agent_gone(track: Track, event: e.AgentGone) -> Track:
    return replace(track, session=replace(track.session, running=False))


@on(e.PromptQueued)
def prompt_queued(track: Track, event: e.PromptQueued) -> Track:
    prompt, tries, stalls = event.prompt, track.tries, track.stalls
    if prompt.kind == "person":
        tries, stalls = replace(tries, nudges=0, failures=0), 0
        queue = _people_first(*track.queue, prompt)
    else:  # Treadle only ever has one thing to say, and its latest stands.
        queue = (*track.from_people, prompt) if track.queue else (prompt,)
        if prompt.kind == "nudge":
            tries = replace(tries, nudges=tries.nudges + 1)
    return replace(track, queue=queue, prompts=track.prompts + 1, tries=tries, stalls=stalls)


@on(e.PromptReturned)
def prompt_returned(track: Track, event: e.PromptReturned) -> Track:
    others = (prompt for prompt in track.queue if prompt.id != event.prompt.id)
    return replace(track, queue=_people_first(event.prompt, *others))


def _people_first(*prompts: Prompt) -> tuple[Prompt, ...]:
    return tuple(sorted(prompts, key=lambda prompt: prompt.kind != "person"))


@on(e.PromptWithdrawn)
def prompt_withdrawn(track: Track, event: e.PromptWithdrawn) -> Track:
    return replace(track, queue=tuple(prompt for prompt in track.queue if prompt.id != event.id))


@on(e.TurnStarted)
def turn_started(track: Track, event: e.TurnStarted) -> Track:
    rest, overtaken = track.queue[1:], False
    if rest:  # Treadle's own prompts answer the previous turn, so this one makes them obsolete.
        overtaken = any(prompt.kind == "correction" for prompt in rest)
        rest = tuple(prompt for prompt in rest if prompt.kind == "person")
    return replace(
        forgiven(track) if overtaken else track,
        phase=Working(event.prompt, track.settings.chosen_agent, event.since),
        serial=event.serial,
        rejected=None,
        told=(*track.told, event.prompt.text) if event.prompt.kind == "person" else track.told,
        session=replace(track.session, serial=event.serial, running=True, closing=False),
        spent=replace(track.spent, turns=track.spent.turns + 1),
        queue=rest,
    )


@on(e.UsageCounted)
def usage_counted(track: Track, event: e.UsageCounted) -> Track:
    assert isinstance(track.phase, Working)
    counted = replace(track, phase=replace(track.phase, tokens=event.tokens, cost=event.cost))
    over = counted.out_of_tokens or counted.out_of_money
    return replace(counted, revision=track.revision + 1) if over else counted


@on(e.TurnCounted)
def turn_counted(track: Track, event: e.TurnCounted) -> Track:
    spent, delivered = track.spent, event.delivery is Delivery.DELIVERED
    limited = event.ending is Ending.LIMITED
    failed = event.ending in _ERRORS
    return replace(
        track,
        phase=Ready(),
        claim=event.claim if event.claim in _JUDGED else None,
        session=replace(
            track.session, briefed=track.session.briefed or delivered, running=event.running
        ),
        tries=_tries_after(track.tries, event),
        denied=tuple(dict.fromkeys(track.denied + event.denied)) if event.denied else track.denied,
        spent=Spent(
            spent.turns - limited,
            spent.tokens + event.tokens,
            spent.seconds + event.seconds,
            spent.errors + failed,
            spent.cost + event.cost,
            spent.free_turns + (limited and delivered),
        ),
    )


def _tries_after(tries: Tries, turn: e.TurnCounted) -> Tries:
    match turn.ending:
        case Ending.REPLIED if turn.claim is Claim.WAIT:
            return replace(tries, nudges=0, failures=0, usage_waits=0, waits=tries.waits + 1)
        case Ending.REPLIED:
            return replace(tries, rounds=0, failures=0, usage_waits=0)
        case Ending.INTERRUPTED:
            return tries
        case Ending.LIMITED:
            return replace(tries, usage_waits=tries.usage_waits + 1)
    return replace(tries, nudges=0, failures=tries.failures + 1)


@on(e.WaitStarted)
def wait_started(track: Track, event: e.WaitStarted) -> Track:
    track = closing(track) if event.reason == "usage_limit" else track
    return replace(track, phase=Waiting(event.reason, event.since, event.until), has_slot=False)


@on(e.WaitEnded)
def wait_ended(track: Track, event: e.WaitEnded) -> Track:
    notices = tuple(item for item in track.notices if item.kind is not ItemKind.LONG_WAIT)
    return replace(charged(track, event.seconds), phase=Ready(), notices=notices)
