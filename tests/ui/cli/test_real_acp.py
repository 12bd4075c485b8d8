"""What is particular to the real programs that speak the Agent Client Protocol."""

import json
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.rig.fixture import rig
from tests.rig.project import FIX, TASK, Project
from tests.support.waiting import wait_until

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

MODELS = {"opencode": "rig/thinker", "copilot": "gpt-5.4"}
COMPLETE = {"say": "Done.\n<promise>COMPLETE</promise>"}
CORRECTION = "Treadle did not accept"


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


@pytest.fixture
def gemini(rig, tmp_path):
    return Project(rig, "gemini", tmp_path)


def last_conversation(rig):
    return "\n".join(rig.requests()[-1]["user_messages"])


@pytest.mark.parametrize(
    "project",
    ["gemini", *(pytest.param(name, marks=pytest.mark.long) for name in MODELS)],
    indirect=True,
)
def test_stop_now_in_a_second_turn_cancels_it_and_resume_asks_nothing(rig, project):
    rig.play(COMPLETE, {"shell": "true"}, {"stall": 600}, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(lambda: len(rig.requests()) == 3)

    project.type("stop", "fix", "--now")

    assert host.wait() == 30
    spool = Path(rig.env["TREADLE_HOME"]).glob("**/turn-*/stdout")
    assert any('"stopReason":"cancelled"' in output.read_text() for output in spool)
    project.type("resume", "fix")
    assert json.loads(project.type("inbox", "--json")) == []
    conversation = last_conversation(rig)
    assert (conversation.count(TASK), conversation.count(CORRECTION)) == (1, 1)
    if project.agent == "gemini":
        assert project.status()["tokens"] == 4 * 110


def test_gemini_waits_for_its_quota_and_is_then_given_the_task_that_it_dropped(rig, gemini):
    spent = "You have exhausted your capacity on this model. Your quota will reset after 3h12m5s."
    usage = {"input": 300, "cached": 5000, "output": 20}
    rig.play({"status": 429, "error": {"message": spent}}, {"shell": FIX, "usage": usage}, COMPLETE)
    host = gemini.start(*gemini.run())
    wait_until(lambda: rig.requests() and gemini.status()["wake_at"])
    wake = datetime.fromisoformat(gemini.status()["wake_at"]).timestamp()
    assert wake - time.time() == pytest.approx(11525, abs=120)

    gemini.type("resume", "fix")

    assert host.wait() == 0
    assert last_conversation(rig).count(TASK) == 1
    status = gemini.status()
    assert (status["tokens"], status["errors"], status["model"]) == (430, 0, "scripted")


@pytest.mark.parametrize("policy", [pytest.param("allow", marks=pytest.mark.long), "deny"])
def test_a_folder_that_gemini_does_not_trust_is_named_with_the_fix(rig, gemini, policy):
    answer = {"file_path": str(gemini.folder / "answer"), "content": "42\n"}
    rig.play({"shell": "touch made"}, {"tool": "write_file", "args": answer}, COMPLETE)

    output = " ".join(gemini.type(*gemini.run(f"--permissions={policy}")).split())

    assert output.count("Gemini does not trust this folder, so it ignores GEMINI.md") == 1
    assert f"run `gemini` in {gemini.folder}" in output and "/permissions" in output
    assert (gemini.folder / "made").exists() == (policy == "allow")
    assert not (rig.home / ".gemini/trustedFolders.json").exists()


@pytest.mark.long
def test_a_prompt_that_gemini_stored_before_it_was_killed_is_not_sent_again(rig, gemini):
    rig.play({"stall": 600}, {"shell": FIX}, COMPLETE)
    host = gemini.start(*gemini.run("--model=gemini-2.5-pro"))
    wait_until(rig.requests)
    gemini.kill(host, agent=True)

    gemini.type(*gemini.run())

    assert last_conversation(rig).count(TASK) == 1
    assert {request["model"] for request in rig.requests()} == {"gemini-2.5-pro"}
