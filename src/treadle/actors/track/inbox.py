"""What a person can do about each kind of inbox item, and what follows."""

from msgspec.structs import replace

from treadle.actors.base import Faulted
from treadle.actors.track import events as e
from treadle.actors.track import prompts
from treadle.actors.track.messages import Settle
from treadle.actors.track.pending import reaches_agent
from treadle.actors.track.state import Track
from treadle.actors.track.steps import ask, finish, queue
from treadle.actors.track.values import Action, Conclusion, Halt, ItemKind, Outcome, Prompt
from treadle.errors import Refusal
from treadle.text.excerpts import headline

CHOICES: dict[ItemKind, dict[Action, str]] = {
    ItemKind.DELIVERY: {
        Action.APPROVE: "send the prompt again",
        Action.DISMISS: "take it as delivered, and tell the agent to go on",
        Action.ANSWER: "send your own text in its place",
        Action.REJECT: "stop the track",
    },
    ItemKind.BLOCKED: {
        Action.ANSWER: "answer the agent",
        Action.DISMISS: "tell the agent to go on without an answer",
        Action.REJECT: "stop the track",
    },
    ItemKind.FAULT: {
        Action.APPROVE: "try again",
        Action.REJECT: "stop the track",
    },
}


def settle(track: Track, command: Settle) -> list[e.Event]:
    item, action = track.question, command.action
    if item is None or item.id != command.id:
        return []
    if action not in CHOICES[item.kind]:
        choices = "; ".join(f"{name} to {does}" for name, does in CHOICES[item.kind].items())
        raise Refusal(f"{item.id} cannot be settled with {action}. Use {choices}.")
    settled = e.ItemSettled(item.id, action, command.by)
    match item.kind, action:
        case _, Action.REJECT:
            return [settled, e.HaltRequested(Halt.STOP_NOW)]
        case ItemKind.DELIVERY, Action.APPROVE:
            return [settled, e.PromptReturned(replace(doubted(track), doubtful=False))]
        case ItemKind.DELIVERY, Action.DISMISS:
            withdrawn = e.PromptWithdrawn(doubted(track).id)
            return [settled, withdrawn, queue(track, "go_on", prompts.GO_ON)]
        case ItemKind.DELIVERY, Action.ANSWER:
            withdrawn = e.PromptWithdrawn(doubted(track).id)
            return [settled, withdrawn, queue(track, "person", command.text)]
        case ItemKind.BLOCKED, Action.ANSWER:
            return [settled, queue(track, "person", prompts.answer(item, command.text))]
        case ItemKind.BLOCKED, Action.DISMISS:
            return [settled, queue(track, "person", prompts.answer(item, prompts.NO_ANSWER))]
    return [settled]


def doubted(track: Track) -> Prompt:
    return next(prompt for prompt in track.queue if prompt.doubtful)


def report_fault(track: Track, fault: Faulted) -> list[e.Event]:
    """The phase stands still meanwhile, so that trying again starts the same effect."""
    if not track.stopping:
        return [ask(track, ItemKind.FAULT, headline(fault.error, 200), fault.error, fault.key)]
    if reaches_agent(track, fault.key):
        reason = f"stopped on request, but its agent may still be running: {fault.error}"
        return [e.TrackEnded(Conclusion(Outcome.STOPPED, reason))]
    return [finish(Outcome.STOPPED, f"stopped on request, after a fault: {fault.error}")]
