"""Approaches and inbox items."""

from msgspec.structs import replace

from treadle.actors.track import events as e
from treadle.actors.track.evolve.table import closing, on
from treadle.actors.track.state import (
    Ready,
    Track,
    Tries,
)
from treadle.actors.track.values import Action, ItemKind


@on(e.ApproachDrafted)
def approach_drafted(track: Track, event: e.ApproachDrafted) -> Track:
    return replace(track, draft=event.text)


@on(e.DraftChecked)
def draft_checked(track: Track, event: e.DraftChecked) -> Track:
    return replace(track, phase=Ready(), draft="", drafts=track.drafts + 1)


@on(e.ApproachApproved)
def approach_approved(track: Track, event: e.ApproachApproved) -> Track:
    session = replace(track.session, retired=True)
    return replace(track, approach=event.text, session=session, tries=Tries(), stalls=0)


@on(e.PersonAsked)
def person_asked(track: Track, event: e.PersonAsked) -> Track:
    shelved = track.question if track.question and not track.fault else None
    return replace(closing(track), question=event.item, shelved=shelved, items=track.items + 1)


@on(e.ItemSettled)
def item_settled(track: Track, event: e.ItemSettled) -> Track:
    assert track.question is not None
    sent_back = track.question.kind is ItemKind.GUARD and event.action is Action.ANSWER
    claim = None if sent_back else track.claim
    return replace(track, question=track.shelved, shelved=None, claim=claim)
