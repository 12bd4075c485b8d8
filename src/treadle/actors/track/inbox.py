"""Raising inbox items, and what follows when a person settles one."""

from msgspec.structs import replace

from treadle.actors.claims import Claim
from treadle.actors.inbox import Action, Item, ItemKind, Settle, check_choice
from treadle.actors.track import contract, prompts, repairs
from treadle.actors.track import events as e
from treadle.actors.track.messages import Prepared, Shelved
from treadle.actors.track.pending import reaches_agent
from treadle.actors.track.state import Shelving, Track, Working
from treadle.actors.track.steps import accept, ask, end_wait, finish, notify, queue
from treadle.actors.track.values import OF_REPAIR, Conclusion, Halt, Outcome
from treadle.engine.actor import Faulted, Instant
from treadle.errors import Refusal
from treadle.text.excerpts import headline


def settle(track: Track, command: Settle, now: Instant) -> list[e.Event]:
    item, action = (
        next((item for item in track.inbox if item.id == command.id), None),
        command.action,
    )
    if item is None:
        return []
    check_choice(item, action)
    return [e.ItemSettled(item.id, action, command.by), *consequences(track, item, command, now)]


def consequences(track: Track, item: Item, command: Settle, now: Instant) -> list[e.Event]:
    text = command.text
    match item.kind, command.action:
        case ItemKind.GUARD, _:
            return judge_changed_tests(track, item, command)
        case kind, _ if kind in OF_REPAIR:
            return repairs.settle(track, item, command)
        case ItemKind.PERMISSION, _:
            return [permit(track, now, allowed=command.action is Action.APPROVE)]
        case ItemKind.UNPUSHED, action:
            return [e.ChoreRequested("push_branch")] if action is Action.APPROVE else []
        case _, Action.REJECT:
            return [e.HaltRequested(Halt.STOP_NOW)]
        case ItemKind.CHECK, Action.APPROVE:
            return [e.BaselineDropped()]
        case ItemKind.DELIVERY, action if item in track.notices:
            again = queue(track, "person", text or item.evidence, said_by=command.by)
            return [] if action is Action.DISMISS else [again]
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
            return [e.PlanItemUnblocked(item.id, text or prompts.NO_ANSWER)]
        case ItemKind.BLOCKED, _:
            return [queue(track, "person", prompts.answer(item, text or prompts.NO_ANSWER))]
        case ItemKind.PLAN, _:
            return [judge_approach(track, item, command)]
    return []


def judge_changed_tests(track: Track, item: Item, command: Settle) -> list[e.Event]:
    match command.action:
        case Action.APPROVE:
            waiver = f"{command.by} allowed the changed tests. {item.summary}"
            return [accept(track, Claim.COMPLETE, unverified=waiver)]
        case Action.REJECT:
            refusal = f"{command.by} refused the changed tests. {item.summary}"
            return [finish(Outcome.TAMPERED, refusal)]
        case Action.ANSWER:
            return [queue(track, "person", f"{item.summary}\n\n{command.text}")]
    return []


def judge_approach(track: Track, item: Item, command: Settle) -> e.Event:
    if command.action is Action.APPROVE:
        return e.ApproachApproved(item.evidence)
    if track.drafts > track.settings.max_plan_iterations:
        raise Refusal(
            f"{track.name} has no revisions left. Approve or reject its approach, "
            f"or allow more: treadle resume {track.name} --max-plan-iterations N"
        )
    return queue(track, "person", prompts.revision(item, command.text))


def outdated(track: Track) -> list[e.Event]:
    """A blocked item of the plan that has been done after all needs no answer."""
    plan, progress = track.plan, track.accepted_progress
    if not (track.unanswered and plan and progress):
        return []
    done = track.unanswered - {item.key for item in contract.open_items(plan, progress)}
    return [
        event
        for blocked in track.blocked
        if blocked.key in done
        for event in (
            e.ItemSettled(blocked.item, Action.DISMISS, "a tick in the plan"),
            e.PlanItemUnblocked(blocked.item, prompts.NO_ANSWER),
        )
    ]


def permit(track: Track, now: Instant, *, allowed: bool) -> e.Event:
    assert isinstance(track.phase, Working)
    return e.PermissionAnswered(allowed, track.phase.waited_by(now))


def report_preparation(track: Track, prepared: Prepared) -> list[e.Event]:
    setup, finished = prepared.setup, e.PreparationFinished(prepared.setup)
    if setup is None or setup.passed or track.stopping:
        return [finished]
    summary = f"The set-up command `{headline(setup.name, 80)}` failed ({setup.summary})."
    return [finished, ask(track, ItemKind.SETUP, summary, setup.output)]


def report_blocked(track: Track, shelved: Shelved) -> list[e.Event]:
    blocked = track.phase
    assert isinstance(blocked, Shelving)
    summary = f'"{headline(blocked.title, 60)}": {blocked.summary}'
    where = "still in your files, and kept" if shelved.left else "set aside"
    evidence = f"{blocked.question}\n\nIts edits are {where} in {shelved.ref}."
    notice = notify(track, ItemKind.BLOCKED, summary, evidence)
    return [e.WorkSetAside(shelved.ref, notice.item.id, shelved.left), notice]


def report_fault(track: Track, fault: Faulted) -> list[e.Event]:
    """The phase stands still meanwhile, so that trying again starts the same effect."""
    if not track.stopping:
        summary = f"Internal error: {headline(fault.error, 200)}"
        return [ask(track, ItemKind.FAULT, summary, fault.error, fault.key)]
    if reaches_agent(track, fault.key):
        reason = f"stopped on request, but its agent may still be running: {fault.error}"
        return [e.TrackEnded(Conclusion(Outcome.STOPPED, reason))]
    return [finish(Outcome.STOPPED, f"stopped on request, after a fault: {fault.error}")]
