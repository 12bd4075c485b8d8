"""What a person can do about each kind of inbox item, and what follows."""

from msgspec.structs import replace

from treadle.actors.base import Faulted, Instant
from treadle.actors.claims import Claim
from treadle.actors.track import events as e
from treadle.actors.track import prompts
from treadle.actors.track.messages import Prepared, Settle, Shelved
from treadle.actors.track.pending import reaches_agent
from treadle.actors.track.state import Shelving, Track, Working
from treadle.actors.track.steps import ask, end_wait, finish, notify, queue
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
    ItemKind.PERMISSION: {
        Action.APPROVE: "allow it, this once",
        Action.REJECT: "deny it",
    },
    ItemKind.DENIED: {
        Action.APPROVE: "allow exactly that from now on",
        Action.ANSWER: "tell the agent what to do instead",
        Action.REJECT: "stop the track",
    },
    ItemKind.USAGE_LIMIT: {
        Action.APPROVE: "try again",
        Action.REJECT: "stop the track",
    },
    ItemKind.LONG_WAIT: {
        Action.DISMISS: "let it wait",
        Action.APPROVE: "try again now",
        Action.REJECT: "stop the track",
    },
    ItemKind.SETUP: {
        Action.APPROVE: "run it again",
        Action.REJECT: "stop the track",
    },
    ItemKind.FAULT: {
        Action.APPROVE: "try again",
        Action.REJECT: "stop the track",
    },
}


def settle(track: Track, command: Settle, now: Instant) -> list[e.Event]:
    item, action = (
        next((item for item in track.inbox if item.id == command.id), None),
        command.action,
    )
    if item is None:
        return []
    if action not in CHOICES[item.kind]:
        choices = "; ".join(f"{name} to {does}" for name, does in CHOICES[item.kind].items())
        raise Refusal(f"{item.id} cannot be settled with {action}. Use {choices}.")
    return [e.ItemSettled(item.id, action, command.by), *consequences(track, item, command, now)]


def consequences(track: Track, item: Item, command: Settle, now: Instant) -> list[e.Event]:
    text = command.text
    match item.kind, command.action:
        case ItemKind.GUARD, Action.REJECT:
            return [
                finish(Outcome.TAMPERED, f"{command.by} refused the changed tests. {item.summary}")
            ]
        case ItemKind.PERMISSION, _:
            return [permit(track, now, allowed=command.action is Action.APPROVE)]
        case _, Action.REJECT:
            return [e.HaltRequested(Halt.STOP_NOW)]
        case ItemKind.DELIVERY | ItemKind.FEEDBACK, Action.APPROVE:
            [prompt] = (queued for queued in track.queue if queued.id == item.subject)
            return [e.PromptReturned(replace(prompt, doubtful=False, approved=True))]
        case ItemKind.DELIVERY | ItemKind.FEEDBACK, Action.ANSWER:
            return [e.PromptWithdrawn(item.subject), queue(track, "person", text)]
        case ItemKind.DELIVERY, Action.DISMISS:
            return [e.PromptWithdrawn(item.subject), queue(track, "go_on", prompts.GO_ON)]
        case ItemKind.DENIED, _:
            granted = command.action is Action.APPROVE
            return [
                e.DenialsSettled(granted),
                queue(track, "person", text or prompts.granted(track)),
            ]
        case ItemKind.LONG_WAIT, Action.APPROVE:
            return end_wait(track, now)
        case ItemKind.BLOCKED, _ if item in track.notices:
            return [e.ItemUnblocked(item.id, text or prompts.NO_ANSWER)]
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


def permit(track: Track, now: Instant, *, allowed: bool) -> e.Event:
    assert isinstance(track.phase, Working)
    return e.PermissionAnswered(allowed, track.phase.waited_by(now))


def report_preparation(track: Track, prepared: Prepared) -> list[e.Event]:
    setup, finished = prepared.setup, e.PreparationFinished(prepared.setup, prepared.litter)
    if setup is None or setup.passed or track.stopping:
        return [finished]
    summary = f"The set-up command `{headline(setup.name, 80)}` failed ({setup.summary})."
    return [finished, ask(track, ItemKind.SETUP, summary, setup.output)]


def report_blocked(track: Track, shelved: Shelved) -> list[e.Event]:
    blocked = track.phase
    assert isinstance(blocked, Shelving)
    summary = f'"{headline(blocked.title, 60)}": {blocked.summary}'
    evidence = f"{blocked.question}\n\nIts edits are set aside in {shelved.ref}."
    notice = notify(track, ItemKind.BLOCKED, summary, evidence)
    return [e.WorkSetAside(shelved.ref, notice.item.id), notice]


def report_fault(track: Track, fault: Faulted) -> list[e.Event]:
    """The phase stands still meanwhile, so that trying again starts the same effect."""
    if not track.stopping:
        return [ask(track, ItemKind.FAULT, headline(fault.error, 200), fault.error, fault.key)]
    if reaches_agent(track, fault.key):
        reason = f"stopped on request, but its agent may still be running: {fault.error}"
        return [e.TrackEnded(Conclusion(Outcome.STOPPED, reason))]
    return [finish(Outcome.STOPPED, f"stopped on request, after a fault: {fault.error}")]
