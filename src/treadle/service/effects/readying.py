"""Making a track's worktree fit to work in, before its first check."""

from pathlib import Path

import trio
from msgspec.structs import replace

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Prepared
from treadle.actors.track.pending import Prepare, RunCheck
from treadle.actors.track.settings import Assignment
from treadle.service.checks import run_check
from treadle.service.effects.site import Site
from treadle.service.starting.worktrees import linked_tree
from treadle.workspace.repository import Repository
from treadle.workspace.snapshots import Workspace


async def make_ready(
    site: Site, assignment: Assignment, workspace: Workspace, effect: Prepare
) -> Prepared:
    """The files that are copied in or set up are litter, so they are never committed."""
    tree, begun = linked_tree(assignment, site.environment), site.spool / f"{effect.key}.begun"

    def furnish() -> bool:
        tree.make(assignment.first_commit)
        if not begun.exists():
            if tree.readiness.exists():
                return False
            workspace.snapshot(effect.litter)
            begun.touch()
        folder = Path(assignment.repository, assignment.subfolder)
        tree.copy(Repository(folder, site.environment).untracked(effect.copy))
        return True

    if not await trio.to_thread.run_sync(furnish):
        return Prepared(effect.key)
    setup = await set_up(site, assignment, effect.setup) if effect.setup else None
    swept = await trio.to_thread.run_sync(workspace.sweep, effect.litter)
    if setup is None or setup.passed:
        await trio.to_thread.run_sync(lambda: tree.readiness.touch())
    return Prepared(effect.key, setup, swept.litter)


async def set_up(site: Site, assignment: Assignment, setup: RunCheck) -> CheckResult:
    """One that a lapse of the lease has ended did not fail, and is run again."""
    while True:
        checked = await run_check(site, assignment, setup)
        if (exited := site.job(setup.key).exit()) is None or exited.cause != "lapsed":
            return checked.result
        setup = replace(setup, key=f"{setup.key}+")
