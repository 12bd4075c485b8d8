"""An agent that calls a real `treadle mcp` through the SDK's client, which checks each schema."""

import json
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from tests.support.commands import TREADLE


class Caller:
    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(f"treadle_{tool}", arguments)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def refused(self, tool, **arguments):
        result = await self.client.call_tool(f"treadle_{tool}", arguments)
        assert result.is_error, result.structured_content
        return result.content[0].text


@asynccontextmanager
async def calling(project, *flags, env=None):
    server = StdioServerParameters(
        command=TREADLE[0],
        args=[*TREADLE[1:], "mcp", *flags],
        env=project.environment | (env or {}),
        cwd=project.root,
    )
    async with Client(server) as client:
        yield Caller(client)
