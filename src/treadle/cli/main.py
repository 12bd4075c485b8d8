"""The `treadle` command. A module is imported only when one of its commands is run."""

import gc
import os
import sys
from importlib import import_module

import click

from treadle.errors import TreadleError, sole
from treadle.service.home import claim_log_variable

COMMANDS = {
    "run": "running",
    "resume": "running",
    "restart": "running",
    "fork": "forking",
    "plan": "planning",
    "fleet": "fleets",
    "promote": "fleets",
    "repair": "repairs",
    "watch": "watch",
    "pause": "steering",
    "stop": "steering",
    "say": "speaking",
    "queue": "speaking",
    "withdraw": "speaking",
    "status": "reading",
    "log": "reading",
    "replay": "replay",
    "why": "replay",
    "diff": "leftovers",
    "export": "export",
    "inbox": "reading",
    "approve": "steering",
    "reject": "steering",
    "answer": "steering",
    "dismiss": "steering",
    "ci": "ci",
    "agent": "agent",
    "daemon": "daemon",
    "hosts": "hosts",
    "web": "web",
    "webhook": "webhook",
    "mcp": "mcp",
    "migrate": "migration",
    "gc": "leftovers",
    "init": "setup",
    "doctor": "setup",
    "extensions": "extensions",
    "demo": "demo",
}

INTERRUPTED = 130
PIPE_CLOSED = 141
YOUNG_OBJECTS = 20_000  # Python's 700 has it search for garbage hundreds of times during imports.


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would print "Aborted!", and exit as for a set-up error.
            click.echo(err=True)
            ctx.exit(INTERRUPTED)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = COMMANDS.get(cmd_name)
        return getattr(import_module(f"treadle.cli.{module}"), cmd_name) if module else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="treadle")
def treadle() -> None:
    """Supervise a coding agent that works unattended, until its work passes your checks.

    \b
    Example:
      treadle run "Make the tests pass" --agent claude --check pytest
    """


def main() -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    claim_log_variable()
    for stream in filter(None, (sys.stdin, sys.stdout, sys.stderr)):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        treadle(prog_name="treadle")
    except (Exception, BaseExceptionGroup) as raised:
        error = sole(raised)
        if isinstance(error, BrokenPipeError):
            os._exit(PIPE_CLOSED)
        if isinstance(error, KeyboardInterrupt):
            sys.exit(INTERRUPTED)
        if not isinstance(error, TreadleError | OSError):
            raise
        from treadle.cli.common import warn

        warn(error)
        sys.exit(1)
    finally:
        gc.freeze()  # The last collection, at exit, would only free what the system is about to.
