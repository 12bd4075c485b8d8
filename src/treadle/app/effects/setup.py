"""Making a track's worktree fit to work in, before its first check."""

import json

import trio
from msgspec.structs import replace

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Prepared
from treadle.actors.track.pending import Prepare, RunCheck
from treadle.adapters.git.snapshots import Workspace
from treadle.app.effects.checks import run_check
from treadle.app.effects.context import EffectContext
from treadle.app.worktrees import linked_tree


async def make_ready(context: EffectContext, workspace: Workspace, effect: Prepare) -> Prepared:
    """The files that are copied in or set up count as a check's, so they are never committed."""
    assignment, begun = workspace.assignment, context.spool / f"{effect.key}.begun"
    tree = linked_tree(assignment, context.environment)
    recipe = json.dumps([effect.copy, effect.setup and effect.setup.check.command])

    def populate() -> bool:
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

    if not await trio.to_thread.run_sync(populate):
        return Prepared(effect.key)
    setup = await set_up(context, workspace, effect.setup) if effect.setup else None
    await trio.to_thread.run_sync(lambda: finish(ready=setup is None or setup.passed))
    return Prepared(effect.key, setup)


async def set_up(context: EffectContext, workspace: Workspace, setup: RunCheck) -> CheckResult:
    """One that a lapse of the lease has ended did not fail, and is run again."""
    while True:
        checked = await run_check(context, workspace, setup)
        if (exited := context.job(setup.key).exit()) is None or exited.cause != "lapsed":
            return checked.result
        setup = replace(setup, key=f"{setup.key}+")
