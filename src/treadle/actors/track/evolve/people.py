"""Approaches and inbox items."""

from typing import get_args

from msgspec.structs import replace

from treadle.actors.inbox import Action, ItemKind
from treadle.actors.outbox import OutboxEvent
from treadle.actors.track import events as e
from treadle.actors.track.evolve.table import closing, implying, on
from treadle.actors.track.news import of_item
from treadle.actors.track.state import (
    Blocked,
    Ready,
    Shelving,
    Track,
    Tries,
    Working,
)


@on(e.ApproachDrafted)
def approach_drafted(track: Track, event: e.ApproachDrafted) -> Track:
    return replace(track, draft=event.text)


@on(e.DraftChecked)
def draft_checked(track: Track, event: e.DraftChecked) -> Track:
    return replace(track, phase=Ready(), draft="", drafts=track.drafts + 1)


@on(e.ApproachApproved)
def approach_approved(track: Track, event: e.ApproachApproved) -> Track:
    session = replace(track.session, retired=True)
    track = replace(track, approach=event.text, on_approach=track.spent)
    return replace(track, session=session, tries=Tries(), stalls=0)


@on(e.PersonAsked)
def person_asked(track: Track, event: e.PersonAsked) -> Track:
    displaced = track.displaced if track.fault else track.question
    track = track if event.item.kind is ItemKind.PERMISSION else closing(track)
    track = replace(track, has_slot=track.has_slot and not isinstance(track.phase, Ready))
    track = replace(track, question=event.item, displaced=displaced, items=track.items + 1)
    return implying(track, lambda: of_item(track, event.item))


@on(e.PersonNotified)
def person_notified(track: Track, event: e.PersonNotified) -> Track:
    track = replace(track, notices=(*track.notices, event.item), items=track.items + 1)
    return implying(track, lambda: of_item(track, event.item))


@on(e.PermissionAsked)
def permission_asked(track: Track, event: e.PermissionAsked) -> Track:
    assert isinstance(track.phase, Working)
    phase = replace(track.phase, asking=(event.request, event.since))
    return replace(track, phase=phase, revision=track.revision + 1)


@on(e.PermissionAnswered)
def permission_answered(track: Track, event: e.PermissionAnswered) -> Track:
    turn = track.phase
    assert isinstance(turn, Working)
    assert turn.asking is not None
    answers = (*turn.answers, (turn.asking[0], event.allowed))
    phase = replace(turn, asking=None, answers=answers, waited=event.waited)
    return replace(track, phase=phase, revision=track.revision + 1)


@on(e.DenialsSettled)
def denials_settled(track: Track, event: e.DenialsSettled) -> Track:
    granted = track.granted + track.denied if event.granted else track.granted
    return replace(track, granted=granted, denied=(), tries=replace(track.tries, corrections=0))


@on(e.PlanItemBlocked)
def plan_item_blocked(track: Track, event: e.PlanItemBlocked) -> Track:
    phase = Shelving(event.key, event.title, event.summary, event.question)
    return replace(track, phase=phase, session=replace(track.session, retired=True))


@on(e.WorkSetAside)
def work_set_aside(track: Track, event: e.WorkSetAside) -> Track:
    item = track.phase
    assert isinstance(item, Shelving)
    assert track.baseline is not None
    base, left = track.baseline.tree, event.left
    blocked = Blocked(item.key, item.title, item.question, base, event.ref, event.item, left=left)
    others = (other for other in track.blocked if other.key != item.key)
    track = replace(track, blocked=(*others, blocked), edits_left=left)
    return replace(track, phase=Ready(), iteration_open=False, has_slot=False)


@on(e.PlanItemUnblocked)
def plan_item_unblocked(track: Track, event: e.PlanItemUnblocked) -> Track:
    blocked = (
        replace(one, answer=event.answer) if one.item == event.item else one
        for one in track.blocked
    )
    return replace(track, blocked=tuple(blocked))


def outbox_changed(track: Track, event: OutboxEvent) -> Track:
    return replace(track, outbox=track.outbox.evolve(event))


for kind in get_args(OutboxEvent):
    on(kind)(outbox_changed)


@on(e.ItemSettled)
def item_settled(track: Track, event: e.ItemSettled) -> Track:
    if track.question is None or track.question.id != event.id:
        return notice_settled(track, event)
    sent_back = track.question.kind is ItemKind.GUARD and event.action is Action.ANSWER
    if track.question.kind is ItemKind.USAGE_LIMIT:  # A person may have topped up either agent.
        benched = track.benched and replace(track.benched, free_at=0)
        track = replace(track, benched=benched, tries=replace(track.tries, usage_waits=0))
    claim = None if sent_back else track.claim
    return replace(track, question=track.displaced, displaced=None, claim=claim)


def notice_settled(track: Track, event: e.ItemSettled) -> Track:
    """A blocked item that is rejected can get no answer, so it is tried again if work goes on."""
    if event.action is Action.REJECT:
        track = replace(track, blocked=tuple(one for one in track.blocked if one.item != event.id))
    return replace(track, notices=tuple(item for item in track.notices if item.id != event.id))
