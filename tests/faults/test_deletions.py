"""A workspace that is deleted under a running track."""

import shutil
from pathlib import Path

import pytest

from tests.support.project import NAME

AGENT = """case $TREADLE_TURN in
    1) touch one; claim NEXT;;
    2) gate agent; touch two; claim COMPLETE;;
    *) touch two; claim COMPLETE;;
esac"""
FLAGS = (f"--name={NAME}", "--check=test ! -e two || gate check", "--retry-delay=0.01s")
hosts = pytest.mark.parametrize("flags", [(), ("--detach",)], ids=["foreground", "daemon"])
pytestmark = pytest.mark.heavy


def delete_during(gate, project, *flags):
    """Gives the folder that is gone."""
    project.agent(AGENT)
    project.open("check" if gate == "agent" else "agent")
    command = project.start_run(*FLAGS, *flags)
    project.reached(gate)
    workspace = Path(project.events("TrackStarted")[0]["assignment"]["workspace"])
    shutil.copytree(workspace, project.notes / "backup")
    shutil.rmtree(workspace)
    project.open(gate)
    command.wait(None)
    return workspace


@hosts
@pytest.mark.parametrize("gate", ["agent", "check"])
def test_a_worktree_is_made_again_with_all_accepted_work(project, gate, flags):
    delete_during(gate, project, "--worktree", *flags)
    project.recorded("TrackEnded")
    status = project.status()
    assert ("its worktree was deleted" in status["reason"], status["verified"]) == (True, False)
    project.treadle("resume", NAME)
    project.recorded("TrackEnded", 2)
    assert project.status()["verified"]
    assert "Do the work again" in project.prompts()[-1]
    assert project.git("diff", "--name-only", "main", status["branch"]).split() == ["one", "two"]
    assert "Traceback" not in project.daemon_output()


@hosts
def test_a_checkout_of_your_own_is_waited_for(project, flags):
    workspace = delete_during("agent", project, *flags)
    project.recorded("PersonAsked")
    [asked] = project.events("PersonAsked")
    assert str(workspace) in asked["item"]["evidence"]
    assert not workspace.exists()
    (project.notes / "backup").rename(workspace)
    project.treadle("resume", NAME)
    project.recorded("TrackEnded")
    assert project.status()["verified"]
    assert "Traceback" not in project.daemon_output()
