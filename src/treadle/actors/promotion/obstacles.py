"""What keeps a track from being promoted, as far as its own state can tell."""

from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome


def obstacle(track: Track, *, force: bool = False) -> str:
    """Empty if there is none."""
    name, assignment = track.name, track.assignment
    if assignment.worktree is None or assignment.branch is None:
        return (
            f"{name} has no branch of its own: its work is in {assignment.workspace} "
            "already. Only a track that was run with --worktree can be promoted."
        )
    if assignment.worktree.base_branch is None:
        return (
            f"{name} did not start from a local branch. "
            f"Merge it where you want it: git merge {assignment.branch}"
        )
    if not track.conclusion:
        return f"{name} has not ended. Wait for it, or first: treadle stop {name} --now"
    if track.conclusion.outcome is Outcome.TAMPERED and not force:
        return (
            f"{name} ended as tampered: {track.conclusion.reason.rstrip('.')}. "
            f"Read its work with `treadle diff {name}`. To merge it all the same, add --force."
        )
    return ""
