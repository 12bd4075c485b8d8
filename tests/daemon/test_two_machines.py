"""Two state folders on one PostgreSQL. They see the same paths, as two machines well might."""

import copy
import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.project import NAME
from tests.watches.watching import Watching

heavy = pytest.mark.heavy


@pytest.fixture
def other(project, database):
    project.environment |= {"TREADLE_LOG": database, "TREADLE_LEASE": "2s"}
    other = copy.copy(project)
    other.home = project.home.with_name("other")
    other.environment = project.environment | {"TREADLE_HOME": str(other.home)}
    yield other
    other.end_processes()


def hosts(project):
    return json.loads(project.treadle("hosts", "--json").out)


def test_hosts_are_listed_with_sqlite_and_a_copied_log_is_ours(project):
    assert "No host is running" in project.treadle("hosts").out
    project.agent("gate busy; claim COMPLETE")
    daemon = project.start_daemon("--max-running", "3")
    project.detach()
    project.reached("busy")
    [host] = hosts(project)
    assert (host["pid"], host["tracks"], host["running"]) == (daemon, [NAME], 1)
    assert "1/3" in project.treadle("hosts").out
    project.kill_daemon()
    assert hosts(project) == []
    (project.home / "machine").write_text("another")
    project.open("busy")
    project.start_daemon()
    project.recorded("TrackEnded")
    assert project.status()["machine"] is None


@heavy
def test_a_track_is_steered_from_another_machine_and_waits_for_its_own(project, other):
    project.agent('[ -e "$NOTES/busy.open" ] && gate again; gate busy; echo Done')
    daemon, _ = project.start_daemon(), other.start_daemon()
    project.detach("--max-iterations", "1")
    project.reached("busy")
    status = other.status()
    assert (status["host_pid"], status["elsewhere"]) == (daemon, True)
    [there] = (host for host in hosts(other) if not host["here"])
    assert (there["machine"], there["tracks"]) == (status["machine"], [NAME])
    for command in (["diff"], ["promote"], ["restart"], ["fork"], ["resume", "--check", "true"]):
        at = ["--iteration", "1"] * (command == ["fork"])
        assert status["machine"] in other.treadle(*command, NAME, *at, code=1).err

    project.kill_daemon()
    other.wait_until(lambda: "waiting for its host" in other.treadle("status").out)
    assert "waits for its host" in other.treadle("say", NAME, "Mind the gap.").out
    other.treadle("resume", NAME, "--max-iterations", "5")
    project.open("busy")
    project.start_daemon()
    project.reached("again")
    assert "Mind the gap." in project.prompts()[1]

    assert "has ended (stopped)" in other.treadle("stop", NAME, "--now").out
    assert not psutil.pid_exists(project.agent_pids()[1])
    assert other.status()["limits"]["iterations"] == 5
    assert other.treadle("why", NAME).out == project.treadle("why", NAME).out
    other.treadle("replay", NAME, "--verify")
    other.treadle("log", NAME, "--follow")
    assert not (other.home / "spool").exists()


@heavy
def test_the_same_path_on_another_machine_is_another_workspace(project, other):
    project.agent("echo 'Which?'; claim BLOCKED")
    project.run(code=40)
    assert "has no track" in other.treadle("resume", code=1).err
    project.agent("claim COMPLETE")
    other.run()
    assert other.status(f"{NAME}-2")["outcome"] == "complete"
    [item] = other.inbox()
    said = other.treadle("answer", item["id"], "That one.").out
    assert f"on {other.status()['machine']}: treadle resume {NAME}" in said
    other.treadle("resume", NAME, code=1)
    project.treadle("resume", NAME)

    project.run("--worktree", "--name", "apart")
    assert json.loads(other.treadle("gc", "--json").out)[0]["track"] == f"{NAME}-2"
    assert Path(project.status("apart")["workspace"]).exists()


@heavy
def test_one_host_runs_a_watch_and_gives_way_to_the_machine_with_a_branch(project, github, other):
    def runners():
        return [host["pid"] for host in hosts(other) if host["watches"]]

    flags = ("--push", "--copy", ".env")  # Files to copy keep a track on its machine.
    watching = Watching(project, github)
    second = copy.copy(watching)
    second.project = other
    other.root = project.root.with_name("clone")
    shutil.copytree(project.root, other.root)
    other.environment |= github.environment
    project.agent("gate busy; touch resolved; claim COMPLETE")
    watching.start(*flags)
    watching.issue()
    project.reached("busy")
    second.start(*flags)
    first = project.daemon_pid()
    assert runners() == [first]

    os.kill(first, signal.SIGSTOP)
    other.wait_until(lambda: runners() == [other.daemon_pid()])
    watching.scanned()
    os.kill(first, signal.SIGCONT)
    project.open("busy")
    project.wait_until(lambda: github.pulls)
    assert len(github.pulls) == 1
    assert len(runners()) == 1
