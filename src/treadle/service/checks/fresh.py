"""Furnishing a fresh checkout, and running the set-up and the checks in it."""

import trio
from msgspec.structs import replace

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.settings import Assignment
from treadle.service.checks import run_check
from treadle.service.containment.isolation import lend_installs
from treadle.service.effects.site import Site
from treadle.workspace.checkouts import Checkout
from treadle.workspace.outside import Outside, link
from treadle.workspace.snapshots import Workspace


async def run_in_checkout(
    site: Site, checkout: Checkout, effect: RunCheck, track: Assignment
) -> Checked:
    """Its output names the track's own workspace, since the checkout will be gone."""
    if not checkout.stands:
        await site.job(effect.key).end()
        gone = CheckResult(
            effect.check.name, False, "its checkout has gone", attempt=effect.attempt
        )
        return Checked(effect.key, gone, cut=True)
    checked = await run_check(site.at(checkout.root), checkout.workspace, effect)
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
