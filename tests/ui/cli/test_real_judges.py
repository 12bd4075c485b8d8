"""Each real agent as a judge, with the model scripted."""

import pytest

from tests.rig.fixture import rig
from tests.rig.project import TASK, Project
from tests.support.waiting import wait_until

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

COMPLETE = {"say": "Done.\n<promise>COMPLETE</promise>"}
QUESTION = "Is the answer tidy?"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_each_verdict_is_a_fresh_session_asked_once_though_the_host_is_killed(rig, agent, tmp_path):
    project = Project(rig, agent, tmp_path)
    checks = f'[checks.review]\njudge = "{QUESTION}"\nrole = "final"'
    (project.folder / "treadle.toml").write_text(checks)
    rig.play({"shell": "touch work"}, COMPLETE, {"say": "It is a mess.\nFAIL"}, COMPLETE)
    rig.play({"shell": project.hold()}, {"say": "<verdict>PASS</verdict>"})
    run = ("run", TASK, "--name=fix", f"--agent={agent}")
    host = project.start(*run)
    wait_until(project.holds)
    project.kill(host)
    project.release()

    project.type(*run)

    status = project.status()
    assert (status["verified"], status["turns"], status["tokens"]) == (True, 2, 660)
    assert (rig.deliveries(QUESTION), rig.deliveries("It is a mess.")) == (2, 1)
    assert "\n".join(rig.requests()[-1]["user_messages"]).count(QUESTION) == 1
    project.assert_nothing_runs()
