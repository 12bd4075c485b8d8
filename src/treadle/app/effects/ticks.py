"""Treadle's own tick of an item that runs in parallel, whatever its agent did to the plan."""

import os
from typing import NamedTuple

from treadle.actors.plans import Plan
from treadle.actors.settings import Assignment
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.trees import TreeEntry, store
from treadle.adapters.plans.notes import from_root
from treadle.adapters.plans.ticking import with_tick
from treadle.errors import TreadleError


class TickedPlan(NamedTuple):
    path: str
    """From the repository's root."""
    mode: str
    data: bytes

    def store(self, git: Repository) -> TreeEntry:
        return store(git, os.fsdecode(self.data), self.mode)


def ticked_plan(git: Repository, assignment: Assignment, commit: str, plan: Plan) -> TickedPlan:
    """The file as a commit has it, with the plan's one item ticked. This blocks."""
    path = from_root(assignment, plan.path)
    entry = git.entry_at(commit, path)
    if entry is None or not entry.is_file:
        raise TreadleError(f"the plan {path} is gone from the commit {commit[:8]}. Put it back.")
    before = git.run("cat-file", "blob", entry.id).stdout
    return TickedPlan(path, entry.mode, with_tick(before, plan, plan.items[0].key))
