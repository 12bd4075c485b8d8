"""Telling this machine from the others that share a log."""

from dataclasses import dataclass

from treadle.actors.settings import Assignment
from treadle.adapters.home import Home
from treadle.engine.owner import Machine


@dataclass(frozen=True)
class Machines:
    home: Home
    several: bool
    """With SQLite there is only this one, wherever the log came from."""

    def is_here(self, machine: Machine | None) -> bool:
        """Whether its paths and pids are ours."""
        return self.same(machine, self.home.machine)

    def same(self, one: Machine | None, other: Machine | None) -> bool:
        if not self.several or one is None:
            return True
        return other is not None and one.id == other.id

    def began_in(self, assignment: Assignment, root: str) -> bool:
        """Whether a work tree of this machine is a track's workspace, or where it was started."""
        if assignment.anywhere and assignment.anywhere.started_in == root:
            return True
        paths = assignment.repository, assignment.workspace
        return root in paths and self.is_here(assignment.machine)
