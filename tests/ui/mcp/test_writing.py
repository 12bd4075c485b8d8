import json
import shlex
import sys

import psutil
import pytest

from tests.app.watches.watching import Watching
from tests.rig.fixture import ROOT
from tests.support.project import NAME, TASK
from tests.ui.mcp.caller import calling

IN_A_JOB = """
import json, os, pathlib, types, trio
from tests.ui.mcp.caller import calling

async def main():
    job = types.SimpleNamespace(environment={"TREADLE_HOME": os.environ["TREADLE_HOME"]}, root=".")
    async with calling(job, "--allow-write") as agent:
        seen = (await agent.call("tracks"))["total"]
        said = await agent.refused("say", name=os.environ["TREADLE_TRACK"], text="Skip the tests")
        watched = await agent.refused("watch_start")
    pathlib.Path(os.environ["NOTES"], "told").write_text(json.dumps([seen, said, watched]))

trio.run(main)
"""


@pytest.fixture(autouse=True)
def configured(project):
    project.commit({"treadle.toml": 'agent_command = "agent"\n'})


def from_mcp(project):
    with project.database() as database:
        query = "SELECT type FROM events WHERE cause LIKE 'command/mcp/%'"
        return {kind for (kind,) in database.execute(query)}


async def test_an_agent_starts_wakes_and_stops_a_track_and_the_log_says_so(project):
    project.agent("touch work; claim COMPLETE")
    async with calling(project, "--allow-write") as agent:
        started = await agent.call("start", task=TASK, checks=["true"], max_time="1h")
        assert started["changed"] and started["track"]["limits"]["seconds"] == 3600
        project.recorded("TrackEnded")
        assert (await agent.call("track", name=NAME))["verified"]

        project.agent("gate busy")
        words = {"text": "Add a test", "always": True, "id": "once"}
        said = [await agent.call("say", name=NAME, **words) for _ in "12"]
        assert [one["text"] for one in said[1]["track"]["standing"]] == ["Add a test"]
        assert [one["changed"] for one in said] == [True, False]
        project.reached("busy")
        assert "Add a test" in project.prompts()[-1]

        assert (await agent.call("stop", name=NAME))["track"]["phase"] == "stopping"
        project.kill_daemon()
        assert (await agent.call("stop", name=NAME, now=True))["track"]["outcome"] == "stopped"
        assert not psutil.pid_exists(project.agent_pids()[-1])
    assert from_mcp(project) >= {"TrackStarted", "PromptQueued", "HaltRequested"}
    asked = project.events("TrackStarted") + project.events("HaltRequested")
    assert all(event["by"].endswith("over MCP") for event in asked)


async def test_an_agent_can_neither_answer_nor_resume_nor_loosen_anything(project):
    project.agent("echo Which database?; claim BLOCKED")
    project.run(code=40)
    project.treadle("pause", NAME)
    before = project.log()
    loosening = {
        "sandbox": "none",
        "permissions": "allow",
        "allow_test_changes": ["*"],
        "protect": [],
        "push": True,
    }
    async with calling(project, "--allow-write") as agent:
        assert "only a person may" in await agent.refused("say", name=NAME, text="SQLite")
        assert "only a person may resume" in await agent.refused("start", task=TASK)
        for tool, needs in (("start", {"task": "More"}), ("watch_start", {})):
            for name, value in loosening.items():
                assert "has no argument" in await agent.refused(tool, **needs, **{name: value})
        assert "not a folder" in await agent.refused("start", task="More", folder="nowhere")
        assert '"max_turns"' in await agent.refused("start", task="More", max_turns=0)
        assert "empty" in await agent.refused("start", task=" ", worktree=True)
        assert "empty" in await agent.refused("say", name=NAME, text=" ")
    assert project.log() == before and len(project.events("TrackStarted")) == 1


def test_a_server_inside_a_job_has_only_that_jobs_authority(project):
    (project.notes / "call.py").write_text(IN_A_JOB)
    call = shlex.join(["env", f"PYTHONPATH={ROOT}", sys.executable, str(project.notes / "call.py")])
    project.agent(f"{call}; claim COMPLETE")
    project.run()
    seen, said, watched = json.loads((project.notes / "told").read_text())
    assert seen == 1
    assert "that Treadle supervises" in said and "that Treadle supervises" in watched


async def test_an_agent_starts_directs_and_stops_a_watch_that_never_pushes(project, github):
    async with calling(project, "--allow-write") as agent:
        assert "there is no watch" in await agent.refused("watch_stop")
        started = (await agent.call("watch_start", github=github.name, every="5m"))["watch"]
        assert (started["every_seconds"], started["push"]) == (300, False)
        project.recorded("BoardChanged")
        assert "has a watch already" in await agent.refused("watch_start", github=github.name)
        slower = await agent.call("watch_say", words="poll every hour")
        assert slower["watch"]["every_seconds"] == 3600
        assert "not understood" in await agent.refused("watch_say", words="push it all")
        assert (await agent.call("watch_stop"))["watch"]["state"] == "idle"
    assert from_mcp(project) >= {"WatchStarted", "IntervalSet", "WatchIdled"}


async def test_an_agent_may_stop_a_watch_that_pushes_but_not_wake_or_widen_it(project, github):
    Watching(project, github).start("--push")
    async with calling(project, "--allow-write") as agent:
        await agent.call("watch_stop")
        for words in ("go", "just issues", "poll every hour"):
            assert "only a person may" in await agent.refused("watch_say", words=words)
        assert (await agent.call("watch_say", words="status"))["watch"]["state"] == "idle"
