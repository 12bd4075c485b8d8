"""`treadle demo`: the real loop, shown on a small project with a scripted agent."""

import subprocess
import time
from collections.abc import Iterator

import click
import psutil

from treadle.adapters.home import Home
from treadle.app.tracks import Tracks
from treadle.ui.cli.demos.narrator import POLL_SECONDS, expect, tell, type_command
from treadle.ui.cli.output.terminal import show
from treadle.ui.demo.project import CHECK, TASK
from treadle.ui.demo.stage import AGENT, Receipt, Stage, open_stage
from treadle.views.narration import Line

COMMAND = f'treadle run "{TASK}" --name shop --agent-command {AGENT} --check "{CHECK}"'

BEAT_SECONDS = 0.8  # For the host to show the turn that it is about to be killed in.


@click.group(invoke_without_command=True, subcommand_metavar="[repair]")
@click.pass_context
def demo(context: click.Context) -> None:
    """Watch Treadle reject a false claim and survive kill -9. Needs no account.

    A scripted agent fixes a small project in a temporary folder, which is then removed.

    \b
    Example:
      treadle demo
    """
    if context.invoked_subcommand:
        return
    with open_stage() as stage:
        tell(
            "A small shop has two bugs. The agent here is a script, not a model, so no account "
            "is needed. The rest is the real Treadle. The agent will claim to be done too soon, "
            "and Treadle will run the check for itself."
        )
        host = type_command(stage, COMMAND)
        agent = psutil.Process(await_correction(stage, host).pid)
        time.sleep(BEAT_SECONDS)
        host.kill()
        host.wait()
        expect(agent.is_running(), "the agent died with its host")

        tell(
            "Now a crash: Treadle's process, the host, is killed mid-turn with kill -9. "
            f"The agent, process {agent.pid}, is still at work. "
            "We type the same command again."
        )
        host = type_command(stage, COMMAND)
        stage.release_agent()
        expect(host.wait() == 0, "the track did not complete")

        tell("Was anything lost or repeated? The agent noted every prompt that it got:")
        show(list(evidence(stage)))
    tell("To try it on your own repository, with Claude Code or Codex:")
    show([Line("plain", '  treadle run "Make the tests pass" --check pytest')])


@demo.command()
def repair() -> None:
    """Watch Treadle turn a red branch green, on a stand-in for GitHub. Needs no account.

    \b
    Example:
      treadle demo repair
    """
    from treadle.ui.cli.demos.repair import repair_story

    with open_stage() as stage:
        repair_story(stage)
    tell("To try it on a branch of your own, with each fix waiting for your review:")
    show([Line("plain", "  treadle repair enable --attempts 3 --deadline 2h")])


def await_correction(stage: Stage, host: subprocess.Popen[bytes]) -> Receipt:
    while len(receipts := stage.receipts()) < 2:
        expect(host.poll() is None, "the host ended before the second turn")
        time.sleep(POLL_SECONDS)
    return receipts[1]


def evidence(stage: Stage) -> Iterator[Line]:
    """The agent's notes, held against Treadle's log."""
    with Tracks.open(Home(stage.state)) as tracks:
        status = tracks.status(tracks.get("shop"))
    receipts = stage.receipts()
    turns = [receipt.turn for receipt in receipts]
    expect(turns == list(range(1, status.turns + 1)), f"the agent got prompts for turns {turns}")
    expect(status.verified, "the work is not verified")
    for turn, kind, pid in receipts:
        yield Line("plain", f"  turn {turn}: {kind}, read by process {pid}")
    yield Line("good", f"  ✓ Treadle's log has {status.turns} turns too: each prompt arrived once.")
