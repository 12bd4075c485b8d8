"""Running checks in a place that has a set-up, and undoing that with the teardown command."""

import msgspec
import trio
from msgspec.structs import replace

from treadle.actors.checks import Check, CheckResult, Command
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck, TearDown
from treadle.adapters.git.checkouts import Checkout
from treadle.adapters.git.snapshots import Workspace
from treadle.app.effects.checks import run_check
from treadle.app.effects.context import EffectContext
from treadle.engine.actor import Value
from treadle.engine.jobs.spool import new_token
from treadle.files import replacing

TEARDOWN_SECONDS = 5 * 60  # A track cannot end, or be stopped, until its teardown has.


async def run_in_workspace(
    context: EffectContext, workspace: Workspace, effect: RunCheck
) -> Checked:
    if effect.setting_up:
        await note_setup(context, workspace, effect)
    return await run_check(context, workspace, effect)


async def run_in_checkout(
    context: EffectContext,
    checkout: Checkout,
    effect: RunCheck,
    track: Assignment,
    *,
    own_ports: bool = False,
) -> Checked:
    """Its output names the track's own workspace, since the checkout will be gone.

    A checkout with no set-up of its own uses the workspace's ports, and so any services there.
    """
    if not checkout.exists:
        await context.job(effect.key).end()
        gone = CheckResult(
            effect.check.name, False, "its checkout has gone", attempt=effect.attempt
        )
        return Checked(effect.key, gone, interrupted=True)
    apart = context.in_checkout(checkout.root, own_ports=True)
    is_apart = own_ports or effect.setting_up or apart.setup_note.exists()
    context = apart if is_apart else context.in_checkout(checkout.root)
    checked = await run_in_workspace(context, checkout.workspace, effect)
    if effect.setting_up:
        await trio.to_thread.run_sync(checkout.mark_ready)
    output = checked.result.output.replace(str(checkout.root), track.workspace)
    return replace(checked, result=replace(checked.result, output=output))


class SetupNote(Value, frozen=True):
    """A set-up has begun in a worktree or checkout, and has not been undone."""

    job: str
    teardown_key: str
    settings: Settings


async def note_setup(context: EffectContext, workspace: Workspace, setup: RunCheck) -> None:
    """An earlier one in the same place is undone first."""
    job, path = str(context.job(setup.key).folder), context.setup_note
    if path.exists() and msgspec.json.decode(path.read_bytes(), type=SetupNote).job == job:
        return
    await undo_setup(context, workspace)
    note = SetupNote(job, f"teardown-{new_token()}", setup.settings)
    with replacing(path) as draft:
        draft.write_bytes(msgspec.json.encode(note))


async def undo_setup(context: EffectContext, workspace: Workspace) -> None:
    """A failure is passed over. The same command runs at the track's end, and is shown there."""
    if context.setup_note.exists():
        note = msgspec.json.decode(context.setup_note.read_bytes(), type=SetupNote)
        if note.settings.teardown:
            await tear_down(context, workspace, TearDown(note.teardown_key, note.settings))
        context.setup_note.unlink(missing_ok=True)


async def tear_down(context: EffectContext, workspace: Workspace, effect: TearDown) -> CheckResult:
    key, command = effect.key, effect.settings.teardown
    assert command
    seconds = min(effect.settings.check_timeout, TEARDOWN_SECONDS)
    settings = replace(effect.settings, check_timeout=seconds)
    as_check = RunCheck(key, Check(command, Command(command)), settings, "", first_check_key=key)
    checked = await run_check(context, workspace, as_check)
    context.setup_note.unlink(missing_ok=True)
    return checked.result


def undo_before_discard(context: EffectContext, checkout: Checkout) -> None:
    """Call this from one of trio's threads."""
    context = context.in_checkout(checkout.root, own_ports=True)
    if context.setup_note.exists() and checkout.exists:
        trio.from_thread.run(undo_setup, context, checkout.workspace)
    context.setup_note.unlink(missing_ok=True)
