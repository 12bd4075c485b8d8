"""Claude Code and Codex with nobody watching: permissions, reminders, cost, limits and waits."""

import json
import time
from datetime import datetime

import pytest

from tests.rig.fixture import rig
from tests.rig.project import FIX, TASK, Project
from tests.support.waiting import wait_until

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

COMPLETE = {"say": "Done.\n<promise>COMPLETE</promise>"}
WAIT = {"say": "It is running.\n<promise>WAIT</promise>"}
FORBIDDEN = {"shell": "touch forbidden"}
# Claude Code gives this model a reminder as the user's text, where the rig can read it.
SONNET = "--model=claude-sonnet-4-5"
WINDOWS = {"claude": 200_000, "codex": 258_400}


@pytest.fixture(params=["claude", "codex"])
def project(request, rig, tmp_path):
    return Project(rig, request.param, tmp_path)


@pytest.fixture
def claude(rig, tmp_path):
    return Project(rig, "claude", tmp_path)


def inbox(project):
    return json.loads(project.type("inbox", "--json"))


def fix_without_the_shell(project):
    if project.agent == "codex":
        patch = "*** Begin Patch\n*** Update File: answer\n@@\n-41\n+42\n*** End Patch"
        return {"shell": "cat answer"}, {"shell": f"apply_patch <<'EOF'\n{patch}\nEOF"}
    answer = {"file_path": str(project.folder / "answer")}
    return {"tool": "Read", "args": answer}, {
        "tool": "Write",
        "args": {**answer, "content": "42\n"},
    }


def in_background(command):
    return {"shell": command, "args": {"run_in_background": True}}


def usage_limit(rig, agent, reset):
    if agent == "codex":
        headers = {"x-codex-primary-used-percent": 100, "x-codex-primary-reset-at": reset}
        return {"status": 429, "headers": headers, "error": {"type": "usage_limit_reached"}}
    rig.env["CLAUDE_CODE_OAUTH_TOKEN"] = rig.env.pop("ANTHROPIC_API_KEY")
    limit = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    return {"status": 429, "headers": headers}


def test_one_denial_in_a_turn_that_progresses_is_noted(rig, project):
    (rig.home / ".claude/settings.json").write_text('{"permissions": {"allow": ["Bash"]}}')
    rig.play(FORBIDDEN, *fix_without_the_shell(project), COMPLETE)

    output = project.type(*project.run("--permissions=deny"))

    assert output.count("denied") == 1
    assert "41" in rig.requests()[-1]["tool_results"][1]
    assert not (project.folder / "forbidden").exists()


def test_a_denied_command_that_stops_all_progress_is_named_in_one_inbox_item(rig, claude):
    rig.play(*[{"shell": FIX}, COMPLETE] * 6)

    claude.type(*claude.run("--permissions=deny"), exits=40)

    (item,) = inbox(claude)
    assert item["kind"] == "denied" and FIX in item["summary"] + item["evidence"]
    claude.type("approve", item["id"])
    claude.type("resume", "fix")


def test_a_request_waits_in_the_inbox_and_the_same_turn_goes_on_once_it_is_approved(rig, project):
    rig.play({"shell": FIX}, COMPLETE)

    project.type(*project.run("--permissions=ask"), exits=40)

    (item,) = inbox(project)
    assert (item["kind"], item["evidence"]) == ("permission", f"Bash: {FIX}")
    assert (project.folder / "answer").read_text() == "41\n"
    project.type("approve", item["id"])
    project.type("resume", "fix")
    assert (rig.deliveries(TASK), len(rig.requests())) == (1, 2)


def test_blocked_tools_and_those_that_wait_for_a_person_are_withheld(rig, claude):
    rig.env["RALPH_BLOCKED_TOOLS"] = "Bash, Skill"
    rig.play({"tool": "Bash", "args": {"command": "touch forbidden"}})
    rig.play(*fix_without_the_shell(claude), COMPLETE)

    claude.type(*claude.run("--block-tool=Edit"))

    offered = set(rig.requests()[0]["tools"])
    assert "Write" in offered and offered.isdisjoint({"Bash", "Skill", "Edit", "AskUserQuestion"})
    assert not (claude.folder / "forbidden").exists()


def test_each_reminder_joins_the_turn_once(rig, project):
    # Each step comes twice, since Codex abandons the request in flight to take a reminder.
    for percent in (76, 81, 86, 86):
        usage = {"input": 0, "cached": WINDOWS[project.agent] * percent // 100}
        rig.play({"shell": f"{FIX}; sleep 0.2", "usage": usage, "times": 2})
    rig.play({**COMPLETE, "times": 2})
    rig.env["DISABLE_AUTO_COMPACT"] = "1"

    project.type(*project.run(*[SONNET] * (project.agent == "claude")))

    last = rig.requests()[-1]
    heard = "\n".join(last["user_messages"] + last["tool_results"])
    assert [heard.count(f"context is {percent}% full") for percent in (75, 80, 85)] == [1, 1, 1]
    assert project.status()["turns"] == 1


def test_cost_adds_up_over_turns_and_processes_until_its_limit(rig, claude):
    rig.play({"say": "No tag.", "usage": {"input": 100_000, "output": 0}, "times": 3})  # $0.30

    claude.type(*claude.run(SONNET, "--max-cost=0.5"), exits=11)
    assert claude.status()["cost"] == 0.6
    claude.type("resume", "fix", "--max-cost=0.7", exits=11)

    status = claude.status()
    assert (status["outcome"], status["turns"], status["cost"]) == ("max_cost", 3, 0.9)


def test_a_usage_limit_is_waited_out_until_its_reset(rig, project):
    reset = int(time.time()) + 7200
    rig.play(usage_limit(rig, project.agent, reset))
    host = project.start(*project.run())
    wait_until(rig.requests)

    wake_at = wait_until(lambda: project.status()["wake_at"])

    project.kill(host)
    assert 0 <= datetime.fromisoformat(wake_at).timestamp() - reset <= 60
    assert len(rig.requests()) == 1


def test_codex_goes_on_when_claude_meets_its_usage_limit(rig, claude):
    rig.play(usage_limit(rig, "claude", int(time.time()) + 7200), {"shell": FIX}, COMPLETE)

    claude.type(*claude.run("--fallback-agent=codex"))

    assert (claude.status()["agent"], rig.deliveries(TASK)) == ("codex", 2)


def test_refused_credentials_end_the_track_without_claudes_own_retries(rig, claude):
    del rig.env["CLAUDE_CODE_MAX_RETRIES"]
    rig.play({"status": 401, "times": 11})

    output = claude.type(*claude.run(), exits=20)

    assert "credentials were refused" in output
    assert len(rig.requests()) < 11


def test_a_background_result_ends_a_wait_and_a_server_left_running_does_not_prolong_it(rig, claude):
    rig.play(in_background("sleep 600"), in_background(f"{claude.hold()}; {FIX}"), WAIT, COMPLETE)
    host = claude.start(*claude.run())
    wait_until(claude.holds)
    wait_until(lambda: claude.status()["phase"] == "waiting for background work")

    claude.release()

    assert host.wait() == 0
    assert len(rig.requests()) == 4
    claude.assert_nothing_runs()


def test_a_silent_provider_is_a_hang_but_a_quiet_tool_is_not(rig, project):
    rig.play({"shell": f"sleep 4; {FIX}"}, {"stall": 600}, COMPLETE)

    project.type(*project.run("--silence-timeout=3s", "--retry-delay=0"))

    status = project.status()
    assert (status["turns"], status["errors"], len(rig.requests())) == (2, 1, 3)
