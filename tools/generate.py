"""Writes the files that are made from the code: `python -m tools.generate`.

A test fails when one of them has drifted.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import msgspec

from tools.diagrams import redraw
from treadle.actors.agent import Agent
from treadle.actors.kinds import ACTORS
from treadle.adapters.agents.dialect import Ability
from treadle.adapters.agents.registry import KINDS, dialect_for
from treadle.app.settings.options import DAEMON_OPTIONS, OPTIONS, ROLE_KEYS, OptionSpec, Trust
from treadle.ui.cli.flags import default_of
from treadle.ui.cli.main import treadle
from treadle.ui.ipc.messages import REPLIES, REQUESTS
from treadle.ui.ipc.protocol import ReplyMessage, RequestMessage
from treadle.views.hosts import HostStatus
from treadle.views.inbox import InboxItem
from treadle.views.status import Status

ROOT = Path(__file__).parents[1]
ARCHITECTURE = ROOT / "docs/architecture.md"
NOTICE = "<!-- Made by `python -m tools.generate`. Edit the code, not this page. -->"

SCHEMAS = {
    **{f"{kind}-events": actor.events for kind, actor in ACTORS.items()},
    "status": Status,
    "host": HostStatus,
    "inbox-item": InboxItem,
    "request": msgspec.defstruct("Request", [("body", REQUESTS)], bases=(RequestMessage,)),
    "reply": msgspec.defstruct("Reply", [("body", REPLIES)], bases=(ReplyMessage,)),
}

TRUST = {
    Trust.SETS: "may set it",
    Trust.ADDS: "adds to yours",
    Trust.TIGHTENS: "may tighten it",
    Trust.ENABLES: "may turn it on",
    Trust.PERSONAL: "**may not**",
}


def schema(kind: object) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(kind), indent=1, ensure_ascii=False) + "\n"


def commands(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name)
        is_group = isinstance(command, click.Group)
        if not command.hidden and (not is_group or command.invoke_without_command):
            yield context
        if is_group:
            yield from commands(command, context)


def cell(text: str) -> str:
    return text.replace("|", "\\|")


def listed(names: Iterable[str]) -> str:
    *rest, last = (f"`{name}`" for name in names)
    return f"{', '.join(rest)} and {last}" if rest else last


def gives(flag: click.Option, option: OptionSpec) -> bool:
    """A command may use a setting's name for something of its own, which its help then says."""
    return flag.name == option.key and flag.help.startswith(option.help)


def settings_taken(taken: list[OptionSpec]) -> str:
    others = [option.flag for option in OPTIONS if option not in taken]
    if len(taken) < len(others):
        return f"Of the [settings](settings.md), it takes {listed(o.flag for o in taken)}."
    exceptions = f", except {listed(others)}" if others else ""
    return f"It takes the [settings](settings.md) as flags{exceptions}."


def command_page() -> Iterator[str]:
    yield from (NOTICE, "", "# Commands")
    for context in commands(treadle, click.Context(treadle, info_name="treadle")):
        command = context.command
        about, _, example = command.help.partition("\b")
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        yield from ("", f"## `{usage.replace(' [OPTIONS]', '')}`", "", " ".join(about.split()))
        options = [param for param in command.params if isinstance(param, click.Option)]
        flags = [flag for flag in options if not flag.hidden]
        shared = [option for option in OPTIONS if any(gives(flag, option) for flag in flags)]
        if shared:
            yield from ("", settings_taken(shared))
        if own := [flag for flag in flags if not any(gives(flag, option) for option in shared)]:
            yield from ("", "| Flag | |", "|---|---|")
            for flag in own:
                names, does = flag.get_help_record(context)
                yield f"| `{cell(names)}` | {cell(does)} |"
        yield from ("", "```sh", *map(str.strip, example.strip().splitlines()[1:]), "```")


def settings_table(options: Iterable[OptionSpec]) -> Iterator[str]:
    yield from (row("Flag", "Key", "Default", "The repository's file", ""), "|---" * 5 + "|")
    for option in options:
        flag = cell(f"{option.flag} {option.kind.metavar}".strip())
        cells = (default_of(option), TRUST[option.trust], cell(option.help))
        yield row(f"`{flag}`", f"`{option.key}`", *cells)


def settings_page() -> str:
    page = (ROOT / "tools/settings.md").read_text()
    return f"{NOTICE}\n\n" + page.format(
        track="\n".join(settings_table(OPTIONS)),
        daemon="\n".join(settings_table(DAEMON_OPTIONS)),
        role_keys=listed(ROLE_KEYS),
    )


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
        "docs/reference/agent-abilities.md": "\n".join(abilities_page()) + "\n",
        "docs/reference/commands.md": "\n".join(command_page()) + "\n",
        "docs/reference/settings.md": settings_page(),
    }


@click.command()
@click.option("--diagrams", is_flag=True, help="Redraw the state diagrams too. It takes minutes.")
def generate(diagrams: bool) -> None:
    for path, text in files().items():
        (ROOT / path).write_text(text)
    if diagrams:
        ARCHITECTURE.write_text(redraw(ARCHITECTURE.read_text()))


if __name__ == "__main__":
    generate()
