"""The `treadle` command. A module is imported only when one of its commands is run."""

import gc
import os
import sys
from importlib import import_module
from typing import cast

import click

from treadle import __version__
from treadle.adapters.home import pop_log_url
from treadle.errors import TreadleError, first_error, with_disk_advice
from treadle.ui.cli.catalogue import COMMANDS, SECTIONS, FromRequest

INTERRUPTED = 130
PIPE_CLOSED = 141
YOUNG_OBJECTS = 80_000  # More than the imports make. Python's 700 has it search hundreds of times.


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would print "Aborted!", and exit as for a set-up error.
            click.echo(err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:  # Here too, click's exit code would be 1.
            os._exit(PIPE_CLOSED)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (entry := COMMANDS.get(cmd_name)) is None:
            return None
        if isinstance(entry.module, FromRequest):
            from treadle.ui.cli.commands.from_request import click_command

            return click_command(cmd_name, entry.module)
        module = import_module(f"treadle.ui.cli.commands.{entry.module}")
        return cast(click.Command, getattr(module, cmd_name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, entries in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(entry.name.ljust(width), entry.summary) for entry in entries])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def treadle() -> None:
    """Supervise a coding agent that works unattended, until its work passes your checks.

    \b
    Example:
      treadle run "Make the tests pass" --agent claude --check pytest
    """


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    pop_log_url()
    for stream in filter(None, (sys.stdin, sys.stdout, sys.stderr)):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        treadle(prog_name="treadle")
    except (Exception, BaseExceptionGroup) as raised:
        error = with_disk_advice(first_error(raised))
        if isinstance(error, BrokenPipeError):
            os._exit(PIPE_CLOSED)
        if isinstance(error, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        if not isinstance(error, TreadleError | OSError):
            raise
        from treadle.ui.cli.output.terminal import warn

        warn(error)
        sys.exit(1)
    finally:
        gc.freeze()  # The last collection, at exit, would only free what the system is about to.
