"""Naming bad input before any prompt is sent."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from treadle.actors.plans import Plan
from treadle.actors.settings import Settings
from treadle.adapters.git.git import Location
from treadle.adapters.plans import bundle
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.values import text

# The name or path of a command's program, if no expansion, new PATH or other syntax obscures it.
_PROGRAM = re.compile(r"\s*(?:(?!PATH=)\w+=[\w./:,+-]* +)*([\w./+-]+)(?=[\s;&|<>]|\Z)(?!\s*\(\))")


def task_file(typed: str, folder: Path) -> Path | None:
    """The file that the task is to be read from. "@TODO.md, one entry at a time" names none."""
    if not typed.startswith("@"):
        return None
    if bundle.is_bundle_prompt(typed):
        typed = f"@{bundle.PROMPT}"
    path = folder / os.path.expanduser(typed[1:].rstrip())  # noqa: PTH111  (Path's raises.)
    return Path(os.path.realpath(path)) if is_file(path) or len(typed.split()) == 1 else None


def read_task(typed: str, folder: Path) -> str:
    path = task_file(typed, folder)
    if path is None and typed.strip() and is_file(folder / typed):
        raise TreadleError(
            f"the task is the name of a file. To use its text, write {shlex.quote('@' + typed)}."
        )
    task = read_text(path) if path else typed
    if not task.strip():
        raise TreadleError(f"{path or 'the task'} is empty. Say what the agent is to do.")
    try:
        return text(task)
    except ValueError as error:
        raise TreadleError(f"the task cannot be used: {error}.") from error


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except (OSError, ValueError):  # Prose is often too long to be a path.
        return False


def vet_checks(
    settings: Settings, plan: Plan | None, folder: Path | None, environment: Mapping[str, str]
) -> None:
    if settings.loop == "converge" and all(check.role == "recovery" for check in settings.checks):
        raise TreadleError("--loop converge runs until its checks pass. Give one with --check.")
    if settings.loop == "converge" and plan:
        raise TreadleError("a plan is worked through one item an iteration. Use --loop ralph.")
    for check in settings.checks:
        if check.command:
            vet_command("the check", check.command, folder, environment)


def vet_tree(settings: Settings, location: Location) -> None:
    if settings.auto_commit and location.dirty:
        raise TreadleError(
            f"--auto-commit would commit the uncommitted changes in {location.root} too. "
            "Commit or stash them first."
        )


def program_of(command: str) -> str | None:
    match = _PROGRAM.match(command)
    return match[1] if match else None


def vet_command(
    what: str, command: str, folder: Path | None, environment: Mapping[str, str]
) -> None:
    """Ask the shell whether it can parse the command and find the program that it begins with.

    With no folder, as before a worktree is set up, the program may be yet to come.
    """

    def shell(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["/bin/sh", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )

    if (parsed := shell("-n", "-c", command)).returncode:
        raise TreadleError(f"{what} `{command}` is not valid sh: {parsed.stderr.strip()}")
    program = program_of(command)
    if program is None or folder is None:
        return
    if "/" in program and is_file(file := folder / program) and not os.access(file, os.X_OK):
        raise TreadleError(f"{what} `{command}` cannot run. Allow it to: chmod +x {program}")
    if shell("-c", 'command -v -- "$1"', "sh", program).returncode:
        raise TreadleError(
            f'{what} `{command}` cannot run: "{program}" was not found in {folder} or on PATH. '
            "Install it, activate its environment, or correct the command."
        )
