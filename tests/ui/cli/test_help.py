import pkgutil
import subprocess
import sys
from importlib import import_module

import click

from treadle.ui.cli import commands
from treadle.ui.cli.catalogue import COMMANDS


def test_the_catalogue_has_every_command():
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    found = {
        value: name
        for name in names
        for value in vars(import_module(f"{commands.__name__}.{name}")).values()
        if isinstance(value, click.Command)
    }
    groups = [command for command in found if isinstance(command, click.Group)]
    nested = {command for group in groups for command in group.commands.values()}
    outermost = {command.name: found[command] for command in found.keys() - nested}
    written = {name: one.module for name, one in COMMANDS.items() if isinstance(one.module, str)}
    assert outermost == written


def test_help_lists_the_commands_and_imports_none():
    script = (
        "import sys; from treadle.ui.cli.main import treadle; "
        "treadle(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(f"\n  {name} " in output for name in COMMANDS)
    assert commands.__name__ not in output


def test_the_commands_that_only_look_import_no_host_and_no_replay():
    script = f"import sys, {commands.__name__}.status; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"trio", "psutil", "treadle.actors.watch", "treadle.adapters.replay"} & set(loaded)


def test_the_commands_that_may_end_without_hosting_anything_import_no_trio():
    modules = ", ".join(f"{commands.__name__}.{name}" for name in ("run", "steering", "finishing"))
    script = f"import sys, {modules}; print(*sys.modules)"
    assert "trio" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
