"""Writing a project's first `treadle.toml`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from treadle.actors.settings import Settings
from treadle.adapters.checks.declarations import HOOK
from treadle.adapters.checks.discovery import discover, hook_command
from treadle.adapters.git.git import Git, root_of
from treadle.app.first_use.worktree_needs import Needs, needs_of
from treadle.app.settings import config
from treadle.app.starting import preflight
from treadle.errors import TreadleError
from treadle.text.durations import format_duration

TEMPLATE = """\
# Treadle's settings for this project. A flag beats this file: see `treadle run --help`.

# Work is done only when each of these commands exits with 0.
{checks}

# What a worktree needs before the checks can run there: ignored files, and then a command.
{copy}
{setup}

# By default, the first agent on PATH.
# agent = "claude"

# A track ends at the first limit that it meets.
# max_iterations = {iterations}
# max_time = "{time}"

# Files that the agent may not change.
# protect = ["migrations/**"]
"""


HOOK_OFFER = """\
  # Treadle's commits skip your pre-commit hook. To run it as a check, remove the next "#".
  # { name = "hooks", hook = "pre-commit" },
"""


class Initialised(NamedTuple):
    path: Path
    checks: list[str]
    needs: Needs
    warnings: list[str]
    offers_hook: bool


def initialise(folder: Path, environment: Mapping[str, str]) -> Initialised:
    path = folder / config.FILE_NAME
    commands, problems = discover(folder)
    needs = needs_of(folder, commands, environment)
    root = root_of(folder, environment)
    above = config.repository_file(folder, root or folder)
    has_hook = bool(root and hook_command(Git(root, environment), HOOK))
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(contents(commands, needs, has_hook=has_hook))
    except FileExistsError as error:
        raise TreadleError(f"{path} exists already. Edit it, or remove it first.") from error
    except OSError as error:
        raise TreadleError(f"cannot write {path}: {error.strerror}. Check its folder.") from error
    hidden = [f"in this folder, the new file takes the place of {above}."] if above else []
    warnings = [*hidden, *problems, *unrunnable(commands, folder, environment)]
    return Initialised(path, commands, needs, warnings, has_hook)


def contents(commands: Sequence[str], needs: Needs, *, has_hook: bool) -> str:
    listed = "".join(f'  "{command}",\n' for command in commands) + HOOK_OFFER * has_hook
    defaults = Settings()
    return TEMPLATE.format(
        checks=f"checks = [\n{listed}]" if listed else '# checks = ["make test"]',
        copy=f"copy = {json.dumps(needs.copy)}" if needs.copy else '# copy = [".env"]',
        setup=f"setup = {json.dumps(needs.setup, ensure_ascii=False)}"
        if needs.setup
        else '# setup = "make install"',
        iterations=defaults.max_iterations,
        time=format_duration(defaults.max_time),
    )


def unrunnable(
    commands: Sequence[str], folder: Path, environment: Mapping[str, str]
) -> Iterator[str]:
    for command in commands:
        try:
            preflight.vet_command("the check", command, folder, environment)
        except TreadleError as error:
            yield str(error)
