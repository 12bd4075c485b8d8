"""The commands that list and install extension fragments."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import click
from msgspec import Struct

from treadle.actors.settings import PromptPoint
from treadle.adapters import extensions as installer
from treadle.adapters.extensions import (
    Found,
    FoundFragments,
    Scope,
    find,
    project_folder,
    user_folder,
)
from treadle.adapters.git.git import locate, root_of
from treadle.adapters.home import Home
from treadle.text.redaction import strip_controls
from treadle.ui.cli.flags import json_flag
from treadle.ui.cli.output.render import columns
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.views.narration import Line

ExtensionState = Literal["used", "replaced", "skipped"]


class ExtensionEntry(Struct):
    name: str
    state: ExtensionState
    scope: Scope
    path: str
    points: tuple[PromptPoint, ...] = ()
    problem: str | None = None


@click.group()
def extensions() -> None:
    """List and install the fragments that are added to prompts."""


@extensions.command("list")
@json_flag
def list_extensions(as_json: bool) -> None:
    """Show the fragments that a track started here would get, and where each comes from.

    \b
    Example:
      treadle extensions list
    """
    found_fragments = find(root_of(Path.cwd(), os.environ))
    every = list(entries(found_fragments))
    if as_json:
        show_json(every)
    elif every:
        rows = ((one.name, one.state, ", ".join(one.points), one.scope, one.path) for one in every)
        show(columns([("NAME", "STATE", "POINTS", "FROM", "FILE"), *rows]))
        for warning in found_fragments.warnings:
            warn(warning)
    else:
        click.echo("No extensions. To add one: treadle extensions install FILE.md")


def entries(found_fragments: FoundFragments) -> Iterator[ExtensionEntry]:
    def entry(found: Found, state: ExtensionState) -> ExtensionEntry:
        fragment = found.fragment
        return ExtensionEntry(fragment.name, state, found.scope, fragment.source, fragment.points)

    yield from (entry(found, "used") for found in found_fragments.used)
    yield from (entry(found, "replaced") for found in found_fragments.replaced)
    for path, scope, problem in found_fragments.skipped:
        name, place = strip_controls(path.stem), strip_controls(str(path))
        yield ExtensionEntry(name, "skipped", scope, place, problem=strip_controls(problem))


@extensions.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path())
@click.option("--project", is_flag=True, help="Install for this repository, and not for you.")
def install(files: tuple[str, ...], project: bool) -> None:
    """Install or update fragments. A file that you have taken over is kept.

    To take an installed file over, remove the marker that is its first line.

    \b
    Example:
      treadle extensions install house-rules.md --project
    """
    folder = project_folder(locate(Path.cwd(), os.environ).root) if project else user_folder()
    (home := Home.find()).prepare()
    for file in files:
        done = installer.install(Path(file), folder, home.replaced_extensions)
        if done.result == "kept":
            warn(f"{done.path} is yours, so it is kept. The new version is in {done.offer}.")
        else:
            show([Line("plain", f"{done.result.capitalize()}: {done.path}")])
        if done.backup:
            show([Line("quiet", f"  The text that it replaced is in {done.backup}")])
