"""Writes the files that are made from the code: `python -m tools.generate`.

A test fails when one of them has drifted.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from treadle.actors.agent import Agent
from treadle.actors.kinds import ACTORS
from treadle.actors.track.settings import Settings
from treadle.agents.dialect import Ability
from treadle.agents.registry import KINDS, dialect_for
from treadle.cli.main import treadle
from treadle.daemon.protocol import Reply, Request
from treadle.service.settings.options import OPTIONS
from treadle.views.hosts import HostStatus
from treadle.views.inbox import InboxItem
from treadle.views.narration import setting
from treadle.views.status import Status

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- Made by `python -m tools.generate`. Edit the code, not this page. -->"

SCHEMAS = {
    **{f"{kind}-events": actor.events for kind, actor in ACTORS.items()},
    "status": Status,
    "host": HostStatus,
    "inbox-item": InboxItem,
    "request": Request,
    "reply": Reply,
}


def schema(kind: object) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(kind), indent=1, ensure_ascii=False) + "\n"


def commands(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from commands(command, context)
        elif not command.hidden:
            yield context


def cell(text: str) -> str:
    return text.replace("|", "\\|")


def command_page() -> Iterator[str]:
    yield from (NOTICE, "", "# Commands")
    shared = {option.key for option in OPTIONS}
    for context in commands(treadle, click.Context(treadle, info_name="treadle")):
        command = context.command
        about, _, example = command.help.partition("\b")
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        yield from ("", f"## `{usage.replace(' [OPTIONS]', '')}`", "", " ".join(about.split()))
        flags = [param for param in command.params if isinstance(param, click.Option)]
        if any(flag.name in shared for flag in flags):
            yield from ("", "It takes the [settings](settings.md) as flags.")
        if own := [flag for flag in flags if flag.name not in shared and not flag.hidden]:
            yield from ("", "| Flag | |", "|---|---|")
            for flag in own:
                names, does = flag.get_help_record(context)
                yield f"| `{cell(names)}` | {cell(does)} |"
        yield from ("", "```sh", *map(str.strip, example.strip().splitlines()[1:]), "```")


def settings_page() -> Iterator[str]:
    yield from (NOTICE, "", (ROOT / "tools/settings.md").read_text())
    yield from ("| Flag | Key | Default | |", "|---|---|---|---|")
    for option in OPTIONS:
        default = getattr(Settings(), option.key, None)
        unset = default in (None, ()) or option.key == "agent"
        shown = "" if unset else setting(option.key, default)
        flag = f"{option.flag} {option.kind.metavar}".strip()
        yield f"| `{cell(flag)}` | `{option.key}` | {shown} | {cell(option.help)} |"


def abilities_page() -> Iterator[str]:
    dialects = {
        name if kind.program else f"{name}:CMD": dialect_for(Agent(name))
        for name, kind in KINDS.items()
    }
    yield from (NOTICE, "", (ROOT / "tools/agent-abilities.md").read_text())
    yield row("", *(f"`{name}`" for name in dialects))
    yield "|---" * (1 + len(dialects)) + "|"
    for ability in Ability:
        able = (ability in dialect.abilities for dialect in dialects.values())
        yield row(ability.value.capitalize(), *("yes" if can else "no" for can in able))
    yield row("Run for real", *(dialect.run_for_real or "no" for dialect in dialects.values()))


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def files() -> dict[str, str]:
    return {
        **{f"schemas/{name}.json": schema(kind) for name, kind in SCHEMAS.items()},
        "docs/agent-abilities.md": "\n".join(abilities_page()) + "\n",
        "docs/commands.md": "\n".join(command_page()) + "\n",
        "docs/settings.md": "\n".join(settings_page()) + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        (ROOT / path).write_text(text)
