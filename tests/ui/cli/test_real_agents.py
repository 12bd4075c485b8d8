"""`treadle run` on real agents, with the model scripted.

Every agent passes the first tests. The finer ones that follow are for Claude Code and Codex.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.rig.fixture import AGENTS, EACH_AGENT, INSTALLED, rig
from tests.rig.home import MODELS
from tests.rig.project import CHECK, FIX, TASK, Project
from tests.support.waiting import wait_until
from treadle.adapters.agents.dialect import Ability
from treadle.adapters.agents.registry import PROGRAMS

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

COMPLETE = {"say": "Done.\n<promise>COMPLETE</promise>"}
NEXT = {"say": "One unit is done.\n<promise>NEXT</promise>"}
SILENCE = {"stall": 600}
CORRECTION = "Treadle did not accept"
GO_ON = "Your last turn ended before you had finished"


@pytest.fixture(params=["claude", "codex"])
def project(request, rig, tmp_path):
    return Project(rig, request.param, tmp_path)


def spending(tokens, step):
    return {**step, "usage": {"input": tokens, "cached": 5000, "output": 0}}


def last_conversation(rig):
    return "\n".join(rig.requests()[-1]["user_messages"])


def assert_went_on_in_the_same_session(rig):
    conversation = last_conversation(rig)
    assert (conversation.count(TASK), conversation.count(GO_ON)) == (1, 1)


@pytest.mark.parametrize("project", INSTALLED, indirect=True)
def test_a_bug_is_fixed_through_a_provider_error_a_false_claim_and_a_killed_host(rig, project):
    rig.play({"status": 500}, COMPLETE)  # The agent tries again by itself.
    rig.play({"shell": f"{project.hold()}; {FIX}"})
    # It gives up, at the first or the second. After a 400, Claude Code would try simpler requests.
    rig.play({"status": 500 if project.agent == "claude" else 400, "times": 2}, COMPLETE)
    run = project.run("--retry-delay=0.1s")
    host = project.start(*run)
    wait_until(project.holds)
    project.kill(host)

    host = project.start(*run)
    wait_until(lambda: project.status()["host_pid"] == host.pid)
    project.release()

    assert host.wait() == 0
    status = project.status()
    assert (status["verified"], len(rig.requests())) == (True, 6)
    assert status["turns"] in (3, 4)
    assert (status["tokens"] or 0) == (330 if project.can(Ability.TOKENS) else 0)
    assert bool(status["cost"]) == project.can(Ability.COST)
    conversation = last_conversation(rig)
    assert (conversation.count(TASK), conversation.count(CORRECTION)) == (1, 1)
    assert "the answer is wrong" in conversation.partition(CORRECTION)[2]
    assert len(project.holds()) == 1
    project.assert_nothing_runs()


@pytest.mark.parametrize("project", EACH_AGENT, indirect=True)
def test_stop_now_ends_a_shell_command_and_resume_goes_on(rig, project):
    rig.play({"shell": f"setsid sleep 600 & {project.hold()}"}, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(project.holds)
    agents = set(project.agent_processes(host))

    project.type("stop", "fix", "--now")

    assert agents and not {agent.pid for agent in agents} & set(rig.processes())
    assert host.wait() == 30
    project.assert_nothing_runs()
    project.type("resume", "fix")
    assert_went_on_in_the_same_session(rig)


@pytest.mark.parametrize("project", EACH_AGENT, indirect=True)
def test_an_empty_balance_asks_a_person_at_once_and_the_task_is_not_lost(rig, project):
    empty = "Your credit balance is too low to access the API."
    rig.play({"status": 400, "error": {"message": empty}}, {"shell": FIX}, COMPLETE)

    project.type(*project.run(), exits=40)

    (item,) = json.loads(project.type("inbox", "--json"))
    assert (item["kind"], len(rig.requests())) == ("usage_limit", 1)
    assert "balance is too low" in item["summary"]
    project.type("resume", "fix")
    assert last_conversation(rig).count(TASK) == 1


def test_a_turn_that_ends_with_no_host_is_counted_and_its_agent_takes_the_next(rig, project):
    rig.play({"shell": project.hold()}, COMPLETE, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(project.holds)
    project.kill(host)
    project.release()
    wait_until(lambda: len(rig.requests()) == 2)

    project.type(*project.run())

    assert (rig.deliveries(TASK), rig.deliveries(CORRECTION), len(rig.requests())) == (1, 1, 4)


@pytest.mark.parametrize("keeper", [False, True], ids=["keeper_lives", "keeper_too"])
def test_a_session_is_resumed_after_host_and_agent_are_killed(rig, project, keeper):
    rig.play({"shell": project.hold()}, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(lambda: project.holds() and has_stored_a_prompt(rig))
    project.kill(host, agent=True, keeper=keeper)

    project.type(*project.run())

    assert_went_on_in_the_same_session(rig)
    assert len(project.holds()) == 1
    project.assert_nothing_runs()


def test_an_agent_that_has_lost_its_keeper_is_ended_before_its_session_is_resumed(rig, project):
    rig.play({"shell": project.hold()}, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(lambda: project.holds() and has_stored_a_prompt(rig))
    project.kill(host, keeper=True)

    assert "Waiting" not in project.type(*project.run())

    assert_went_on_in_the_same_session(rig)
    project.assert_nothing_runs()


def test_a_stored_prompt_that_the_model_has_not_answered_is_not_sent_again(rig, project):
    rig.play(SILENCE, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(rig.requests)
    wait_until(lambda: has_stored_a_prompt(rig))
    project.kill(host, agent=True)

    project.type(*project.run())

    assert_went_on_in_the_same_session(rig)


def test_a_person_is_asked_when_nothing_shows_what_became_of_a_prompt(rig, project):
    rig.play(SILENCE, {"shell": FIX}, COMPLETE)
    host = project.start(*project.run())
    wait_until(rig.requests)
    project.kill(host, agent=True, keeper=True)
    for unsynced in [*transcripts(rig), *Path(rig.env["TREADLE_HOME"]).glob("**/turn-*/stdout")]:
        unsynced.write_bytes(b"")  # As a power cut may leave it.

    project.type(*project.run(), exits=40)
    (item,) = json.loads(project.type("inbox", "--json"))
    assert (item["kind"], len(rig.requests())) == ("delivery", 1)

    project.type("approve", item["id"])
    project.type(*project.run())
    assert last_conversation(rig).count(TASK) == 1


def has_stored_a_prompt(rig):
    """Claude Code writes its transcript a moment late, even after a tool has begun."""
    return any('"role":"user"' in path.read_text() for path in transcripts(rig))


def transcripts(rig):
    # Unlike Path.rglob, os.walk bears with the lock folders that come and go.
    files = (Path(folder, name) for folder, _, names in os.walk(rig.home) for name in names)
    return [path for path in files if path.suffix == ".jsonl" and TASK in path.read_text()]


def test_each_iteration_has_a_fresh_session_and_the_model_that_the_first_one_had(rig, project):
    first, second = MODELS[project.agent]
    rig.prefer(first)
    rig.play(NEXT, {"shell": FIX}, COMPLETE)
    project.type(*project.run("--max-iterations=1"), exits=10)

    rig.prefer(second)
    project.type("resume", "fix", "--max-iterations=2")

    assert [request["model"] for request in rig.requests()] == [first] * 3
    assert (rig.deliveries(TASK), last_conversation(rig).count(TASK)) == (2, 1)


def test_model_and_effort_are_passed_on_every_launch_until_resume_changes_them(rig, project):
    first, second = MODELS[project.agent]
    rig.play({"shell": project.hold()}, NEXT, NEXT, {"shell": FIX}, COMPLETE)
    run = project.run(f"--model={first}", "--effort=low", "--max-iterations=2")
    host = project.start(*run)
    wait_until(lambda: project.holds() and has_stored_a_prompt(rig))
    project.kill(host, agent=True)
    project.type(*run, exits=10)

    project.type("resume", "fix", f"--model={second}", "--effort=medium", "--max-iterations=3")

    used = [(request["model"], request["effort"]) for request in rig.requests()]
    assert used == [(first, "low")] * 3 + [(second, "medium")] * 2


@pytest.mark.parametrize("agent", [False, True], ids=["agent_lives", "agent_too"])
def test_200_tokens_remain_when_800_of_1000_were_spent_before_a_kill(rig, project, agent):
    rig.play(spending(800, {"say": "No tag."}), spending(0, {"shell": project.hold()}))
    rig.play(spending(199, {"say": "No tag."}), spending(1, {"say": "No tag."}))
    host = project.start(*project.run("--max-tokens=1000"))
    wait_until(lambda: project.holds() and has_stored_a_prompt(rig))
    project.kill(host, agent=agent)
    assert project.status()["tokens"] == 800
    project.release()

    project.type("resume", "fix", exits=11)

    assert (project.status()["tokens"], len(rig.requests())) == (1000, 4)


def test_the_token_limit_interrupts_a_turn(rig, project):
    rig.play({**spending(600, {"shell": "true"}), "times": 2}, SILENCE)

    project.type(*project.run("--max-tokens=1000"), exits=11)

    status = project.status()
    assert (status["outcome"], status["turns"], status["tokens"]) == ("max_tokens", 1, 1200)
    project.assert_nothing_runs()


def test_the_agent_on_path_is_found_and_gets_a_300_kb_task_whole(rig, project, tmp_path):
    programs = tmp_path / "bin"
    programs.mkdir()
    (programs / PROGRAMS[project.agent]).symlink_to(AGENTS / PROGRAMS[project.agent])
    for name in ("sh", "bash", "grep", "git", "node", "nsenter"):
        (programs / name).symlink_to(shutil.which(name))
    rig.env["PATH"] = str(programs)  # Nothing else, lest the user's own agent be found.
    task = "\n".join(f"Line {number:05} of a task that is long — é." for number in range(7500))
    (tmp_path / "task.md").write_text(task)
    rig.play({"shell": FIX}, COMPLETE)

    project.type("run", f"@{tmp_path / 'task.md'}", "--name=fix", f"--check={CHECK}")

    assert len(task.encode()) >= 300_000
    assert (project.status()["agent"], rig.deliveries(task)) == (project.agent, 1)
