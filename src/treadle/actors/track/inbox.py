"""What a person can do about each kind of inbox item, and what follows."""

from msgspec.structs import replace

from treadle.actors.base import Faulted
from treadle.actors.claims import Claim
from treadle.actors.track import events as e
from treadle.actors.track import prompts
from treadle.actors.track.messages import Settle
from treadle.actors.track.pending import reaches_agent
from treadle.actors.track.state import Track
from treadle.actors.track.steps import ask, finish, queue
from treadle.actors.track.values import Action, Conclusion, Halt, Item, ItemKind, Outcome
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
    ItemKind.PLAN: {
        Action.APPROVE: "have the agent carry it out",
        Action.ANSWER: "ask for a revision, with your notes",
        Action.REJECT: "stop the track",
    },
    ItemKind.FEEDBACK: {
        Action.APPROVE: "send it",
        Action.ANSWER: "send your own text in its place",
        Action.REJECT: "stop the track",
    },
    ItemKind.GUARD: {
        Action.APPROVE: "allow these changes: complete, but not verified",
        Action.ANSWER: "send the work back, with your notes",
        Action.REJECT: "end the track as tampered",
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
    return [e.ItemSettled(item.id, action, command.by), *consequences(track, item, command)]


def consequences(track: Track, item: Item, command: Settle) -> list[e.Event]:
    """A delivery or feedback item is about the prompt that heads the queue."""
    text = command.text
    match item.kind, command.action:
        case ItemKind.GUARD, Action.REJECT:
            return [
                finish(Outcome.TAMPERED, f"{command.by} refused the changed tests. {item.summary}")
            ]
        case _, Action.REJECT:
            return [e.HaltRequested(Halt.STOP_NOW)]
        case ItemKind.DELIVERY | ItemKind.FEEDBACK, Action.APPROVE:
            return [e.PromptReturned(replace(track.queue[0], doubtful=False, approved=True))]
        case ItemKind.DELIVERY | ItemKind.FEEDBACK, Action.ANSWER:
            return [e.PromptWithdrawn(track.queue[0].id), queue(track, "person", text)]
        case ItemKind.DELIVERY, Action.DISMISS:
            return [e.PromptWithdrawn(track.queue[0].id), queue(track, "go_on", prompts.GO_ON)]
        case ItemKind.BLOCKED, _:
            return [queue(track, "person", prompts.answer(item, text or prompts.NO_ANSWER))]
        case ItemKind.PLAN, Action.APPROVE:
            return [e.ApproachApproved(item.evidence)]
        case ItemKind.PLAN, Action.ANSWER if track.drafts > track.settings.max_plan_iterations:
            raise Refusal(
                f"{track.name} has no revisions left. Approve or reject its approach, "
                f"or allow more: treadle resume {track.name} --max-plan-iterations N"
            )
        case ItemKind.PLAN, Action.ANSWER:
            return [queue(track, "person", prompts.revision(item, text))]
        case ItemKind.GUARD, Action.APPROVE:
            waiver = f"{command.by} allowed the changed tests. {item.summary}"
            return [e.ClaimAccepted(Claim.COMPLETE, track.tree, unverified=waiver)]
        case ItemKind.GUARD, Action.ANSWER:
            return [queue(track, "person", f"{item.summary}\n\n{text}")]
    return []


def report_fault(track: Track, fault: Faulted) -> list[e.Event]:
    """The phase stands still meanwhile, so that trying again starts the same effect."""
    if not track.stopping:
        return [ask(track, ItemKind.FAULT, headline(fault.error, 200), fault.error, fault.key)]
    if reaches_agent(track, fault.key):
        reason = f"stopped on request, but its agent may still be running: {fault.error}"
        return [e.TrackEnded(Conclusion(Outcome.STOPPED, reason))]
    return [finish(Outcome.STOPPED, f"stopped on request, after a fault: {fault.error}")]
