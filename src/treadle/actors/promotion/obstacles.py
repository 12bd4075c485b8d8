"""What keeps a track from being promoted, as far as its own state can tell."""

from treadle.actors.track.state import Track


def obstacle(track: Track) -> str:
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
    return ""
