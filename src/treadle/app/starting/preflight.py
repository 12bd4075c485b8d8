"""Refusing, before any prompt is sent, a task, agent, command or worktree that could not work."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from treadle.actors.agent import Agent, agent_named
from treadle.actors.checks import JudgePrompt
from treadle.actors.plans import Plan
from treadle.actors.settings import Assignment, Settings
from treadle.adapters.agents.billing import billed_keys
from treadle.adapters.agents.dialect import Ability
from treadle.adapters.agents.registry import KINDS, PROGRAMS, dialect_for
from treadle.adapters.git.dependencies import contents, manifest_of
from treadle.adapters.git.git import Location, root_of
from treadle.adapters.git.repository import Repository
from treadle.adapters.home import Home
from treadle.adapters.isolation import (
    Interpreter,
    active_venv,
    python_at,
    python_in,
    python_on_path,
)
from treadle.adapters.plans import bundle
from treadle.adapters.sandbox import SandboxPaths, vet_sandbox
from treadle.app import worktrees
from treadle.app.settings import config, reviewing
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.values import text

# The name or path of a command's program, if no expansion, new PATH or other syntax obscures it.
_PROGRAM = re.compile(r"\s*(?:(?!PATH=)\w+=[\w./:,+-]* +)*([\w./+-]+)(?=[\s;&|<>]|\Z)(?!\s*\(\))")
_SCRIPT = re.compile(r"\s*(?:npm|pnpm|yarn|bun)\s+(?:run\s+)?([\w:.-]+)")
_EXTENSION = re.compile(r"\.(cpython-[\w-]+|pypy[\w-]+|abi3)\.so$")
_INSTALL = '--setup "python -m pip install -e ."'
BLOCKED_TOOLS = "RALPH_BLOCKED_TOOLS"
Requirement = tuple[Ability, str, str]
"""An ability that is needed, what needs it, and how to do without."""


# The task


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
    return usable_task(read_text(path) if path else typed, path)


def usable_task(task: str, path: Path | None = None) -> str:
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


# The agent


def with_agent(settings: Settings, environment: Mapping[str, str]) -> Settings:
    """Choose the agent on PATH, for settings that name none."""
    for name, program in PROGRAMS.items():
        if shutil.which(program, path=environment.get("PATH")):
            return replace(settings, agent=name)
    raise TreadleError(
        f"no agent was found on PATH. Install one of {', '.join(PROGRAMS.values())}, "
        "or give --agent-command."
    )


def with_blocked_tools(settings: Settings, environment: Mapping[str, str]) -> Settings:
    tools = dict.fromkeys((*settings.block_tools, *blocked_by(environment)))
    return replace(settings, block_tools=tuple(tools))


def blocked_by(environment: Mapping[str, str]) -> list[str]:
    names = map(str.strip, environment.get(BLOCKED_TOOLS, "").split(","))
    return [name for name in names if name]


def vet_agent(
    settings: Settings, folder: Path | None, environment: Mapping[str, str], *more: Requirement
) -> None:
    for role, option, agent in agents_of(settings):
        vet_program(role, option, agent, folder, environment)
        for ability, cause, remedy in (*requirements(agent, settings, environment), *more):
            if ability not in dialect_for(agent).abilities:
                who = f"the {role} command" if agent.command else f'the {role} "{agent.name}"'
                raise TreadleError(
                    f"{who} cannot honour {cause}. {remedy}, or choose an agent that {ability}."
                )


def agents_of(settings: Settings) -> Iterator[tuple[str, str, Agent]]:
    """Each agent that a track may run, with its role and the option that chooses it."""
    yield "agent", "--agent", settings.chosen_agent
    if settings.fallback_agent:
        yield "fallback agent", "--fallback-agent", agent_named(settings.fallback_agent)
    if settings.escalate_to:
        yield "stronger agent", "--escalate-to", settings.agent_spelled(settings.escalate_to)
    if settings.review and settings.reviewer:
        yield "reviewer", "--reviewer", settings.agent_spelled(settings.reviewer)
    for check in settings.checks:
        if isinstance(check.source, JudgePrompt) and check.source.agent:
            option = f'"agent" in the check "{check.name}"'
            yield "judge", option, settings.agent_spelled(check.source.agent)


def review_warnings(
    settings: Settings, options: config.Layer, environment: Mapping[str, str]
) -> tuple[str, ...]:
    """No agent that the person has not chosen is sent their work, so they are only told."""
    installed = (shutil.which(one, path=environment.get("PATH")) for one in PROGRAMS.values())
    if reviewing.lacks_trusted_reviewer(settings, options) and any(installed):
        return (
            "the agent is a command that the repository or another agent has chosen, so there is "
            "no review. Give --reviewer or --no-review.",
        )
    return ()


def billing_warnings(settings: Settings, environment: Mapping[str, str]) -> tuple[str, ...]:
    """Each inherited key that one of the track's agents would bill, by its name alone."""
    keys = (key for *_, agent in agents_of(settings) for key in billed_keys(agent, environment))
    return tuple(
        f"{name} is set, so {program} bills that key for each request, and not a subscription. "
        "To use a subscription, unset it."
        for program, name in dict.fromkeys(keys)
    )


def vet_program(
    role: str, option: str, agent: Agent, folder: Path | None, environment: Mapping[str, str]
) -> None:
    kind, _, command = agent.name.partition(":")
    if agent.command:
        vet_command(f"the {role} command", agent.command, folder, environment)
    elif command.strip() and kind in KINDS.keys() - PROGRAMS.keys() - {"command"}:
        vet_command(f"the {role} command", command, folder, environment)
    elif agent.name not in PROGRAMS:
        plain = "--agent-command" if role == "agent" else "command:CMD"
        raise TreadleError(
            f'unknown {role} "{agent.name}". Choose {", ".join(PROGRAMS)} or acp:CMD, '
            f"or give {plain}."
        )
    elif not shutil.which(PROGRAMS[agent.name], path=environment.get("PATH")):
        raise TreadleError(
            f'the {role} "{PROGRAMS[agent.name]}" was not found on PATH. '
            f"Install it, or choose another with {option}."
        )


def requirements(
    agent: Agent, settings: Settings, environment: Mapping[str, str]
) -> Iterator[Requirement]:
    """A model and an effort are one agent's own. The rest bind whichever agent runs."""
    if set(settings.block_tools) & set(blocked_by(environment)):
        yield Ability.BLOCK_TOOLS, f"the variable {BLOCKED_TOOLS}", "Unset it"
    flags = (
        (Ability.MODEL, "--model", agent.model),
        (Ability.EFFORT, "--effort", agent.effort),
        (Ability.TOKENS, "--max-tokens", settings.max_tokens),
        (Ability.COST, "--max-cost", settings.max_cost),
        (Ability.BLOCK_TOOLS, "--block-tool", settings.block_tools),
        (Ability.PERMISSIONS, "--permissions", settings.permissions != "allow"),
    )
    yield from ((ability, flag, "Leave it out") for ability, flag, given in flags if given)


# Commands, the work tree and the sandbox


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


def vet_tree(settings: Settings, location: Location, environment: Mapping[str, str]) -> None:
    if settings.auto_commit and location.dirty:
        raise TreadleError(
            f"--auto-commit would commit the uncommitted changes in {location.root} too. "
            "Commit or stash them first."
        )
    if settings.auto_commit:
        Repository(location.root, environment).require_signer()


def try_sandbox(
    home: Home, assignment: Assignment, settings: Settings, environment: Mapping[str, str]
) -> None:
    assignment = worktrees.with_existing_workspace(assignment)
    sandbox_paths = SandboxPaths(Path(assignment.workspace), home)
    vet_sandbox(settings.containment, sandbox_paths, Path(assignment.folder), environment)


# What works in a person's work tree, and would not in a worktree


def vet_worktree(
    settings: Settings, repository: Repository, commit: str, environment: Mapping[str, str]
) -> None:
    if problem := next(worktree_problems(settings, repository, commit, environment), None):
        raise TreadleError(problem)


def worktree_problems(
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
    pythons = list(filter(None, map(python_in, venvs)))
    links = list(editable_links(pythons, root))
    for file, content in links:
        if file.name.endswith("editable_loader.py") or f"{os.sep}__editable__." in content:
            yield (
                f"{file} loads this project from a build folder, so checks in a worktree could "
                f"not run the worktree's code. Have it installed there: {_INSTALL}"
            )
    if pythons and not links:
        return
    built = (root / at for at in Repository(root, environment).untracked_places())
    lacking = [at for at in built if _EXTENSION.search(at.name) and at not in worktree.copied]
    if lacking and not pythons and (program := python_on_path(environment)):
        python = python_at(program, folder, environment)
        links = list(editable_links([python] if python else [], root))
    if lacking and links:
        yield (
            f"this project is installed with the compiled {lacking[0].relative_to(root)}, which a "
            f"worktree will not have. Have it built there: {_INSTALL}"
        )


def editable_links(pythons: list[Interpreter], root: Path) -> Iterator[tuple[Path, str]]:
    """The files by which these interpreters find code in the root, each with its text."""
    for site in {site for python in pythons for site in python.sites}:
        for file in (*site.glob("*.pth"), *site.glob("_*editable*.py")):
            if re.search(rf"{re.escape(str(root))}(?![\w.-])", content := contents(file)):
                yield file, content


def vet_pull_request(assignment: Assignment, environment: Mapping[str, str]) -> tuple[str, ...]:
    """Refuse a push that cannot work before any turn is paid for, and give any warnings."""
    import trio  # Only `--pr` needs these.

    from treadle.app.pull_requests import vet

    return trio.run(vet, assignment, None, environment)
