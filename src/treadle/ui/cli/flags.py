"""The flags that commands share, most of them made from the settings, and shell completion."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import click

from treadle.actors.settings import Settings
from treadle.adapters.agents.registry import PROGRAMS
from treadle.adapters.home import Home
from treadle.app.settings.options import (
    CHANGEABLE,
    DURATION,
    OPTIONS,
    SWITCH,
    OptionSpec,
)
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.views.narration import setting

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


Function = TypeVar("Function", bound=Callable[..., Any])

CLEARED = object()  # A flag that sets None, which to click is a flag left out.

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


GROUPS = {
    "Common options": (
        "name agent model checks plan parallel worktree "
        "pr detach max_cost max_time dry_run as_json help"
    ),
    "The agent": (
        "agent_command effort loop fallback_agent "
        "escalate_to plan_first max_plan_iterations interaction"
    ),
    "Checks and review": (
        "check_retries check_timeout review reviewer "
        "protect guard allow_test_changes advisory_gates"
    ),
    "Limits and waits": (
        "max_iterations max_turns max_tokens "
        "retry_delay silence_timeout wait_timeout limit_patterns"
    ),
    "Git and worktrees": "auto_commit base copy setup teardown anywhere push",
    "Notifications": "notify_command notify_webhook notify_format notify_desktop",
    "Containment": "permissions block_tools pass_env sandbox sandbox_write sandbox_command",
    "ynh harnesses": "harness focus sensor_overlay",
}


class GroupedHelp(click.Command):
    """For a command that takes the settings. Its own flags come first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {one.name: row for one in self.get_params(ctx) if (row := one.get_help_record(ctx))}
        groups = {
            title: [rows.pop(key) for key in keys.split() if key in rows]
            for title, keys in GROUPS.items()
        }
        next(iter(groups.values()))[:0] = rows.values()
        for title, group in groups.items():
            if group:
                with formatter.section(title):
                    formatter.write_dl(group)


def completer(candidates: Callable[[Tracks], Iterable[str]]) -> Completer:
    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
        # An error would be printed into the line that is being typed.
        with suppress(TreadleError, OSError), Tracks.peek(Home.find()) as tracks:
            return [word for word in candidates(tracks) if word.startswith(typed)]
        return []

    return complete


def values_of(option: OptionSpec) -> Callable[..., Any]:
    if option.kind.metavar == "FILE":
        return click.Path().shell_complete
    if option.key in ("agent", "fallback_agent", "reviewer", "escalate_to"):
        return agent_names
    return click.Choice(option.kind.choices).shell_complete


def agent_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [name for name in PROGRAMS if name.startswith(typed)]


track_names = completer(Tracks.names)


@completer
def inbox_ids(tracks: Tracks) -> list[str]:
    from treadle.app.commands.inbox import gather

    return [item.id for item in gather(tracks, tracks.all().statuses)[0]]


def flags_for(
    options: Sequence[OptionSpec], *, decided: Container[str] = ()
) -> Callable[[Function], Function]:
    """Give a command one flag for each option. `given` picks out those that were typed.

    Its help leaves out those that it has `decided`, but they are read, so that it can say why.
    """

    def decorate(command: Function) -> Function:
        for option in reversed(options):
            command = flag_for(option, hidden=option.key in decided)(command)
        return command

    return decorate


setting_flags = flags_for(OPTIONS)
changeable_flags = flags_for(CHANGEABLE)


def flag_for(option: OptionSpec, *, hidden: bool = False) -> Callable[[Function], Function]:
    def read(_: click.Context, __: click.Parameter, value: object) -> object:
        if value in (None, ()):
            return None
        try:
            return CLEARED if (meant := option.kind.read(value)) is None else meant
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    if option.kind is SWITCH:
        pair = f"{option.flag}/{option.opposite_flag}"
        return click.option(pair, option.key, default=None, help=option.help, hidden=hidden)
    shown = f" [{default}]" if (default := default_of(option)) else ""
    return click.option(
        option.flag,
        option.key,
        metavar=option.kind.metavar,
        multiple=option.kind.many,
        callback=read,
        shell_complete=values_of(option),
        help=option.help + shown,
        hidden=hidden,
    )


def default_of(option: OptionSpec) -> str:
    """As a person would type it. Empty if the setting is off, or is chosen when a track starts."""
    default = getattr(Settings(), option.key, None)
    return as_typed(option, default) if default and option.key != "agent" else ""


def as_typed(option: OptionSpec, value: Any) -> str:
    return setting(option.key, float(value) if option.kind.metavar == DURATION.metavar else value)


def given(flags: Mapping[str, object]) -> dict[str, object]:
    return {key: None if one is CLEARED else one for key, one in flags.items() if one is not None}
