"""Going on in another workspace, perhaps on another machine. Only the log and the tree travel."""

from treadle.actors.base import Instant
from treadle.actors.track import events as e
from treadle.actors.track.commands import change
from treadle.actors.track.messages import Move
from treadle.actors.track.state import Checking, Track, Waiting, Working
from treadle.actors.track.steps import end_wait
from treadle.actors.track.values import Action, ItemKind
from treadle.actors.turns import Delivery, Ending

LEFT_BEHIND = (ItemKind.PERMISSION, ItemKind.FAULT, ItemKind.SETUP)
"""Questions about a process or a folder of the old place."""


def move(track: Track, command: Move, now: Instant) -> list[e.Event]:
    """What was in flight is closed first, so a track can move from any phase."""
    dropped = (
        e.ItemSettled(item.id, Action.DISMISS, "a move")
        for item in (track.question, track.displaced)
        if item and item.kind in LEFT_BEHIND
    )
    moved = e.TrackMoved(command.assignment, command.tree)
    return [*dropped, *cut_short(track, now), moved, *change(track, command.changes)]


def cut_short(track: Track, now: Instant) -> list[e.Event]:
    match track.phase:
        case Working(tokens=tokens, cost=cost):
            return [e.TurnCounted(Ending.INTERRUPTED, Delivery.DELIVERED, 0, tokens, cost)]
        case Checking():
            return [e.RoundVoided("the track moved")]
        case Waiting("background"):
            return end_wait(track, now)
    return []
