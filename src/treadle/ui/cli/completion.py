"""What a shell offers for an argument, or for the value of a flag."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import click

from treadle.adapters.agents.registry import PROGRAMS
from treadle.adapters.home import Home
from treadle.app.settings.options import Option
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def completer(candidates: Callable[[Tracks], Iterable[str]]) -> Completer:
    def complete(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
        # An error would be printed into the line that is being typed.
        with suppress(TreadleError, OSError), Tracks.peek(Home.find()) as tracks:
            return [word for word in candidates(tracks) if word.startswith(typed)]
        return []

    return complete


def values_of(option: Option) -> Callable[..., Any]:
    if option.kind.metavar == "FILE":
        return click.Path().shell_complete
    if option.key in ("agent", "fallback_agent"):
        return agent_names
    return click.Choice(option.kind.choices).shell_complete


def agent_names(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [name for name in PROGRAMS if name.startswith(typed)]


track_names = completer(Tracks.names)


@completer
def inbox_ids(tracks: Tracks) -> list[str]:
    from treadle.app.commands.inbox import gather

    return [item.id for item in gather(tracks)[0]]
