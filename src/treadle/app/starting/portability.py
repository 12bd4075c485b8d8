"""Naming, before any prompt, what works in a person's work tree and would not in a worktree."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from treadle.actors.settings import Settings
from treadle.adapters.git.dependencies import contents, manifest_of
from treadle.adapters.git.git import root_of
from treadle.adapters.git.repository import Repository
from treadle.adapters.isolation import overlays
from treadle.adapters.isolation.redirection import active_venv, python_on_path
from treadle.app.starting.preflight import program_of
from treadle.errors import TreadleError

_SCRIPT = re.compile(r"\s*(?:npm|pnpm|yarn|bun)\s+(?:run\s+)?([\w:.-]+)")
_EXTENSION = re.compile(r"\.(cpython-[\w-]+|pypy[\w-]+|abi3)\.so$")
_INSTALL = '--setup "python -m pip install -e ."'


def vet(
    settings: Settings, repository: Repository, commit: str, environment: Mapping[str, str]
) -> None:
    if problem := next(problems(settings, repository, commit, environment), None):
        raise TreadleError(problem)


def problems(
    settings: Settings, repository: Repository, commit: str, environment: Mapping[str, str]
) -> Iterator[str]:
    """A set-up may supply anything, so with one, only the set-up itself is examined."""
    worktree = PlannedWorktree(repository, commit, settings.copy)
    if settings.setup:
        if missing := worktree.missing_program(settings.setup):
            yield (
                f"the set-up command `{settings.setup}` cannot start in a worktree, which will "
                f"not have {missing}. Commit that, or give --copy {shlex.quote(missing)}."
            )
        return
    commands = [check.command for check in settings.checks if check.command]
    for command in commands:
        if missing := worktree.missing_program(command):
            yield (
                f"the check `{command}` cannot start in a worktree, which will not have {missing}. "
                f"Give --setup a command that makes it, or give --copy {shlex.quote(missing)}."
            )
    if commands:
        yield from built_installs(worktree, commands, environment)


class PlannedWorktree:
    def __init__(self, repository: Repository, commit: str, copy: tuple[str, ...]) -> None:
        self.repository, self.folder = repository, repository.folder
        self.commit, self.copy = commit, copy

    @cached_property
    def root(self) -> Path:
        return root_of(self.folder, self.repository.environment) or self.folder

    @cached_property
    def copied(self) -> set[Path]:
        return {self.root / path for path in self.repository.untracked(self.copy)}

    def missing_program(self, command: str) -> str | None:
        """The file or folder that has the command's program here, if the worktree will lack it."""
        if script := _SCRIPT.match(command):
            scripts = manifest_of(self.folder).get("scripts")
            line = scripts.get(script[1], "") if isinstance(scripts, dict) else ""
            command = f"node_modules/.bin/{program_of(str(line))}"
        program = program_of(command)
        if not program or "/" not in program or program.startswith("/"):
            return None
        path = Path(program)
        if not (self.folder / path).exists():
            return None
        for part in reversed((path, *path.parents[:-1])):
            if part.name != ".." and not self.repository.holds(self.commit, str(part)):
                whole = Path(os.path.normpath(self.folder / path))
                return str(part) if self.copied.isdisjoint((whole, *whole.parents)) else None
            if (self.folder / part).is_symlink():
                break
        return None


def built_installs(
    worktree: PlannedWorktree, commands: list[str], environment: Mapping[str, str]
) -> Iterator[str]:
    """An editable install can be pointed at a worktree's code, but not at what a build made."""
    root, folder = worktree.root, worktree.folder
    named = [
        (folder / at).parent.parent for at in filter(None, map(program_of, commands)) if "/" in at
    ]
    venvs = filter(None, (active_venv(folder, environment), *named))
    pythons = list(filter(None, map(overlays.python_in, venvs)))
    links = list(editable_links(pythons, root))
    for file, text in links:
        if file.name.endswith("editable_loader.py") or f"{os.sep}__editable__." in text:
            yield (
                f"{file} loads this project from a build folder, so checks in a worktree could "
                f"not run the worktree's code. Have it installed there: {_INSTALL}"
            )
    if pythons and not links:
        return
    built = (root / at for at in Repository(root, environment).untracked_places())
    lacking = [at for at in built if _EXTENSION.search(at.name) and at not in worktree.copied]
    if lacking and not pythons and (program := python_on_path(environment)):
        python = overlays.python_at(program, folder, environment)
        links = list(editable_links([python] if python else [], root))
    if lacking and links:
        yield (
            f"this project is installed with the compiled {lacking[0].relative_to(root)}, which a "
            f"worktree will not have. Have it built there: {_INSTALL}"
        )


def editable_links(pythons: list[overlays.Python], root: Path) -> Iterator[tuple[Path, str]]:
    """The files by which these interpreters find code in the root, each with its text."""
    for site in {site for python in pythons for site in python.sites}:
        for file in (*site.glob("*.pth"), *site.glob("_*editable*.py")):
            if re.search(rf"{re.escape(str(root))}(?![\w.-])", text := contents(file)):
                yield file, text
