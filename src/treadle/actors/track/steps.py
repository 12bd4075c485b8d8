"""Small steps that several of a track's decisions take."""

from treadle.actors.track import events as e
from treadle.actors.track.state import Track
from treadle.actors.track.values import (
    Conclusion,
    Item,
    ItemKind,
    Outcome,
    Prompt,
    PromptKind,
    Purpose,
)


def queue(track: Track, kind: PromptKind, text: str) -> e.PromptQueued:
    return e.PromptQueued(Prompt(f"p{track.prompts + 1}", kind, text))


def ask(
    track: Track, kind: ItemKind, summary: str, evidence: str = "", effect: str = ""
) -> e.PersonAsked:
    return e.PersonAsked(Item(f"{track.name}.{track.items + 1}", kind, summary, evidence, effect))


def finish(outcome: Outcome, reason: str, *, verified: bool = False) -> e.OutcomeDecided:
    return e.OutcomeDecided(Conclusion(outcome, reason, verified))


def stuck(track: Track, reason: str) -> e.Event:
    """Recovery checks get one chance to show the agent a way out."""
    if track.recovered or all(check.role != "recovery" for check in track.settings.checks):
        return finish(Outcome.STUCK, reason)
    return e.RoundStarted(track.serial + 1, Purpose.RECOVERY)
