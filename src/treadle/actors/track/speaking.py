"""A person's own prompts. They join the same queue as Treadle's, ahead of them."""

from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.bounds import MAX_QUEUED
from treadle.actors.track.state import Ended, Track
from treadle.actors.track.steps import queue
from treadle.actors.track.values import Action, ItemKind
from treadle.errors import Refusal

# These wait for a person's words, or are about a prompt that such words make obsolete.
ANSWERED_BY_WORDS = (ItemKind.BLOCKED, ItemKind.FEEDBACK, ItemKind.DENIED)


def say(track: Track, command: m.Say) -> list[e.Event]:
    if len(track.queue) >= MAX_QUEUED:
        raise Refusal(
            f"{track.name} has {MAX_QUEUED} prompts waiting. "
            f"To see or withdraw them: treadle queue {track.name}"
        )
    events: list[e.Event] = [queue(track, "person", command.text)]
    if track.question and track.question.kind in ANSWERED_BY_WORDS:
        events.append(e.ItemSettled(track.question.id, Action.ANSWER, command.by))
    return [*events, e.TrackResumed()] if isinstance(track.phase, Ended) else events


def withdraw(track: Track, command: m.Withdraw) -> list[e.Event]:
    if all(prompt.id != command.prompt for prompt in track.queue):
        raise Refusal(
            f"{command.prompt} is not waiting: it has been sent or withdrawn, or never was. "
            f"To see those that are: treadle queue {track.name}"
        )
    events: list[e.Event] = [e.PromptWithdrawn(command.prompt)]
    if track.question and track.question.subject == command.prompt:
        events.append(e.ItemSettled(track.question.id, Action.DISMISS, command.by))
    return events
