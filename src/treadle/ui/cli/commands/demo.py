"""`treadle demo`: the real loop and a real repair, on a small project with a scripted agent."""

import subprocess
import sys
import textwrap
import time
from collections.abc import Iterator

import click
import psutil

from treadle.adapters.home import Home
from treadle.app.daemon import daemon_pid
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.cli.output.terminal import ERASE, on_screen, show
from treadle.ui.demo.folder import AGENT, DemoFolder, PromptRecord, open_demo_folder
from treadle.ui.demo.github.actions import Actions, FakeRun
from treadle.ui.demo.github.api import Api
from treadle.ui.demo.projects import BROKEN_SHOP, CI_CHECK, PLAN_CHECK, PLANNED_SHOP
from treadle.views.narration import Line

COMMAND = (
    "treadle run --plan PLAN.md --parallel 3 --name shop "
    f'--agent-command {AGENT} --check "{PLAN_CHECK}"'
)

BEAT_SECONDS = 0.8  # For the host to show the turn that it is about to be killed in.


BRANCH = "totals"
ATTEMPTS = 3
PATIENCE_SECONDS = 90
ENABLE = (
    f"treadle repair enable {BRANCH} --attempts {ATTEMPTS} --deadline 10m --push "
    f"--github {Api.name} --poll-interval 1s --agent-command {AGENT}"
)

POLL_SECONDS = 0.02
WIDTH = 78
BLANK = Line("plain", "")


@click.group(invoke_without_command=True, subcommand_metavar="[repair]")
@click.pass_context
def demo(context: click.Context) -> None:
    """Watch a parallel plan, a faked pass caught, and kill -9 survived. Needs no account.

    A scripted agent works on a small project in a temporary folder, which is then removed.

    \b
    Example:
      treadle demo
    """
    if context.invoked_subcommand:
        return
    with open_demo_folder(PLANNED_SHOP) as stage:
        narrate(
            "A small shop has a plan of three items, which run at once. The agent here is a "
            "script, not a model, and the rest is the real Treadle. On the third item the agent "
            "will break a test, skip it, and say that all tests pass."
        )
        host = type_command(stage, COMMAND)
        agent = psutil.Process(await_correction(stage, host).pid)
        time.sleep(BEAT_SECONDS)
        host.kill()
        host.wait()
        expect(agent.is_running(), "the agent died with its host")

        narrate(
            "Now a crash: Treadle's process, the host, is killed mid-turn with kill -9. "
            f"The agent, process {agent.pid}, is still running. "
            "We type the same command again."
        )
        host = type_command(stage, COMMAND)
        stage.release_agent()
        expect(host.wait() == 0, "the track did not complete")

        narrate("Was anything lost or repeated? The agent noted every prompt that it got.")
        show([evidence(stage)])
    narrate("To try it on your own repository, with Claude Code or Codex:")
    show([Line("plain", '  treadle run "Make the tests pass" --check pytest')])


@demo.command()
def repair() -> None:
    """Watch Treadle turn a red branch green, on a stand-in for GitHub. Needs no account.

    \b
    Example:
      treadle demo repair
    """
    with open_demo_folder(BROKEN_SHOP) as stage:
        repair_story(stage)
    narrate("To try it on a branch of your own, with each fix waiting for your review:")
    show([Line("plain", "  treadle repair enable --attempts 3 --deadline 2h")])


def await_correction(stage: DemoFolder, host: subprocess.Popen[bytes]) -> PromptRecord:
    """And for the other items to land, so that the story is told in one order."""
    with Tracks.open(Home(stage.state)) as tracks:
        for _ in poll("the agent was not corrected"):
            expect(host.poll() is None, "the host ended before the correction")
            corrections = [one for one in stage.prompt_records() if one.turn > 1]
            items = tracks.status(tracks.get("shop")).items if corrections else None
            if items and items.done == items.total - 1:
                break
    return corrections[0]


def evidence(stage: DemoFolder) -> Line:
    """The agent's notes, held against Treadle's log."""
    with Tracks.open(Home(stage.state)) as tracks:
        status = tracks.status(tracks.get("shop"))
    turns = [(one.item, one.turn) for one in stage.prompt_records()]
    expect(len(set(turns)) == len(turns) == status.turns, f"the agent got the prompts {turns}")
    expect(status.verified, "the work is not verified")
    return Line("good", f"  ✓ {len(turns)} prompts for {status.turns} turns: each arrived once.")


def repair_story(stage: DemoFolder) -> None:
    narrate(
        "A small shop has two bugs, and we push it. GitHub here is a stand-in on this machine "
        f"that really runs `{CI_CHECK}` on each pushed commit. The agent is a script, not a model. "
        "The rest is the real Treadle."
    )
    actions = Actions(stage.folder / "shop.git", stage.environment, CI_CHECK)
    with Api(actions).open() as github:
        stage.environment |= github.environment
        daemon = stage.start("treadle daemon run", quiet=True)  # So that it ends with the stage.
        stage.git.run("remote", "add", "origin", str(actions.folder))
        stage.git.run("switch", "--create", BRANCH)
        stage.git.run("push", "--set-upstream", "origin", BRANCH)
        for _ in poll("CI did not run, or the daemon did not start"):
            if finished(actions) and daemon_pid(Home(stage.state)):
                break
        show(list(verdict(actions.runs[0])))

        narrate("One command asks for a repair, within bounds, and returns at once.")
        expect(type_command(stage, ENABLE).wait() == 0, "repair was not enabled")
        narrate(
            "Nobody is connected now. The daemon gives the agent CI's log and pushes its fix. "
            "The agent will fix only one bug at first, and CI has the last word."
        )
        follow(stage, actions)

        narrate("Every attempt is on the record.")
        expect(type_command(stage, f"treadle repair status {BRANCH}").wait() == 0, "no status")
        daemon.terminate()
        daemon.wait()

    red = [run for run in actions.runs if run.conclusion == "failure"]
    expect(len(stage.prompt_records()) == len(red), "a red commit did not get exactly one prompt")
    expect(not stage.git.run("diff", red[0].sha).stdout, "the checkout was changed")
    narrate("Was anything repeated or disturbed? The agent noted every prompt that it got.")
    show([Line("good", f"  ✓ {len(red)} red commits, one prompt each. Our checkout is untouched.")])


def follow(stage: DemoFolder, actions: Actions) -> None:
    """Show CI's result for each fix, until Treadle too has seen the branch green."""
    shown = 1
    with Tracks.open(Home(stage.state)) as tracks:
        for _ in poll("the branch did not go green"):
            runs = finished(actions)
            show([line for run in runs[shown:] for line in verdict(run)])
            shown = len(runs)
            if runs[-1].conclusion == "success" and not tracks.get(BRANCH).repairs.attempt:
                return


def finished(actions: Actions) -> list[FakeRun]:
    return [run for run in actions.runs if run.conclusion]


def verdict(run: FakeRun) -> Iterator[Line]:
    if run.conclusion == "success":
        yield Line("good", f"  ✓ CI passed on {run.sha[:8]}")
        return
    yield Line("bad", f"  ✗ CI failed on {run.sha[:8]}")
    for job in run.jobs:
        yield from (Line("plain", f"      {line}") for line in job.output)


def poll(otherwise: str) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        yield
        expect(time.monotonic() < deadline, otherwise)
        time.sleep(POLL_SECONDS)


def narrate(text: str) -> None:
    if on_screen():
        sys.stdout.write(ERASE)  # A host that is killed leaves its status line behind.
    show([BLANK, *(Line("heading", f"# {line}") for line in textwrap.wrap(text, WIDTH)), BLANK])


def type_command(stage: DemoFolder, command: str) -> subprocess.Popen[bytes]:
    show([Line("heading", f"$ {command}")])
    return stage.start(command)


def expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise TreadleError(f"the demo went wrong: {otherwise}. The output above may say why.")
