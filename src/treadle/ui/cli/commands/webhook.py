"""The command that lets GitHub tell the daemon when to look."""

import os

import click

from treadle.adapters.github.webhooks import Receiver
from treadle.adapters.home import Home
from treadle.app import daemon
from treadle.errors import TreadleError
from treadle.ui.cli.output.terminal import warn
from treadle.ui.ipc.client import NoDaemon, ask
from treadle.ui.ipc.protocol import Poll, Running

SECRET = "TREADLE_WEBHOOK_SECRET"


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
