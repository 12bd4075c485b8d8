"""What is particular to pi, against the real program with the model scripted."""

import json

import pytest

from tests.rig.project import FIX, TASK, Project
from tests.support.waiting import wait_until

pytestmark = pytest.mark.heavy

COMPLETE = {"say": "Done.\n<promise>COMPLETE</promise>"}


@pytest.fixture
def project(rig, tmp_path):
    return Project(rig, "pi", tmp_path)


def test_effort_and_blocked_tools_are_honoured_and_a_full_context_brings_a_reminder(rig, project):
    rig.env["RALPH_BLOCKED_TOOLS"] = "write"
    nearly_full = {"input": 1000, "cached": 150_000, "output": 0}
    rig.play({"shell": f"{project.hold()}; {FIX}", "usage": nearly_full}, COMPLETE)
    host = project.start(*project.run("--effort=off", "--block-tool=edit"))
    wait_until(lambda: project.holds() and has_printed(project, '"command":"steer"'))
    project.release()

    assert host.wait() == 0
    first, second = rig.requests()
    assert first["tools"] == ["read", "bash"]
    assert first["settings"]["thinking"]["type"] == "disabled"
    assert "context" in "".join(second["new_user_messages"])
    assert project.status()["cost"] == pytest.approx((1100 * 3 + 150_000 * 0.3 + 10 * 15) / 1e6)


def has_printed(project, text):
    return any(text in path.read_text() for path in project.folder.parent.glob("state/**/stdout"))


def test_a_stored_prompt_is_not_sent_again_after_pi_is_killed(rig, project):
    rig.play(COMPLETE, {"stall": 600}, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(lambda: len(rig.requests()) == 2)
    project.kill(host, agent=True)

    project.type(*project.run())

    task, correction, go_on = rig.requests()[-1]["user_messages"]
    assert TASK in task and "the answer is wrong" in correction and "last turn ended" in go_on


@pytest.mark.parametrize(
    ("option", "cause", "requests"),
    [
        ("--model=nonesuch", "nonesuch", 0),
        ("--effort=utmost", 'no effort \\"utmost', 0),
        ("--model=anthropic/claude-opus-4-6", "No API key", 0),
        ("--model=rig/scripted", "scripted 401", 1),
    ],
)
def test_what_trying_again_cannot_mend_stops_the_track(rig, project, option, cause, requests):
    del rig.env["ANTHROPIC_API_KEY"]
    rig.play({"status": 401})

    project.start(*project.run(option)).wait()

    status = project.status()
    assert (status["outcome"], status["turns"]) == ("agent_error", 1)
    assert cause in json.dumps(status)
    assert len(rig.requests()) == requests
