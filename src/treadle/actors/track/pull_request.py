"""A track's pull request: asking for it, and what follows once it is open."""

from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track import commands
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.event_builders import add_notice
from treadle.actors.track.state import Track
from treadle.errors import Refusal
from treadle.text.shorten import headline


def request(track: Track, command: m.RequestPull) -> list[e.Event]:
    """One that was cut off goes on."""
    name, assignment = track.name, track.assignment
    if not assignment.worktree:
        raise Refusal(
            f"{name} has no branch of its own: its work is in {assignment.workspace}. "
            "Only a track that was run with --worktree can have a pull request."
        )
    if assignment.watch:
        raise Refusal(f"{name} belongs to a watch, which opens its pull request.")
    commands.require_no_attempt(track)
    if track.remote.task == "pull_request":
        return []
    if not (track.inactive or track.resting):
        raise Refusal(f"{name} is at work. Wait for it, or first: treadle pause {name}")
    return [e.PullRequested(command.terms, command.by)]


def record(track: Track, opened: m.PullOpened) -> list[e.Event]:
    """Repair needs the daemon, so the track is handed to that."""
    events = [*withdraw_failure(track), e.PullPublished(opened.pull), e.RemoteTaskFinished()]
    if opened.no_repair:
        summary = f"CI repair could not be turned on: {headline(opened.no_repair, 200)}"
        events.append(add_notice(track, ItemKind.REPAIR, summary, opened.no_repair))
    elif opened.policy and not (track.repairs.enabled_or_closing or track.run.stopping):
        events += [*commands.change(track, {"detach": True}), e.RepairEnabled(opened.policy)]
    return events


def fail(track: Track, error: str) -> list[e.Event]:
    """The work is safe on its branch, so this holds nothing up."""
    summary = f"The pull request could not be opened or updated: {headline(error, 200)}"
    return [
        *withdraw_failure(track),
        e.RemoteTaskFinished(error),
        add_notice(track, ItemKind.UNPUBLISHED, summary, error),
    ]


def withdraw_failure(track: Track) -> list[e.Event]:
    stale = (one for one in track.inbox.notices if one.kind is ItemKind.UNPUBLISHED)
    return [e.ItemSettled(one.id, Action.DISMISS, "a later try") for one in stale]
