import json
import subprocess

from tests.support.commands import TREADLE
from tests.support.project import NAME
from tests.ui.mcp.caller import calling

READING = {f"treadle_{name}" for name in ("tracks", "track", "inbox", "why", "log")}


async def test_an_agent_is_told_what_the_command_line_tells(project):
    project.agent("touch work; claim COMPLETE")
    project.run("--name", "done", "--check", "true", "--max-turns", "7")
    project.agent("echo Which database?; claim BLOCKED")
    project.run(code=40)
    async with calling(project) as agent:
        first = await agent.call("tracks", limit=1)
        second = await agent.call("tracks", cursor=first["cursor"])
        assert (first["more"], second["more"], second["total"]) == (True, False, 2)
        assert {one["name"] for one in first["tracks"] + second["tracks"]} == {"done", NAME}

        [done] = (await agent.call("tracks", state="ended"))["tracks"]
        assert (done["agent"], done["limits"]["turns"], done["fleet"]) == ("command", 7, None)
        assert done["workspace"] == str(project.root) and done["verified"]

        assert await agent.call("track", name=NAME) == project.status()
        assert (await agent.call("inbox"))["items"] == project.inbox() != []
        why = json.loads(project.treadle("why", NAME, "--json").out)
        assert await agent.call("why", name=NAME) == why

        events, page = [], {"more": True, "cursor": 0}
        while page["more"]:
            page = await agent.call("log", name=NAME, cursor=page["cursor"], limit=4)
            events += page["events"]
        assert [one["data"] for one in events] == [one["data"] for one in project.log()]
        assert (await agent.call("log", name=NAME, latest=True, limit=3))["events"] == events[-3:]
        nothing_new = {"events": [], "more": False, "cursor": page["cursor"]}
        assert await agent.call("log", name=NAME, cursor=page["cursor"]) == nothing_new


async def test_by_default_it_only_reads_and_a_mistake_gets_a_plain_message(project):
    async with calling(project) as agent:
        tools = await agent.tools()
        assert tools.keys() == READING
        assert all(tool.annotations.read_only_hint and tool.description for tool in tools.values())
        assert "--allow-write" in await agent.refused("start", task="Mend it")
        assert "there is no tool" in await agent.refused("approve", id="mend-it.1")
        assert "no track is named" in await agent.refused("why", name="../repository/README")
        assert 'Did you mean "state"?' in await agent.refused("tracks", status="ended")
        assert "state" in await agent.refused("tracks", state="asleep")
        assert "limit" in await agent.refused("tracks", limit=0)
        assert "name" in await agent.refused("log")
        assert "at most" in await agent.refused("track", name="a" * 2_000_000)
        assert (await agent.call("tracks", state=None))["tracks"] == []
    assert not project.home.exists()


def test_only_the_protocol_reaches_stdout_and_the_server_ends_with_its_input(project):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*TREADLE, "mcp"], env=project.environment, **pipes) as server:
        print(request, file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "treadle"
        rest, _ = server.communicate("not JSON\n")
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())
    assert server.returncode == 0
