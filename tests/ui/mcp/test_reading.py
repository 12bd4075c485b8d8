import json
import subprocess
import threading
from unittest import mock

import pytest
import trio
from mcp import Client, MCPError

from tests.support.commands import TREADLE
from tests.support.project import NAME
from tests.ui.mcp.caller import calling
from treadle.errors import TreadleError
from treadle.ui.mcp.server import server_for
from treadle.ui.mcp.tools import TOOLS, Tool

READING = {f"treadle_{name}" for name in ("tracks", "track", "inbox", "summary", "why", "log")}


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
        with pytest.raises(MCPError, match="there is no tool") as unknown:
            await agent.call("approve", id="mend-it.1")
        with pytest.raises(MCPError, match="no such cursor") as stale:
            await agent.client.list_tools(cursor="2")
        assert unknown.value.code == stale.value.code == -32602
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


async def test_a_cancelled_read_holds_nothing_up():
    began, release, ended = threading.Event(), threading.Event(), threading.Event()

    class Slow(Tool):
        def call(self, home, arguments):
            began.set()
            release.wait(10)
            ended.set()
            return {}

    slow = Slow(**vars(TOOLS[0]))
    with mock.patch("treadle.ui.mcp.server.TOOLS", [slow]):
        async with Client(server_for(None, [slow])) as client, trio.open_nursery() as nursery:
            nursery.start_soon(client.call_tool, slow.name, {})
            await trio.to_thread.run_sync(began.wait)
            nursery.cancel_scope.cancel()
    assert not ended.is_set()
    release.set()


async def test_too_many_commands_are_refused_while_reads_go_on(monkeypatch):
    called = []

    class Noted(Tool):
        def call(self, home, arguments):
            called.append(self.name)
            raise TreadleError("noted")

    read = Noted(**vars(TOOLS[0]))
    command = Noted(**vars(next(tool for tool in TOOLS if tool.writes)))
    monkeypatch.setattr("treadle.ui.mcp.server.TOOLS", [read, command])
    monkeypatch.setattr("treadle.ui.mcp.server.READS_PER_MINUTE", 1)
    monkeypatch.setattr("treadle.ui.mcp.server.COMMANDS_PER_MINUTE", 2)
    async with Client(server_for(None, [read, command])) as client:
        results = [await client.call_tool(tool.name, {}) for tool in [command] * 3 + [read] * 2]
    refused = ["too many calls" in result.content[0].text for result in results]
    assert refused == [False, False, True, False, True]
    assert called == [command.name, command.name, read.name]
