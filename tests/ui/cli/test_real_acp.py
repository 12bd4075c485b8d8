"""What is particular to the real programs that speak the Agent Client Protocol."""

import pytest

from tests.rig.fixture import rig
from tests.rig.project import TASK, Project
from tests.support.waiting import wait_until

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

MODELS = {"opencode": "rig/thinker", "copilot": "gpt-5.4"}


@pytest.fixture(params=["copilot", pytest.param("opencode", marks=pytest.mark.long)])
def project(request, rig, tmp_path):
    return Project(rig, request.param, tmp_path)


def test_a_stored_prompt_is_not_sent_again_and_its_session_is_loaded_with_every_setting(
    rig, project
):
    rig.play({"stall": 600}, {"shell": "touch denied"}, {"status": 401, "times": 5})
    model = MODELS[project.agent]
    blocked = "--block-tool=glob", "--block-tool=task"
    run = project.run(f"--model={model}", "--effort=high", "--permissions=deny", *blocked)
    host = project.start(*run)
    wait_until(rig.requests)
    project.kill(host, agent=True)

    output = project.type(*run, exits=20)

    assert "Bash: touch denied" in output and "401" in output
    assert not (project.folder / "denied").exists()
    assert "\n".join(rig.requests()[-1]["user_messages"]).count(TASK) == 1
    for request in rig.requests():
        assert (request["model"], request["effort"]) == (model.removeprefix("rig/"), "high")
        assert not {"glob", "task", "question", "ask_user"} & set(request["tools"])
