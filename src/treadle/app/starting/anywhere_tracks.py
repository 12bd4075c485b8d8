from treadle.actors.settings import Assignment, Push, Settings
from treadle.actors.track.messages import Start
from treadle.adapters.git.remotes import Remote
from treadle.app.starting.request import with_anywhere_flags as implied
from treadle.app.starting.start import for_any_machine
from treadle.app.worktrees import require_own_repository

__all__ = ["implied", "offered", "require_own_repository"]


def offered(assignment: Assignment, remote: Remote, push: Push | None, github: str) -> Assignment:
    return for_any_machine(Start(assignment, Settings()), remote, push, github).assignment
