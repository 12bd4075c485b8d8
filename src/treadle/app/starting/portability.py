from treadle.app.starting.preflight import PlannedWorktree, built_installs, editable_links
from treadle.app.starting.preflight import vet_worktree as vet
from treadle.app.starting.preflight import worktree_problems as problems

__all__ = ["PlannedWorktree", "built_installs", "editable_links", "problems", "vet"]
