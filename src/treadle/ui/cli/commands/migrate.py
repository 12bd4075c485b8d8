"""Moving the log between SQLite and PostgreSQL."""

import sys
from pathlib import Path

import click

from treadle.adapters.home import LOG, Home
from treadle.app.authority import require_person
from treadle.app.history import migration
from treadle.engine.log.location import Location
from treadle.engine.log.url import Url

SQLITE = "sqlite://"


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
