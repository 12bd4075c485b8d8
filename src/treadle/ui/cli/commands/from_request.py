"""A command that needs no code of its own here, since it only reports that it is done.

A required field of its request is an argument, and an optional one is a flag.
"""

from importlib import import_module
from typing import Annotated, Any, get_args, get_origin

import click
from msgspec import Meta
from msgspec.structs import FieldInfo, fields

from treadle.app.commands.command import CommandSpec
from treadle.ui.cli.catalogue import FromRequest
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import track_names


def click_command(name: str, entry: FromRequest) -> click.Command:
    module, _, attribute = entry.command.rpartition(".")
    command: CommandSpec[Any, Any] = getattr(
        import_module(f"treadle.app.commands.{module}"), attribute
    )

    def send(**typed: Any) -> None:
        reply = command.send(cli_caller(), command.request(**typed))
        click.echo("\n".join([entry.report.format(**typed), *reply.warnings]))

    parameters = [parameter(one) for one in fields(command.request) if one.name != "environment"]
    text = f"{command.request.__doc__}\n\n\b\nExample:\n  treadle {name} {entry.example}"
    return click.Command(name, callback=send, params=parameters, help=text)


def parameter(field: FieldInfo) -> click.Parameter:
    kind, meta = (
        get_args(field.type) if get_origin(field.type) is Annotated else (field.type, Meta())
    )
    if field.name == "track":
        return click.Argument(["track"], metavar="NAME", shell_complete=track_names)
    if field.required:
        return click.Argument([field.name], type=kind, metavar=meta.title)
    flag = f"--{field.name.replace('_', '-')}"
    return click.Option([flag], is_flag=kind is bool, default=field.default, help=meta.description)
