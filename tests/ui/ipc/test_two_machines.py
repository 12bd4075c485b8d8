"""Two state folders on one PostgreSQL. They see the same paths, as two machines well might."""

import copy
import json
import os
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest
import trio

from tests.app.watches.watching import Watching
from tests.support.postgres import PASSWORD
from tests.support.project import NAME
from tests.support.web import Web
from tests.ui.mcp.caller import calling
from treadle.app.authority import person

heavy = pytest.mark.heavy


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
    [changed] = (line for line in other.treadle("log", NAME).out.splitlines() if "Settings" in line)
    assert person() in changed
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


@pytest.fixture
def watchers(project, github, other):
    """A watch for each machine to start, in a clone of its own."""
    first = Watching(project, github)
    second = copy.copy(first)
    second.project = other
    other.root = project.root.with_name("clone")
    shutil.copytree(project.root, other.root)
    other.environment |= github.environment
    return first, second


@heavy
def test_one_host_runs_a_watch_and_gives_way_to_the_machine_with_a_branch(
    project, github, other, watchers
):
    def runners():
        return [host["pid"] for host in hosts(other) if host["watches"]]

    flags = ("--push", "--copy", ".env")  # Files to copy keep a track on its machine.
    watching, second = watchers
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


@heavy
def test_a_watchs_track_moves_to_the_watchs_environment_there_and_is_published(
    project, github, other, watchers
):
    watching, second = watchers
    project.agent('gate "$SHELL_OF"; touch "$SHELL_OF"; claim COMPLETE')
    watching.start("--push", env={"SHELL_OF": "first"})
    watching.issue()
    project.reached("first")
    second.start("--push", env={"SHELL_OF": "second"})
    os.kill(frozen := project.daemon_pid(), signal.SIGSTOP)
    project.reached("second")
    os.kill(frozen, signal.SIGCONT)
    project.open("first")
    project.open("second")
    project.wait_until(lambda: github.pulls)
    assert (len(github.pulls), second.files()) == (1, {"second"})


@heavy
def test_each_machine_keeps_its_own_address_under_the_watchs_webhook_name(github, watchers):
    urls = [f"{github.environment['GITHUB_API_URL']}/{path}" for path in ("one", "two")]
    for watching, url in zip(watchers, urls, strict=True):
        watching.start("--notify-webhook", url)
    first, second = (watching.project.home / "webhooks" for watching in watchers)
    [named] = first.iterdir()
    assert [named.read_text(), (second / named.name).read_text()] == urls


@heavy
def test_the_page_follows_and_steers_a_track_of_another_machine(project, other, postgres):
    project.agent("touch work; gate busy; echo 'Which?'; claim BLOCKED")
    project.detach("--worktree")
    project.reached("busy")
    machine, path = other.status()["machine"], f"/tracks/{NAME}"
    web = Web(other).sign_in()
    assert f"on {machine}" in web.get("/").text
    assert machine in web.get(f"{path}/diff").text
    assert machine in web.post(f"{path}/settings", checks="true").text
    assert web.post(f"{path}/settings", max_turns="77").status_code == 303
    assert other.status()["limits"]["turns"] == 77

    with web.client.stream("GET", f"{path}/events") as stream:
        lines = stream.iter_lines()
        project.kill_daemon()
        assert any("waits for its host" in line for line in lines)
        project.open("busy")
        project.start_daemon()
        assert any("needs you" in line for line in lines)
        with postgres.away():
            list(lines)
            refusal = web.get("/")
    assert refusal.status_code == 503
    project.agent("claim COMPLETE")
    assert web.post(f"/inbox/{NAME}.1/answer", text="That one.").status_code in (200, 303)
    other.wait_until(lambda: other.status()["outcome"] == "complete")
    assert "/promote" not in web.get(path).text
    web.client.close()
    assert "Traceback" not in web.command.err
    assert PASSWORD not in refusal.text + web.command.err
    assert not other.daemon_pid()


@heavy
def test_an_agent_reads_and_stops_a_track_of_another_machine_over_mcp(project, other):
    async def steer():
        async with calling(other, "--allow-write") as caller:
            [listed] = (await caller.call("tracks"))["tracks"]
            assert listed["elsewhere"] and listed["machine"]
            await caller.call("why", name=NAME)
            assert (await caller.call("log", name=NAME))["events"]
            assert (await caller.call("say", name=NAME, text="Hello"))["changed"]
            assert (await caller.call("stop", name=NAME, now=True))["track"]["outcome"] == "stopped"

    project.agent("gate busy")
    project.detach()
    project.reached("busy")
    trio.run(steer)
    assert not other.daemon_pid()


@heavy
def test_a_usage_limit_holds_only_the_machine_that_met_it(project, other):
    limit = f"Claude AI usage limit reached|{int(time.time()) + 86400}"
    project.agent(f'[ "$TREADLE_TRACK" = {NAME} ] && echo "{limit}" && exit 1; claim COMPLETE')
    project.detach("--worktree")
    other.wait_until(lambda: other.status()["wake_at"])
    project.detach("--worktree", name="beside")
    other.run("--worktree", "--name", "afar")
    other.wait_until(lambda: other.status("beside")["wake_at"])
    assert (other.status("afar")["outcome"], len(project.prompts())) == ("complete", 2)
