"""`treadle demo repair`: a red branch on a stand-in for GitHub goes green with nobody present."""

import time
from collections.abc import Iterator

from treadle.adapters.home import Home
from treadle.app.daemon import daemon_pid
from treadle.app.tracks import Tracks
from treadle.ui.cli.demos.narrator import POLL_SECONDS, expect, tell, type_command
from treadle.ui.cli.output.terminal import show
from treadle.ui.demo.github.actions import Actions, Run
from treadle.ui.demo.github.api import Api
from treadle.ui.demo.project import CHECK
from treadle.ui.demo.stage import AGENT, Stage
from treadle.views.narration import Line

BRANCH = "totals"
ATTEMPTS = 3
PATIENCE_SECONDS = 90
ENABLE = (
    f"treadle repair enable {BRANCH} --attempts {ATTEMPTS} --deadline 10m --push "
    f"--github {Api.name} --poll-interval 1s --agent-command {AGENT}"
)


def repair_story(stage: Stage) -> None:
    tell(
        "A small shop has two bugs, and we push it. GitHub here is a stand-in on this machine "
        f"that really runs `{CHECK}` on each pushed commit. The agent is a script, not a model. "
        "The rest is the real Treadle."
    )
    actions = Actions(stage.folder / "shop.git", stage.environment, CHECK)
    with Api(actions).open() as github:
        stage.environment |= github.environment
        stage.release_agent()
        daemon = stage.start("treadle daemon run", quiet=True)  # So that it ends with the stage.
        stage.git.run("remote", "add", "origin", str(actions.folder))
        stage.git.run("switch", "--create", BRANCH)
        stage.git.run("push", "--set-upstream", "origin", BRANCH)
        for _ in patiently("CI did not run, or the daemon did not start"):
            if finished(actions) and daemon_pid(Home(stage.state)):
                break
        show(list(verdict(actions.runs[0])))

        tell("One command asks for a repair, within bounds, and returns at once.")
        expect(type_command(stage, ENABLE).wait() == 0, "repair was not enabled")
        tell(
            "Nobody is connected now. The daemon gives the agent CI's log and pushes its fix. "
            "The agent will fix only one bug at first, and CI has the last word."
        )
        follow(stage, actions)

        tell("Every attempt is on the record.")
        expect(type_command(stage, f"treadle repair status {BRANCH}").wait() == 0, "no status")
        daemon.terminate()
        daemon.wait()

    red = [run for run in actions.runs if run.conclusion == "failure"]
    expect(len(stage.receipts()) == len(red), "a red commit did not get exactly one prompt")
    expect(not stage.git.run("diff", red[0].sha).stdout, "the checkout was changed")
    tell("Was anything repeated or disturbed? The agent noted every prompt that it got.")
    show([Line("good", f"  ✓ {len(red)} red commits, one prompt each. Our checkout is untouched.")])


def follow(stage: Stage, actions: Actions) -> None:
    """Show CI's word on each fix, until Treadle too has seen the branch green."""
    shown = 1
    with Tracks.open(Home(stage.state)) as tracks:
        for _ in patiently("the branch did not go green"):
            runs = finished(actions)
            show([line for run in runs[shown:] for line in verdict(run)])
            shown = len(runs)
            if runs[-1].conclusion == "success" and not tracks.get(BRANCH).repairs.attempt:
                return


def finished(actions: Actions) -> list[Run]:
    return [run for run in actions.runs if run.conclusion]


def verdict(run: Run) -> Iterator[Line]:
    if run.conclusion == "success":
        yield Line("good", f"  ✓ CI passed on {run.sha[:8]}")
        return
    yield Line("bad", f"  ✗ CI failed on {run.sha[:8]}")
    for job in run.jobs:
        yield from (Line("plain", f"      {line}") for line in job.output)


def patiently(otherwise: str) -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        yield
        expect(time.monotonic() < deadline, otherwise)
        time.sleep(POLL_SECONDS)
