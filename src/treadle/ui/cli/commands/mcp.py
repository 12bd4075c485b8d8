"""The command that serves a person's own agent."""

import click

from treadle.adapters.home import Home


@click.command()
@click.option(
    "--allow-write",
    is_flag=True,
    help="Also let it start, speak to and stop tracks and watches. It can never approve.",
)
def mcp(allow_write: bool) -> None:
    """Let your own agent ask about tracks: an MCP server on stdin and stdout.

    \b
    Example:
      claude mcp add --scope user treadle -- treadle mcp
    """
    import trio

    from treadle.ui.mcp.server import serve  # The SDK takes a second to import.

    trio.run(lambda: serve(Home.find(), allow_write=allow_write))
