"""Finding the commands with which a project checks itself, from the files in its folder."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git import paths
from treadle.adapters.git.git import Git
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.values import from_json, named
from treadle.work_trees import up_to_root

PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
PYTHON_TESTS = ("test_*.py", "*_test.py", "*/test_*.py", "*/*_test.py", "test*/*/test_*.py")
PYTHON_RUNNERS = {"uv.lock": "uv run ", "poetry.lock": "poetry run ", "pdm.lock": "pdm run "}
NODE_MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
NODE_SCRIPTS = ("test", "lint", "typecheck", "type-check")
NPM_PLACEHOLDER = "no test specified"
MAKE_TARGETS = ("test", "check", "lint")


class Discovery(NamedTuple):
    commands: list[str]
    problems: list[str]


_MYPY_NAMES_FILES = re.compile(
    r"^\[(?:tool\.)?mypy\].*\n(?:(?!\[).*\n)*?[ \t]*(?:files|packages|modules)\s*=", re.MULTILINE
)


def discover(folder: Path) -> Discovery:
    found = Discovery([], [])
    for finder in (python, javascript, go, rust, java, make):
        try:
            found.commands.extend(finder(folder))
        except TreadleError as error:
            found.problems.append(str(error))
    return found


def python(folder: Path) -> Iterator[str]:
    settings = "\n".join(read_text(folder / name) for name in present(folder, *PYTHON_SETTINGS))

    def configured(tool: str, *files: str) -> bool:
        section = re.search(rf"^[ \t]*\[(tool[.:])?{tool}\b", settings, re.MULTILINE)
        return bool(section or present(folder, *files))

    def command(tool: str) -> str:
        runners = [PYTHON_RUNNERS[lock] + tool for lock in present(folder, *PYTHON_RUNNERS)]
        return [*runners, *present(folder, f".venv/bin/{tool}", f"venv/bin/{tool}"), tool][0]

    if configured("pytest", "pytest.ini", "conftest.py"):
        yield command("pytest")
    elif present(folder, "manage.py"):
        yield f"{command('python3')} manage.py test"
    elif any(any(folder.glob(pattern)) for pattern in PYTHON_TESTS):
        yield command("pytest")
    if configured("ruff", "ruff.toml", ".ruff.toml"):
        yield f"{command('ruff')} check ."
    if configured("mypy", "mypy.ini", ".mypy.ini"):
        own = (read_text(folder / name) for name in present(folder, "mypy.ini", ".mypy.ini"))
        names_files = _MYPY_NAMES_FILES.search(next(own, settings))
        yield command("mypy") + ("" if names_files else " .")


def javascript(folder: Path) -> Iterator[str]:
    if not present(folder, "package.json"):
        return
    path = folder / "package.json"
    try:
        scripts = named(named(from_json(read_text(path))).get("scripts", {}))
    except ValueError as error:
        raise TreadleError(f"{path}: {error}.") from error
    lock = node_lock(folder)
    manager = NODE_MANAGERS[lock.name] if lock else "npm"
    for name in NODE_SCRIPTS:
        if scripts.get(name) and NPM_PLACEHOLDER not in str(scripts[name]):
            # `bun test` is Bun's own runner, and not the script.
            yield (
                f"{manager} test"
                if name == "test" and manager != "bun"
                else f"{manager} run {name}"
            )


def node_lock(folder: Path) -> Path | None:
    """A member of a workspace has its lock file above it, within the repository."""
    for place in up_to_root(folder):
        if locks := present(place, *NODE_MANAGERS):
            return place / locks[0]
    return None


def go(folder: Path) -> Iterator[str]:
    if present(folder, "go.mod"):
        yield from ("go test ./...", "go vet ./...")


def rust(folder: Path) -> Iterator[str]:
    if present(folder, "Cargo.toml"):
        workspace = "[workspace]" in read_text(folder / "Cargo.toml")
        yield "cargo test --workspace" if workspace else "cargo test"


def java(folder: Path) -> Iterator[str]:
    if present(folder, "pom.xml"):
        yield f"{'./mvnw' if present(folder, 'mvnw') else 'mvn'} -B test"
    elif any(folder.glob("*.gradle")) or any(folder.glob("*.gradle.kts")):
        yield f"{'./gradlew' if present(folder, 'gradlew') else 'gradle'} test"


def make(folder: Path) -> Iterator[str]:
    for name in present(folder, "GNUmakefile", "makefile", "Makefile")[:1]:
        rules = re.findall(
            r"^([^\t\n#:=][^\n#:=]*):(?!:*=)", read_text(folder / name), re.MULTILINE
        )
        targets = " ".join(rules).split()
        yield from (f"make {target}" for target in MAKE_TARGETS if target in targets)


def present(folder: Path, *names: str) -> list[str]:
    return [name for name in names if (folder / name).is_file()]


HOOK_RUNNERS = {
    ".pre-commit-config.yaml": "pre-commit run --hook-stage {hook}",
    "lefthook.yml": "lefthook run {hook}",
    ".lefthook.yml": "lefthook run {hook}",
    ".husky/{hook}": 'PATH="node_modules/.bin:$PATH" sh -e .husky/{hook}',
}
"""For a clone in which the hook is declared, and has not been installed."""


def hook_command(git: Git, hook: str) -> str | None:
    """How to run the repository's hook from its root, if it has one."""
    found = git.run("config", "-z", "--path", "--get-all", "core.hooksPath").stdout
    *chosen, _ = paths.split(found)  # The last is Treadle's own, which turns all hooks off.
    path = git.folder / (chosen[-1] if chosen else git.common_folder / "hooks") / hook
    if path.is_file() and os.access(path, os.X_OK):
        return shlex.quote(str(path))
    declared = (
        how for file, how in HOOK_RUNNERS.items() if present(git.folder, file.format(hook=hook))
    )
    return next(declared, "").format(hook=hook) or None
