"""A track's inbox: raising items, and each kind's choices with what follows from them."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.claims import Claim
from treadle.actors.inbox import (
    CHECK,
    Action,
    Choice,
    Item,
    ItemKind,
    Option,
    Settle,
    Settlement,
    check_choice,
    choices_of,
    nothing_more,
    words_of,
)
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track import events as e
from treadle.actors.track import evidence, plan_rules, prompts, repairs, wording
from treadle.actors.track.event_builders import (
    accept,
    add_notice,
    ask,
    decide_outcome,
    end_wait,
    queue_prompt,
)
from treadle.actors.track.item_protocol import ItemControls
from treadle.actors.track.messages import EditsSetAside, Prepared
from treadle.actors.track.pending import is_session_effect
from treadle.actors.track.state import (
    DraftApproach,
    Finishing,
    ItemInHand,
    SettingAside,
    Track,
    Working,
)
from treadle.actors.track.values import Conclusion, Halt, Outcome, Waiver
from treadle.engine.actor import Faulted, Instant
from treadle.errors import Refusal
from treadle.text.shorten import headline

# Raising items, and withdrawing them.


def outdated(track: Track) -> list[e.Event]:
    """A blocked item of the plan that has been done or dropped after all needs no answer."""
    plan, progress = track.plan, track.accepted_progress
    if not (track.run.unanswered and plan and progress):
        return []
    done = track.run.unanswered - {item.key for item in plan_rules.open_items(plan, progress)}
    return [
        event
        for blocked in track.run.blocked
        if blocked.key in done
        for event in (
            e.ItemSettled(blocked.inbox_id, Action.DISMISS, "a change in the plan"),
            e.PlanItemUnblocked(blocked.inbox_id, prompts.NO_ANSWER),
        )
    ]


def permit(track: Track, now: Instant, *, allowed: bool) -> e.Event:
    assert isinstance(track.phase, Working)
    return e.PermissionAnswered(allowed, track.phase.waited_by(now))


def report_preparation(track: Track, prepared: Prepared) -> list[e.Event]:
    setup, finished = prepared.setup, e.PreparationFinished(prepared.setup)
    if setup is None or setup.passed or track.run.stopping:
        return [finished]
    summary = f"The set-up command `{headline(setup.name, 80)}` failed ({setup.summary})."
    return [finished, ask(track, ItemKind.SETUP, summary, setup.output)]


def report_blocked(track: Track, set_aside: EditsSetAside) -> list[e.Event]:
    blocked = track.phase
    assert isinstance(blocked, SettingAside)
    ref, left, edited = set_aside.ref, set_aside.edits_left, set_aside.edited
    if blocked.cause == "dropped" or track.item:  # An item's track leaves the asking to the whole.
        return [e.WorkSetAside(ref, "", left, edited)]
    notice = set_aside_notice(track, blocked, ref, edited=edited, left=left)
    return [e.WorkSetAside(ref, notice.item.id, left, edited), notice]


def set_aside_notice(
    track: Track, blocked: SettingAside, ref: str, *, edited: bool, left: bool = False
) -> e.PersonNotified:
    summary = f'"{headline(blocked.title, 60)}": {blocked.summary}'
    where = "still in your files, and kept" if left else "set aside"
    edits = f"Its edits are {where} in {ref}." if edited else ""
    if left:
        edits += " A check that they broke cannot hold later items back."
    plan = plan_rules.with_added_items(track)
    assert plan is not None
    name = next(item.name for item in plan.items if item.key == blocked.key)
    skip = f"To drop the item: treadle skip {track.name} {shlex.quote(name)}"
    details = "\n\n".join(filter(None, [blocked.question, edits, skip]))
    kind = ItemKind.FAILED_ITEM if blocked.cause == "failed" else ItemKind.BLOCKED
    return add_notice(track, kind, summary, details)


def ask_about_failures(track: Track) -> e.Event:
    failed = track.failed_alike
    count, last = len(failed), failed[-1].question
    summary = f"{count} items in a row failed in the same way, so the cause may be none of them."
    titles = "\n".join(f"- {headline(one.title)} ({one.inbox_id})" for one in failed)
    return ask(track, ItemKind.REPEATED_FAILURE, summary, f"{titles}\n\n{last}".strip())


def report_fault(track: Track, fault: Faulted) -> list[e.Event]:
    """The phase stands still meanwhile, so that trying again starts the same effect."""
    if not track.run.stopping:
        summary = f"Internal error: {headline(fault.error, 200)}"
        return [ask(track, ItemKind.FAULT, summary, fault.error, fault.key)]
    if is_session_effect(track, fault.key) or not all(one.rests for one in track.parallel.items):
        reason = f"stopped on request, but its agent may still be running: {fault.error}"
        return [e.TrackEnded(Conclusion(Outcome.STOPPED, reason))]
    stopped = decide_outcome(Outcome.STOPPED, f"stopped on request, after a fault: {fault.error}")
    return [e.TeardownFinished(), stopped] if isinstance(track.phase, Finishing) else [stopped]


# What follows from each choice.


def stop(track: Track, chosen: Settlement) -> list[e.Event]:
    return [e.HaltRequested(Halt.STOP_NOW)]


def send_prompt(track: Track, chosen: Settlement) -> list[e.Event]:
    [prompt] = (queued for queued in track.queue if queued.id == chosen.item.subject)
    return [e.PromptRequeued(replace(prompt, maybe_delivered=False, approved=True))]


def replace_prompt(track: Track, chosen: Settlement) -> list[e.Event]:
    return [e.PromptWithdrawn(chosen.item.subject), queue_prompt(track, "person", chosen.text)]


def settle_delivery(track: Track, chosen: Settlement) -> list[e.Event]:
    """A notice is about words that have left the queue. Those of a question are still in it."""
    item, action = chosen.item, chosen.action
    if item in track.inbox.notices:
        again = queue_prompt(track, "person", chosen.text or item.evidence, said_by=chosen.by)
        return [] if action is Action.DISMISS else [again]
    if action is Action.DISMISS:
        return [e.PromptWithdrawn(item.subject), queue_prompt(track, "go_on", prompts.GO_ON)]
    return (send_prompt if action is Action.APPROVE else replace_prompt)(track, chosen)


def unblock(track: Track, chosen: Settlement) -> list[e.Event]:
    answer = chosen.text or prompts.NO_ANSWER
    if chosen.item in track.inbox.notices:
        return [e.PlanItemUnblocked(chosen.item.id, answer)]
    return [queue_prompt(track, "person", prompts.answer(chosen.item, answer))]


def retry_item(track: Track, chosen: Settlement) -> list[e.Event]:
    return [e.PlanItemUnblocked(chosen.item.id, chosen.text or prompts.TRY_AGAIN)]


def retry_failed_items(track: Track, chosen: Settlement) -> list[e.Event]:
    return [
        event
        for one in track.failed_alike
        for event in (
            e.ItemSettled(one.inbox_id, chosen.action, chosen.by),
            e.PlanItemUnblocked(one.inbox_id, chosen.text or prompts.TRY_AGAIN),
        )
    ]


def approve_approach(track: Track, chosen: Settlement) -> list[e.Event]:
    return [e.ApproachApproved(chosen.item.evidence)]


def out_of_revisions(track: Track) -> bool:
    goal = track.run.goal
    return isinstance(goal, DraftApproach) and goal.drafts > track.settings.max_plan_iterations


def revise_approach(track: Track, chosen: Settlement) -> list[e.Event]:
    if out_of_revisions(track):
        raise Refusal(
            f"{track.name} has no revisions left. Approve or reject its approach, "
            f"or allow more: treadle resume {track.name} --max-plan-iterations N"
        )
    return [queue_prompt(track, "person", prompts.revision(chosen.item, chosen.text))]


def allow_changed_tests(track: Track, chosen: Settlement) -> list[e.Event]:
    reason = f"{chosen.by} allowed the changed tests. {chosen.item.summary}"
    waiver = Waiver(reason, evidence.changes_to_tests(track).all.names)
    return [e.ChangesWaived(waiver), accept_held(track, reason)]


def overrule_review(track: Track, chosen: Settlement) -> list[e.Event]:
    return [accept_held(track, f"{chosen.by} accepted it without a passing review")]


def accept_held(track: Track, reason: str) -> e.Event:
    return accept(track, track.iteration.claim or Claim.COMPLETE, unverified=reason)


def refuse_changed_tests(track: Track, chosen: Settlement) -> list[e.Event]:
    refusal = f"{chosen.by} refused the changed tests. {chosen.item.summary}"
    return [decide_outcome(Outcome.TAMPERED, refusal)]


def send_back(track: Track, chosen: Settlement) -> list[e.Event]:
    review = track.iteration.findings.review
    return [queue_prompt(track, "person", chosen.item.summary, review or "", chosen.text)]


def answer_permission(track: Track, chosen: Settlement) -> list[e.Event]:
    return [permit(track, chosen.now, allowed=chosen.action is Action.APPROVE)]


def settle_denials(track: Track, chosen: Settlement) -> list[e.Event]:
    settled = e.DenialsSettled(granted=chosen.action is Action.APPROVE)
    return [settled, queue_prompt(track, "person", chosen.text or prompts.granted(track))]


def stop_waiting(track: Track, chosen: Settlement) -> list[e.Event]:
    return end_wait(track, chosen.now)


def push_again(track: Track, chosen: Settlement) -> list[e.Event]:
    return [e.RemoteTaskRequested("push_branch")]


def request_pull_again(track: Track, chosen: Settlement) -> list[e.Event]:
    return [] if track.remote.task else [e.PullRequested(track.remote.pull_terms, chosen.by)]


def check_again(track: Track, chosen: Settlement) -> list[e.Event]:
    return [e.BaselineDropped()]


def cancel_repair(track: Track, chosen: Settlement) -> list[e.Event]:
    return repairs.cancel(track, chosen.by)


class Kind(NamedTuple):
    """All that a track knows of one kind of item."""

    options: Mapping[Action, Option[Track, e.Event]]
    depends_on: tuple[str, ...] = ()
    """A change to one of these settings withdraws the question, which may then be asked anew."""
    answered_by_say: bool = False
    approved_by_resume: bool = False
    holds_claim: bool = False
    """An answer sends the claim back. `evolve` reads this, so it can never change."""
    local: bool = False
    """It is about a process or a folder, so it is withdrawn when the track moves."""
    outlasts_run: bool = False
    """It stays in the inbox when the track ends. `evolve` reads this, so it can never change."""


STOP = Option(wording.STOP_TRACK, stop)
CLEAR: Option[Track, e.Event] = Option("clear this", nothing_more)

KINDS = {
    ItemKind.DELIVERY: Kind(
        {
            Action.APPROVE: Option("send the prompt again", settle_delivery),
            Action.DISMISS: Option(
                "take it as delivered, and tell the agent to go on", settle_delivery
            ),
            Action.ANSWER: Option("send your own text in its place", settle_delivery),
            Action.REJECT: STOP,
        }
    ),
    ItemKind.BLOCKED: Kind(
        {
            Action.ANSWER: Option("answer the agent", unblock),
            Action.DISMISS: Option("tell the agent to go on without an answer", unblock),
            Action.REJECT: STOP,
        },
        answered_by_say=True,
    ),
    ItemKind.FAILED_ITEM: Kind(
        {
            Action.ANSWER: Option("try the item again, with your notes", retry_item),
            Action.APPROVE: Option("try the item again", retry_item),
            Action.REJECT: STOP,
        }
    ),
    ItemKind.REPEATED_FAILURE: Kind(
        {
            Action.APPROVE: Option("try these items again", retry_failed_items),
            Action.ANSWER: Option("try these items again, with your notes", retry_failed_items),
            Action.DISMISS: Option("leave them set aside, and go on with the rest", nothing_more),
            Action.REJECT: STOP,
        },
        approved_by_resume=True,
    ),
    ItemKind.PLAN_FILE: Kind(
        {Action.APPROVE: Option("read it again", nothing_more), Action.REJECT: STOP},
        approved_by_resume=True,
        local=True,
    ),
    ItemKind.APPROACH: Kind(
        {
            Action.APPROVE: Option("have the agent carry it out", approve_approach),
            Action.ANSWER: Option("ask for a revision, with your notes", revise_approach),
            Action.REJECT: STOP,
        },
        depends_on=("plan_first",),
    ),
    ItemKind.CORRECTION: Kind(
        {
            Action.APPROVE: Option("send it", send_prompt),
            Action.ANSWER: Option("send your own text in its place", replace_prompt),
            Action.REJECT: STOP,
        },
        answered_by_say=True,
        depends_on=("checks", "interaction"),
    ),
    ItemKind.GUARD: Kind(
        {
            Action.APPROVE: Option(
                "allow these changes: complete, but not verified", allow_changed_tests
            ),
            Action.ANSWER: Option("send the work back, with your notes", send_back),
            Action.DISMISS: Option(
                "judge the claim again, with the files as they are now", nothing_more
            ),
            Action.REJECT: Option(wording.END_AS_TAMPERED, refuse_changed_tests),
        },
        depends_on=("checks", "guard", "allow_test_changes", "review"),
        holds_claim=True,
    ),
    ItemKind.FAILED_REVIEW: Kind(
        {
            Action.APPROVE: Option("accept the work, but not as verified", overrule_review),
            Action.ANSWER: Option("send the work back, with your notes", send_back),
            Action.DISMISS: Option("check and review the work again", nothing_more),
            Action.REJECT: STOP,
        },
        depends_on=("checks", "review", "reviewer"),
        holds_claim=True,
    ),
    ItemKind.PERMISSION: Kind(
        {
            Action.APPROVE: Option("allow it, this once", answer_permission),
            Action.REJECT: Option("deny it", answer_permission),
        },
        local=True,
    ),
    ItemKind.DENIED: Kind(
        {
            Action.APPROVE: Option("allow exactly that from now on", settle_denials),
            Action.ANSWER: Option("tell the agent what to do instead", settle_denials),
            Action.REJECT: STOP,
        },
        answered_by_say=True,
        depends_on=("agent", "agent_command", "permissions", "block_tools"),
    ),
    ItemKind.USAGE_LIMIT: Kind(
        {Action.APPROVE: Option("try again", nothing_more), Action.REJECT: STOP},
        approved_by_resume=True,
    ),
    ItemKind.LONG_WAIT: Kind(
        {
            Action.DISMISS: Option("let it wait", nothing_more),
            Action.APPROVE: Option("try again now", stop_waiting),
            Action.REJECT: STOP,
        }
    ),
    ItemKind.REVIEW: Kind(
        {
            Action.APPROVE: Option("push it", repairs.approve_push),
            Action.REJECT: Option("set it aside", repairs.tell_repair),
        },
        outlasts_run=True,
    ),
    ItemKind.OBSTACLE: Kind(
        {
            Action.APPROVE: Option(
                "look again, and go on if the way is clear", repairs.tell_repair
            ),
            Action.REJECT: Option("give up on this commit", repairs.tell_repair),
        },
        outlasts_run=True,
    ),
    ItemKind.ACCESS: Kind(
        {
            Action.APPROVE: Option("look again now", nothing_more),
            Action.REJECT: Option("cancel repair", cancel_repair),
        },
        outlasts_run=True,
    ),
    ItemKind.REPAIR: Kind(
        {
            Action.DISMISS: CLEAR,
            Action.REJECT: Option("cancel repair, if it is still in force", cancel_repair),
        },
        outlasts_run=True,
    ),
    ItemKind.UNPUSHED: Kind(
        {
            Action.APPROVE: Option("try the push again", push_again),
            Action.REJECT: Option("leave the remote's branch as it is", nothing_more),
        },
        outlasts_run=True,
    ),
    ItemKind.UNPUBLISHED: Kind(
        {Action.APPROVE: Option("try again", request_pull_again), Action.DISMISS: CLEAR},
        outlasts_run=True,
    ),
    ItemKind.SETUP: Kind(
        {Action.APPROVE: Option("run it again", nothing_more), Action.REJECT: STOP},
        approved_by_resume=True,
        local=True,
    ),
    ItemKind.CHECK: Kind(
        {
            Action.APPROVE: Option("try the checks again", check_again),
            Action.DISMISS: Option("go on: the agent is to supply what is missing", nothing_more),
            Action.REJECT: STOP,
        },
        approved_by_resume=True,
    ),
    ItemKind.WITHHELD: Kind({Action.DISMISS: CLEAR}, outlasts_run=True),
    ItemKind.OVERWRITTEN: Kind({Action.DISMISS: CLEAR}, outlasts_run=True),
    ItemKind.FAULT: Kind(
        {Action.APPROVE: Option("try again", nothing_more), Action.REJECT: STOP},
        approved_by_resume=True,
        local=True,
    ),
}


def settle(track: Track, command: Settle, now: Instant) -> list[e.Event]:
    item = next((item for item in track.inbox if item.id == command.id), None)
    if item is None:
        return []
    options, action = KINDS[item.kind].options, command.action
    check_choice(command, words_of(options))
    if is_mirror(track, item):
        return [e.ItemSettled(item.id, action, command.by), *pass_on(track, item, command)]
    chosen = Settlement(item, action, command.by, command.text, now)
    return [e.ItemSettled(item.id, action, command.by), *options[action].decide(track, chosen)]


def is_mirror(track: Track, item: Item) -> bool:
    """Whether it stands for one that an item's track has raised."""
    return item.subject.startswith(f"{track.name}{ITEM_MARK}")


def pass_on(track: Track, mirror: Item, command: Settle) -> list[e.Event]:
    answer, asker = replace(command, id=mirror.subject), mirror.subject.rpartition(".")[0]
    return [
        steered(one, replace(one.controls, answers=(*one.controls.answers, answer)))
        for one in track.parallel.items
        if one.worker.track == asker
    ]


def steered(one: ItemInHand, controls: ItemControls) -> e.Event:
    return e.ItemSteered(one.number, replace(controls, version=one.controls.version + 1))


def choices_for(track: Track, item: Item) -> tuple[Choice, ...]:
    """The commands that settle an item, as things stand."""
    effects, resume = words_of(KINDS[item.kind].options), f"treadle resume {track.name}"
    if item.kind is ItemKind.APPROACH and out_of_revisions(track):
        effects[Action.ANSWER] = f"no revisions are left. First: {resume} --max-plan-iterations N"
    policy = track.repairs.policy
    if item.kind is ItemKind.REVIEW and policy and policy.hands_off:
        del effects[Action.APPROVE]  # Its summary says how to push by hand.
    choices = choices_of(item, effects)
    if (
        item.kind is ItemKind.CORRECTION
        and track.settings.interaction == "tweak"
        and track.iteration.rejected
    ):
        effect = "replace the checks, and judge the claim again"
        choices += (Choice(CHECK, f"{resume} --check CMD", effect),)
    return choices
