"""A person's own prompts. They join the same queue as Treadle's, ahead of them."""

from treadle.actors.inbox import Action, ItemKind, Settle
from treadle.actors.track import events as e
from treadle.actors.track import inbox
from treadle.actors.track import messages as m
from treadle.actors.track.bounds import MAX_QUEUED, MAX_SAID
from treadle.actors.track.commands import change
from treadle.actors.track.proceed import limit_met
from treadle.actors.track.state import Ended, Track, Waiting
from treadle.actors.track.steps import end_wait, queue
from treadle.engine.actor import Instant
from treadle.errors import Refusal

# These wait for a person's words, or are about a prompt that such words make obsolete.
ANSWERED_BY_WORDS = (ItemKind.BLOCKED, ItemKind.FEEDBACK, ItemKind.DENIED)


def say(track: Track, command: m.Say, now: Instant) -> list[e.Event]:
    if len(command.text) > MAX_SAID:
        raise Refusal(
            f"a prompt may have {MAX_SAID:,} characters, and this has {len(command.text):,}. "
            "Put the text in a file, and tell the agent to read that."
        )
    if len(track.from_people) >= MAX_QUEUED:
        raise Refusal(
            f"{track.name} has {MAX_QUEUED} prompts waiting. "
            f"To see or withdraw them: treadle queue {track.name}"
        )
    if (item := track.question) and item.kind in ANSWERED_BY_WORDS:
        if not command.may_answer:
            raise Refusal(
                f"these words would answer {item.id}, and only a person may. "
                f'Ask the person to type: treadle answer {item.id} "TEXT"'
            )
        answer = Settle(item.id, Action.ANSWER, command.by, command.text)
        return [
            queue(track, "person", event.prompt.text, said_by=command.by)
            if isinstance(event, e.PromptQueued)
            else event
            for event in inbox.settle(track, answer, now)
        ]
    queued = queue(track, "person", command.text, said_by=command.by)
    if words_wake(track):
        handing_over = change(track, {"detach": True}, command.by) if command.detach else []
        return [queued, *handing_over, e.TrackResumed(command.by)]
    if isinstance(track.phase, Waiting) and track.phase.reason == "retry":
        return [queued, *end_wait(track, now)]
    return [queued]


def words_wake(track: Track) -> bool:
    """At a limit no turn could follow, and waking would only cost the track its outcome."""
    return isinstance(track.phase, Ended) and not limit_met(track)


def withdraw(track: Track, command: m.Withdraw) -> list[e.Event]:
    if all(prompt.id != command.prompt for prompt in track.queue):
        raise Refusal(
            f"{command.prompt} is not waiting: it has been sent or withdrawn, or never was. "
            f"To see those that are: treadle queue {track.name}"
        )
    if track.fault and track.displaced and track.displaced.subject == command.prompt:
        raise Refusal(f"first settle the fault {track.fault.id}. To see it: treadle inbox")
    events: list[e.Event] = [e.PromptWithdrawn(command.prompt, command.by)]
    if track.question and track.question.subject == command.prompt:
        events.append(e.ItemSettled(track.question.id, Action.DISMISS, command.by))
    return events
