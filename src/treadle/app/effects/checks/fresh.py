"""Filling a fresh checkout, and running the set-up and the checks in it."""

import trio
from msgspec.structs import replace

from treadle.actors.checks import CheckResult
from treadle.actors.settings import Assignment
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck
from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.outside import Outside, link
from treadle.adapters.git.snapshots import Workspace
from treadle.adapters.isolation import lend_installs
from treadle.app.effects.checks import run_check
from treadle.app.effects.context import EffectContext


async def run_in_checkout(
    context: EffectContext, checkout: Checkout, effect: RunCheck, track: Assignment
) -> Checked:
    """Its output names the track's own workspace, since the checkout will be gone."""
    if not checkout.exists:
        await context.job(effect.key).end()
        gone = CheckResult(
            effect.check.name, False, "its checkout has gone", attempt=effect.attempt
        )
        return Checked(effect.key, gone, cut=True)
    checked = await run_check(context.at(checkout.root), checkout.workspace, effect)
    if effect.setting_up:
        await trio.to_thread.run_sync(checkout.mark_ready)
    output = checked.result.output.replace(str(checkout.root), track.workspace)
    return replace(checked, result=replace(checked.result, output=output))


def stand_in_for_setup(
    checkout: Checkout, workspace: Workspace, outside: Outside, *, leftovers: bool = False
) -> None:
    """With no set-up to run, lend the submodules, the dependencies and a person's own files."""
    root, in_place = workspace.git.folder, not workspace.assignment.worktree
    for module in workspace.index.gitlinks:
        inner, wanted = workspace.git.at(module), checkout.git.object_at("HEAD", module)
        if not (root / module / ".git").exists() or inner.head().commit != wanted:
            continue
        if any(place.startswith(f"{module}/") for place in outside.strays):
            inner.run("checkout-index", "--all", f"--prefix={checkout.root / module}/")
        else:
            link(root, checkout.root, module)
    outside.lend(checkout.root, personal=in_place, leftovers=leftovers)
    if in_place:
        checkout.link_siblings(root)
    else:
        lend_installs(root, checkout.root)
