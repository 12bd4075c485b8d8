"""The commands that manage the daemon, list hosts and move the log."""

import os
import sys
from pathlib import Path

import click

from treadle import __version__
from treadle.adapters.home import LOG, Home
from treadle.app import daemon as lifecycle
from treadle.app import environments
from treadle.app.authority import require_person, supervised
from treadle.app.commands.tracks import ListHostsRequest, list_hosts
from treadle.app.settings import config
from treadle.app.settings.options import DAEMON_OPTIONS, MAX_RUNNING
from treadle.engine.log.url import Location, Url
from treadle.errors import TreadleError
from treadle.ui.cli.common import cli_caller, open_tracks
from treadle.ui.cli.flags import flags_for, given, json_flag
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.views.hosts import HostStatus

daemon_flags = flags_for(DAEMON_OPTIONS)


SQLITE = "sqlite://"


@click.group()
def daemon() -> None:
    """Manage the process that hosts detached tracks.

    \b
    Example:
      treadle daemon status
    """


@daemon.command()
@daemon_flags
def start(max_running: int | None) -> None:
    """Start the daemon in the background, unless it is running.

    On a shared log, the tracks that it claims from other machines get this shell's environment.

    \b
    Example:
      treadle daemon start --max-running 8
    """
    home = open_tracks(upgrade_daemon=False).home
    if max_running:
        require_person(home, "set the daemon's limit")
    if home.database and not supervised(home):
        environments.write(environments.path_of_machine(home), os.environ)
    pid = lifecycle.ensure_running(home, lifecycle.limit_flags(max_running))
    if (running := lifecycle.running_daemon(home)) and max_running not in (
        None,
        running.max_running,
    ):
        warn("the daemon was running already, and keeps its limit. First: treadle daemon stop")
    click.echo(f"The daemon is running, as process {pid}.")


@daemon.command()
def stop() -> None:
    """Stop the daemon. Its agents work on, and the next daemon adopts them.

    \b
    Example:
      treadle daemon stop
    """
    home = Home.find()  # Whichever log the daemon uses, and even while that is away.
    home.prepare()
    require_person(home, "stop the daemon")
    if pid := lifecycle.daemon_pid(home):
        lifecycle.end(home, pid)
    click.echo(f"The daemon, process {pid}, has stopped." if pid else "The daemon is not running.")


@daemon.command()
@json_flag
def status(as_json: bool) -> None:
    """Show whether the daemon is running. It exits 1 if not.

    \b
    Example:
      treadle daemon status --json
    """
    from treadle.ui.ipc import client, protocol

    home = Home.find()
    home.prepare()
    running = lifecycle.running_daemon(home)
    if not running:
        show_json({"pid": None}) if as_json else click.echo("The daemon is not running.")
        sys.exit(1)
    if running.release != __version__:
        warn(f"the daemon is of release {running.release}. To replace it: treadle daemon start")
    answer = client.ask(home, protocol.Ping())
    if not isinstance(answer, protocol.Running):
        raise TreadleError("the daemon is of another release. First: treadle daemon stop")
    if as_json:
        show_json(answer)
    else:
        click.echo(f"The daemon is running, as process {answer.pid}, on {answer.socket}")
        load = f"{answer.running} of at most {answer.max_running} running, {answer.queued} queued"
        full = f"Its disk is full, so it hosts nothing. Free some space for {home.path}"
        click.echo(f"  {full}" if answer.disk_full else f"  {answer.tracks} unfinished: {load}")


@daemon.command()
@daemon_flags
@click.option("--exist-ok", is_flag=True, help="Exit 0, and not 75, if a daemon is running.")
def run(exist_ok: bool, **flags: object) -> None:
    """Be the daemon, in the foreground.

    \b
    Example:
      treadle daemon run
    """
    import logging

    import trio

    from treadle.ui.ipc.server import serve

    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    logging.raiseExceptions = False  # A line that a full disk has no room for is not worth more.
    logging.getLogger("httpx").setLevel(logging.WARNING)  # It would note URLs that are secrets.
    tracks = open_tracks(upgrade_daemon=False)
    limit = {**config.users_settings(), **given(flags)}.get("max_running", MAX_RUNNING)
    lifecycle.allow_open_files()
    try:
        with lifecycle.daemon_lock(tracks.home, limit):
            trio.run(serve, tracks, limit)
    except lifecycle.AlreadyRunning as error:
        warn(error)
        sys.exit(0 if exist_ok else lifecycle.RIVAL_WON)


@daemon.command()
@daemon_flags
def install(max_running: int | None) -> None:
    """Write a systemd user unit or a launchd agent that starts the daemon at login.

    \b
    Example:
      treadle daemon install --max-running 8
    """
    from treadle.ui.ipc import units

    home = open_tracks().home
    require_person(home, "install the daemon")
    unit = units.install(home, lifecycle.limit_flags(max_running))
    click.echo(f"Wrote {unit.path}\nTo start it, now and at each login:")
    if lifecycle.daemon_pid(home):
        click.echo("  treadle daemon stop")
    click.echo(f"  {unit.enable}")


@click.command()
@json_flag
def hosts(as_json: bool) -> None:
    """List the daemons and foreground runs, on every machine that shares the log.

    \b
    Example:
      treadle hosts --json
    """
    every = list_hosts(cli_caller(), ListHostsRequest()).hosts
    if as_json:
        show_json(every)
    elif every:
        heading = ("MACHINE", "PID", "STATE", "SLOTS", "TRACKS", "AGENTS", "WATCHES")
        show(render.columns([heading, *map(host_row, every)]))
    else:
        click.echo("No host is running. Start one: treadle daemon start")


def host_row(host: HostStatus) -> tuple[str, ...]:
    daemon = host.max_running is not None
    return (
        host.machine + " (here)" * host.here,
        str(host.pid),
        ("daemon" if daemon else "foreground") if host.alive else "silent",
        f"{host.running}/{host.max_running}" if daemon and host.alive else "-",
        str(len(host.tracks)),
        ", ".join(host.agents) or "-",
        ", ".join(host.watches) or "-",
    )


@click.command()
@click.option(
    "--to",
    required=True,
    metavar="URL",
    help="A postgresql:// URL, sqlite:///PATH, or `sqlite` for the state folder's own log. "
    "With - the URL is read from standard input, which keeps a password off the command line.",
)
def migrate(to: str) -> None:
    """Copy the log, whole, to PostgreSQL or SQLite, and verify it. The source is left as it is.

    \b
    Example:
      treadle migrate --to postgresql://treadle@db.example.com/treadle
    """
    from treadle.app.history import migration

    home = Home.find()
    home.prepare()
    require_person(home, "copy the log")
    target = location_of((sys.stdin.readline() if to == "-" else to).strip(), home)
    count = migration.migrate(home, target)
    click.echo(f"Copied the log to {target}, and verified its {count:,} events.")
    if isinstance(target, Url):
        click.echo(f"To use it, set {LOG} to its URL.")
    elif target == home.log:
        click.echo(f"To use it, unset {LOG}.")
    else:
        click.echo(f"To use it, unset {LOG} and move it to {home.log}")


def location_of(text: str, home: Home) -> Location:
    if text == "sqlite":
        return home.log
    if text.startswith(f"{SQLITE}/"):
        return Path(text.removeprefix(SQLITE)).resolve()
    return Url.parse(text, "--to is neither `sqlite` nor sqlite:///PATH, and")
