"""Going on in another workspace, perhaps on another machine. Only the log and the tree travel."""

from treadle.actors.inbox import Action, ItemKind
from treadle.actors.settings import Assignment
from treadle.actors.track import events as e
from treadle.actors.track import prompts
from treadle.actors.track.commands import change
from treadle.actors.track.event_builders import add_notice, end_wait, queue_prompt
from treadle.actors.track.inbox import KINDS
from treadle.actors.track.messages import Move, RemoteTaskDone
from treadle.actors.track.state import Checking, Paused, Track, Waiting, Working
from treadle.actors.turns import Ending, PromptDelivery
from treadle.engine.actor import Instant
from treadle.errors import Refusal
from treadle.text.shorten import headline


def move(track: Track, command: Move, now: Instant) -> list[e.Event]:
    """What was in flight is closed first, so a track can move from any phase."""
    dropped = (
        e.ItemSettled(item.id, Action.DISMISS, "a move")
        for item in (track.inbox.question, track.inbox.displaced)
        if item and KINDS[item.kind].local
    )
    if command.taken_over and not may_move(track):
        raise Refusal(f"{track.name} stays on the machine that has its workspace.")
    moved = e.TrackMoved(command.assignment, command.tree)
    afresh = abandon(track) if command.taken_over and track.assignment.machine else []
    return [*dropped, *cut_short(track, now), moved, *afresh, *change(track, command.changes)]


def relocate(track: Track, assignment: Assignment) -> list[e.Event]:
    """A session in a folder that has been renamed would go on using the old paths."""
    if assignment == track.assignment:
        return []
    stale = assignment.workspace != track.assignment.workspace and not track.session.discarded
    return [e.RepositoryMoved(assignment), *([e.SessionDiscarded()] if stale else [])]


def may_move(track: Track) -> bool:
    """Whether another machine may claim it, if no host has it.

    One that waits for a person gains nothing by it yet, and a repair's fix is on no remote.
    """
    if not track.assignment.anywhere:
        return False
    if track.assignment.machine is None:
        return True
    held = track.inbox.question or isinstance(track.phase, Paused) or track.repairs.attempt
    return not held and bool(track.assignment.pushes or not track.session.number)


def abandon(track: Track) -> list[e.Event]:
    """Between iterations, there is nothing to tell the agent."""
    events: list[e.Event] = [
        e.IterationAbandoned(track.iteration.number if track.iteration.open else 0)
    ]
    if track.iteration.open:
        events.append(queue_prompt(track, "task", *prompts.after_move(track)))
    return events


def finish_remote_task(done: RemoteTaskDone) -> list[e.Event]:
    pushed = [e.CheckpointPushed(done.checkpoint)] if done.checkpoint else []
    return [*pushed, e.RemoteTaskFinished(done.error)]


def fail_remote_task(track: Track, error: str) -> list[e.Event]:
    """Work is safe under its checkpoint, so a branch that cannot be pushed holds nothing up."""
    if track.remote.task != "push_branch" or any(
        one.kind is ItemKind.UNPUSHED for one in track.inbox.notices
    ):
        return [e.RemoteTaskFinished(error)]
    summary = f"The branch {track.assignment.branch} could not be pushed: {headline(error, 200)}"
    return [e.RemoteTaskFinished(error), add_notice(track, ItemKind.UNPUSHED, summary, error)]


def cut_short(track: Track, now: Instant) -> list[e.Event]:
    match track.phase:
        case Working(tokens=tokens, cost=cost):
            return [e.TurnEnded(Ending.INTERRUPTED, PromptDelivery.DELIVERED, 0, tokens, cost)]
        case Checking():
            return [e.RoundVoided("the track moved")]
        case Waiting("background"):
            return end_wait(track, now)
    return []
