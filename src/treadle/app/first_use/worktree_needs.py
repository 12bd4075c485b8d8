"""The `copy` and `setup` that `init` writes.

A set-up runs in each fresh checkout, so it keeps to the lock file and edits no tracked file.
"""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from treadle.adapters.checks.discovery import NODE_MANAGERS, node_lock, present
from treadle.adapters.git.dependencies import distributions, manifest_of, normalise
from treadle.adapters.git.git import Git, GitError
from treadle.adapters.isolation import active_venv
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.values import from_toml

LOCAL_SETTINGS = (
    *(".env", ".env.local", ".env.test", ".env.test.local"),
    *(".npmrc", ".yarnrc.yml", "poetry.toml", "uv.toml"),
)
PYTHON_TOOLS = ("pytest", "ruff", "mypy")
REQUIREMENTS = re.compile(
    r"requirements([-_/](base|dev|development|local|tests?|testing))?\.txt"
    r"|(dev|tests?)[-_]requirements\.txt"
)
# With a lock file, and with none that a checkout would have.
NODE_INSTALLS = {
    "npm": ("npm ci --prefer-offline --no-audit", "npm install --no-package-lock --no-audit"),
    "pnpm": ("pnpm install --frozen-lockfile --prefer-offline", "pnpm install --no-lockfile"),
    "yarn": ("yarn install --frozen-lockfile --prefer-offline", "yarn install --no-lockfile"),
    "berry": ("yarn install --immutable", "yarn install --no-immutable"),
    "bun": ("bun install --frozen-lockfile", "bun install --no-save"),
}


class Needs(NamedTuple):
    copy: list[str]
    setup: str


def needs_of(folder: Path, checks: Sequence[str], environment: Mapping[str, str]) -> Needs:
    git, words = Git(folder, environment), [check.split()[0] for check in checks]
    venvs = sorted({word.partition("/bin/")[0] for word in words if "/bin/" in word})
    copy = [*venvs, *(name for name in present(folder, *LOCAL_SETTINGS) if is_ignored(git, name))]
    commands: list[str] = []
    with suppress(TreadleError, ValueError):  # Finding the checks has named the broken file.
        if tools := [at for at in (*PYTHON_TOOLS, "manage.py") if at in " ".join(checks)]:
            commands += python_setup(git, tools, venvs[0] if venvs else None)
    with suppress(TreadleError):
        if set(words) & set(NODE_MANAGERS.values()):
            commands += node_setup(git)
    return Needs(copy, " && ".join(commands))


def is_ignored(git: Git, name: str) -> bool:
    try:
        return not git.run("check-ignore", "--quiet", name, allow=(0, 1)).returncode
    except GitError:
        return False


def node_setup(git: Git) -> Iterator[str]:
    lock, manifest = node_lock(git.folder), manifest_of(git.folder)
    manager = NODE_MANAGERS[lock.name] if lock else "npm"
    if lock and manager == "yarn":
        with lock.open("rb") as file:
            manager = "berry" if b"__metadata:" in file.read(1000) else manager
    locked, unlocked = NODE_INSTALLS[manager]
    if lock and not is_ignored(git, str(lock)):
        yield locked
    elif lock or any(
        manifest.get(key) for key in ("dependencies", "devDependencies", "workspaces")
    ):
        yield unlocked


def python_setup(git: Git, tools: Sequence[str], venv: str | None) -> Iterator[str]:
    folder = git.folder
    has_project = present(folder, "pyproject.toml")
    project = from_toml(read_text(folder / "pyproject.toml")) if has_project else {}
    extras = holding(tools, table(project, "project", "optional-dependencies"))
    groups = holding(tools, table(project, "dependency-groups"))
    if present(folder, "uv.lock"):
        frozen = [] if is_ignored(git, "uv.lock") else ["--frozen"]
        named = [*flags("--extra", extras), *flags("--group", [at for at in groups if at != "dev"])]
        yield shlex.join(["uv", "sync", *frozen, *named])
    elif present(folder, "poetry.lock"):
        yield shlex.join(["poetry", "install", *poetry_flags(folder, project, tools, extras)])
    elif present(folder, "pdm.lock"):
        yield shlex.join(["pdm", "install", "--frozen-lockfile", *flags("--group", extras)])
    elif wanted := pip_arguments(git, project, extras, venv):
        yield shlex.join(
            [f"{venv}/bin/python" if venv else "python3", "-m", "pip", "install", *wanted]
        )


def poetry_flags(
    folder: Path, project: Mapping[str, Any], tools: Sequence[str], extras: Sequence[str]
) -> list[str]:
    poetry = table(project, "tool", "poetry")
    optional = {
        name: at for name, at in table(poetry, "group").items() if table(at).get("optional")
    }
    name = normalise(str(table(project, "project").get("name") or poetry.get("name")))
    modules = (f"{at}{name.replace('-', '_')}{end}" for at in ("", "src/") for end in ("", ".py"))
    has_package = "packages" in poetry or any((folder / module).exists() for module in modules)
    return [
        *([] if has_package else ["--no-root"]),
        *flags("--extras", [*extras, *holding(tools, table(poetry, "extras"))]),
        *flags("--with", holding(tools, optional)),
    ]


def pip_arguments(
    git: Git, project: Mapping[str, Any], extras: Sequence[str], own_venv: str | None
) -> list[str]:
    """The project itself is installed only if the person's environment shows that it can be."""
    folder = git.folder
    venv = folder / own_venv if own_venv else active_venv(folder, git.environment)
    builds = "build-system" in project or bool(present(folder, "setup.py"))
    if venv:
        installed = [at for site in venv.glob("lib/*/site-packages") for at in distributions(site)]
        if not any(one.name == "pip" for one in installed):
            return []
        builds = any(one.project == folder for one in installed)
    files = (*folder.glob("*.txt"), *folder.glob("requirements/*.txt"))
    names = sorted(filter(REQUIREMENTS.fullmatch, (str(at.relative_to(folder)) for at in files)))
    itself = ["-e", f".[{','.join(extras)}]" if extras else "."] if builds else []
    return [*flags("-r", [name for name in names if not is_ignored(git, name)]), *itself]


def holding(tools: Sequence[str], lists: Mapping[str, object]) -> list[str]:
    """For each tool, the first of these lists of requirements that names it."""

    def first(tool: str) -> str | None:
        named = re.compile(rf"""['"]{tool}(?![\w-])""", re.IGNORECASE)
        return next((name for name in lists if named.search(str(lists[name]))), None)

    return sorted(set(filter(None, map(first, tools))))


def flags(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def table(value: object, *keys: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return {}
    return table(value.get(keys[0]), *keys[1:]) if keys else value
