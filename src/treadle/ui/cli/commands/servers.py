"""The commands that run a server: the web page, MCP and GitHub's webhooks."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import click

from treadle.adapters.home import Home
from treadle.app import daemon
from treadle.errors import TreadleError
from treadle.text.durations import format_duration
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.output.terminal import warn
from treadle.ui.web import limits
from treadle.ui.web.access import Origin, Origins, SignIns

SECRET = "TREADLE_WEBHOOK_SECRET"


def read_origin(_: click.Context, __: click.Parameter, url: str | None) -> Origin | None:
    origin = Origin.parse(url.strip()) if url else None
    if url is not None and origin is None:
        raise click.BadParameter("it must be like https://treadle.example.com, with no path")
    return origin


@click.command()
@click.option(
    "--port",
    metavar="N",
    type=click.IntRange(0, 65535),
    default=8378,
    show_default=True,
    help="The port to listen on, at 127.0.0.1, or 0 for any that is free.",
)
@click.option("--read-only", is_flag=True, help="Show everything, and refuse every action.")
@click.option(
    "--public-url",
    "public",
    metavar="URL",
    callback=read_origin,
    help="The address of a tunnel or proxy that you run. The link is then a QR code too.",
)
def web(port: int, read_only: bool, public: Origin | None) -> None:
    """Serve a live page on which to follow and steer every track.

    It prints a link that signs one browser in. For another, press Enter or send it SIGUSR1.

    \b
    Example:
      treadle web --port 8378
    """
    import trio

    from treadle.ui.web import server
    from treadle.ui.web.context import ServerConfig

    config = ServerConfig(open_tracks().home, Path.cwd(), read_only)
    listener, access = server.listen(port), SignIns()
    origins = Origins(listener.getsockname()[1], public)
    app = server.application(config, access, origins)
    trio.run(server.serve, app, listener, lambda: give_links(lambda: print_link(access, origins)))


def print_link(access: SignIns, origins: Origins) -> None:
    """The link alone goes to standard output, for a script to read."""
    from treadle.ui.web.guard import SIGN_IN

    link = f"{origins.public or origins.local}{SIGN_IN}?token={access.new_link()}"
    if origins.public:
        import segno

        segno.make(link).terminal(sys.stderr, compact=True)
        click.echo(f"Point your tunnel or proxy at {origins.local}", err=True)
        if origins.public.scheme == "http":
            click.echo("Without https, anyone on the way can take over the sign-in.", err=True)
    click.echo(link)
    another = "press Enter" if sys.stdin.isatty() else f"run: kill -USR1 {os.getpid()}"
    click.echo(
        f"Within {format_duration(limits.LINK_SECONDS)}, this link signs one browser in for "
        f"{format_duration(limits.VISIT_SECONDS)}. For a new one, {another}",
        err=True,
    )


async def give_links(new_link: Callable[[], None]) -> None:
    """Give a link now and whenever one is asked for, until the server is told to end."""
    import trio

    async def watch_for_enter() -> None:
        with suppress(OSError):  # The terminal has gone.
            while True:
                await trio.lowlevel.wait_readable(0)
                if os.tcgetpgrp(0) != os.getpgrp():  # Reading would suspend a background job.
                    await trio.sleep(1)
                elif os.read(0, 1024):
                    new_link()
                else:
                    return

    with trio.open_signal_receiver(signal.SIGUSR1, signal.SIGINT, signal.SIGTERM) as signals:
        new_link()
        async with trio.open_nursery() as nursery:
            if sys.stdin.isatty():
                nursery.start_soon(watch_for_enter)
            while await anext(signals) == signal.SIGUSR1:
                new_link()
            nursery.cancel_scope.cancel()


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


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8377,
    show_default=True,
    help="The port to listen on, or 0 for any that is free.",
)
def webhook(host: str, port: int) -> None:
    """Receive GitHub's webhooks, so that the daemon sees a result before its next poll.

    A delivery must be signed with the secret in TREADLE_WEBHOOK_SECRET. It only prompts a poll.

    \b
    Example:
      treadle webhook --port 8377
    """
    from treadle.adapters.github.webhooks import Receiver
    from treadle.ui.ipc.client import NoDaemon, ask
    from treadle.ui.ipc.protocol import Poll, Running

    secret, home = os.environ.get(SECRET, "").strip(), Home.find()
    if not secret:
        raise TreadleError(f"{SECRET} is not set. Set it to the webhook's secret on GitHub.")
    if not host.strip():  # That would be every address.
        raise TreadleError("--host is empty. Give an address, such as 127.0.0.1.")

    def prompt(repository: str | None) -> bool:
        try:
            if daemon.daemon_pid(home):
                return isinstance(ask(home, Poll(repository)), Running)
            warn("no daemon is running, so nothing polls. To start it: treadle daemon start")
        except NoDaemon as error:
            warn(error)
        return False

    try:
        receiver = Receiver(host, port, os.fsencode(secret), prompt)
    except OSError as error:
        raise TreadleError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port."
        ) from error
    with receiver:
        click.echo(f"Listening for webhooks on {host}, port {receiver.server_address[1]}")
        receiver.serve_forever()
