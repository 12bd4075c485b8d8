"""The events that several of a track's decisions build."""

from msgspec.structs import replace

from treadle.actors.claims import Claim
from treadle.actors.inbox import Item, ItemKind
from treadle.actors.track import events as e
from treadle.actors.track.prompts import render
from treadle.actors.track.state import Track, Waiting
from treadle.actors.track.values import (
    Conclusion,
    Outcome,
    Paragraph,
    Prompt,
    PromptKind,
    WaitReason,
)
from treadle.engine.actor import Instant
from treadle.text.shorten import headline, listed


def queue_prompt(
    track: Track, kind: PromptKind, *parts: Paragraph, said_by: str = "", always: bool = False
) -> e.PromptQueued:
    may_shrink = track.run.repairing and not all(isinstance(part, str) for part in parts)
    prompt = Prompt(
        f"p{track.prompt_count + 1}", kind, render(parts), said_by=said_by, always=always
    )
    return e.PromptQueued(replace(prompt, parts=parts) if may_shrink else prompt)


def ask(
    track: Track, kind: ItemKind, summary: str, evidence: str = "", subject: str = ""
) -> e.PersonAsked:
    return e.PersonAsked(
        Item(f"{track.name}.{track.inbox.item_count + 1}", kind, summary, evidence, subject)
    )


def add_notice(track: Track, kind: ItemKind, summary: str, evidence: str) -> e.PersonNotified:
    return e.PersonNotified(ask(track, kind, summary, evidence).item)


def ask_about_denials(track: Track, said: str = "") -> e.PersonAsked:
    summary = f"The agent gets nowhere without {headline(listed(track.run.denied), 200)}"
    return ask(track, ItemKind.DENIED, summary, "\n".join([*track.run.denied, said]).strip())


def wait(track: Track, reason: WaitReason, seconds: float, now: Instant) -> e.WaitStarted:
    return e.WaitStarted(reason, now, now + min(seconds, max(0, track.seconds_left)))


def end_wait(track: Track, now: Instant) -> list[e.Event]:
    """Time past the end of a wait was spent asleep or without a host, and is not charged."""
    waiting = track.phase
    assert isinstance(waiting, Waiting)
    seconds = max(0, min(now, waiting.until) - waiting.since)
    return [e.WaitEnded(0 if waiting.reason == "usage_limit" else seconds)]


def accept(track: Track, claim: Claim, *, unverified: str = "") -> e.Event:
    """Accept a claim. `unverified` says why the checks do not vouch for it, if they do not.

    A track that pushes its work does that first. A repair has its own rules for pushing.
    """
    if track.assignment.pushes and not track.run.repairing:
        return e.CheckpointStarted(claim, track.work.tree, unverified)
    return e.ClaimAccepted(claim, track.work.tree, unverified)


def decide_outcome(outcome: Outcome, reason: str) -> e.OutcomeDecided:
    return e.OutcomeDecided(Conclusion(outcome, reason))
