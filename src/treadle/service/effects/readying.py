"""Making a track's worktree fit to work in, before its first check."""

import json

import trio
from msgspec.structs import replace

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Prepared
from treadle.actors.track.pending import Prepare, RunCheck
from treadle.service.checks import run_check
from treadle.service.effects.site import Site
from treadle.service.starting.worktrees import linked_tree
from treadle.workspace.snapshots import Workspace


async def make_ready(site: Site, workspace: Workspace, effect: Prepare) -> Prepared:
    """The files that are copied in or set up count as a check's, so they are never committed."""
    assignment, begun = workspace.assignment, site.spool / f"{effect.key}.begun"
    tree = linked_tree(assignment, site.environment)
    recipe = json.dumps([effect.copy, effect.setup and effect.setup.check.command])

    def furnish() -> bool:
        tree.make(assignment.first_commit)
        if not begun.exists():
            if tree.readiness.exists() and tree.readiness.read_text() in (recipe, ""):
                return False
            workspace.snapshot()
            begun.touch()
        workspace.ledger.timeline.hand_to("check")
        tree.copy([*workspace.privacy.copied])
        return True

    def finish(*, ready: bool) -> None:
        workspace.ledger.timeline.hand_to("person")
        workspace.snapshot()
        if ready:
            tree.readiness.write_text(recipe)

    if not await trio.to_thread.run_sync(furnish):
        return Prepared(effect.key)
    setup = await set_up(site, workspace, effect.setup) if effect.setup else None
    await trio.to_thread.run_sync(lambda: finish(ready=setup is None or setup.passed))
    return Prepared(effect.key, setup)


async def set_up(site: Site, workspace: Workspace, setup: RunCheck) -> CheckResult:
    """One that a lapse of the lease has ended did not fail, and is run again."""
    while True:
        checked = await run_check(site, workspace, setup)
        if (exited := site.job(setup.key).exit()) is None or exited.cause != "lapsed":
            return checked.result
        setup = replace(setup, key=f"{setup.key}+")
