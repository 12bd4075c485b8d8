"""Merging a commit into a track's worktree, for its agent to resolve.

A merge begins between iterations, when all the work is committed. The next iteration's agent is
told of it, and the commit of that iteration concludes it.
"""

from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.state import Track
from treadle.errors import Refusal


def request(track: Track, command: m.Merge) -> list[e.Event]:
    """It takes the place of any merge that has not begun."""
    if not track.assignment.worktree:
        raise Refusal(f"{track.name} works in your own checkout, so the merge is yours to make.")
    known = (track.merges.wanted, track.merges.current)
    if any(merge and merge.commit == command.commit for merge in known):
        return []
    return [e.MergeRequested(command.commit, command.branch, command.by, command.reason)]


def start_if_due(track: Track) -> list[e.Event]:
    """One that is under way is applied again to a worktree that may have been remade."""
    current = track.current_merge
    between = not track.iteration.open or track.item is not None  # Its work is committed too.
    due = not current.applied if current else track.wants_merge and between
    return [e.MergeStarted(track.step_id + 1)] if due else []
