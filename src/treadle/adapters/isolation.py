"""Making the jobs in one of Treadle's checkouts run its code, and install only into it.

The checkout gets an *overlay*: a virtual environment or node_modules that offers all that the one
below has installed, takes new installs itself, and costs a few files. It is made before the
checkout's first job, in git's folder for the checkout, and is removed with it.
"""

import json
import os
import shlex
import shutil
import subprocess
from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import platformdirs

from treadle.adapters.git.dependencies import (
    CACHE_FOLDERS,
    distributions,
    edited_by_hand,
    is_dependency_folder,
)
from treadle.adapters.git.relocation import (
    MAX_SCRIPT,
    PYTHON_SHEBANG,
    moved,
    shebang,
)
from treadle.adapters.git.repository import Repository
from treadle.files import replacing
from treadle.work_trees import own_folder_of, work_tree_of

ASK_SECONDS = 30
_ASK = """import json, os, site, sys, sysconfig
print(json.dumps([sys.executable, "%d.%d.%d" % sys.version_info[:3],
    [site.getusersitepackages(), *site.getsitepackages()],
    [os.path.join(site.getuserbase(), "bin"), sysconfig.get_path("scripts")]]))"""
_PIP = b"import sys\nfrom pip._internal.cli.main import main\n\nsys.exit(main())\n"

FOLDER = "treadle-environment"
SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "MYPYPATH")


class Interpreter(NamedTuple):
    executable: Path
    settings: str
    """As in pyvenv.cfg."""
    library: str
    """Where a virtual environment keeps its packages."""
    sites: list[Path]
    scripts: list[Path]
    venv: Path | None = None


def python_in(venv: Path) -> Interpreter | None:
    """It is read and not run, since an agent may have written it."""
    sites = sorted(venv.glob("lib/*/site-packages"))
    if not sites or not (venv / "pyvenv.cfg").is_file():
        return None
    settings, library = (venv / "pyvenv.cfg").read_text(errors="replace"), sites[-1].parent.name
    return Interpreter(venv / "bin/python", settings, library, sites[-1:], [venv / "bin"], venv)


def python_at(program: str, folder: Path, environment: Mapping[str, str]) -> Interpreter | None:
    """One that is in no virtual environment. A version manager chooses it by the folder."""
    try:
        said = subprocess.check_output(
            [program, "-I", "-c", _ASK],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=ASK_SECONDS,
        )
        executable, version, sites, scripts = json.loads(said)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    settings = f"home = {Path(executable).resolve().parent}\nversion = {version}\n"
    return python_in(Path(executable).parent.parent) or Interpreter(
        Path(executable),
        f"{settings}include-system-site-packages = false\n",
        f"python{version.rpartition('.')[0]}",
        [Path(site) for site in sites if Path(site).is_dir()],
        [Path(folder) for folder in scripts],
    )


def startup_code(sources: Sequence[Path], checkout: Path) -> str:
    code = resources.files(__package__).joinpath("isolation_startup.py").read_text()
    return f"{code}\n\nstart({[str(at) for at in sources]!a}, {str(checkout)!a})\n"


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """Give a draft, which takes the place of the folder's link, if it has one."""
    draft = folder.with_name(f".{os.urandom(4).hex()}.draft")
    draft.mkdir()
    try:
        yield draft
        if folder.is_symlink():
            folder.unlink()
        if not folder.exists():
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def overlay_python(below: Interpreter, venv: Path, startup: str) -> None:
    with building(venv) as draft:
        site, programs = draft / "lib" / below.library / "site-packages", draft / "bin"
        site.mkdir(parents=True)
        programs.mkdir()
        (draft / "lib64").symlink_to("lib")
        (draft / "pyvenv.cfg").write_text(below.settings)
        # Each is named twice: pip keeps only a plain line out of its builds, and only the call
        # reads the .pth files there. Overlays may be stacked, so each has a module of its own.
        module, sites = f"_treadle_{os.urandom(4).hex()}", [str(at) for at in below.sites]
        (site / f"{module}.py").write_text(startup)
        call = f"import site; list(map(site.addsitedir, {sites!a})); import {module}"
        (site / "00-treadle.pth").write_text("\n".join([*sites, call, ""]))
        for name in ("python", "python3", below.library):
            (programs / name).symlink_to(below.executable.resolve())
        scripts = dict(scripts_for(below, venv))
        if not below.venv and any((at / "pip").is_dir() for at in below.sites):
            names = "pip", "pip3", below.library.replace("python", "pip")
            scripts |= dict.fromkeys(names, shebang(venv / "bin/python", b"") + _PIP)
        for name, content in scripts.items():
            if not os.path.lexists(programs / name):
                (programs / name).write_bytes(content)
                (programs / name).chmod(0o755)
        (draft / ".gitignore").write_text("*\n")


def installed_in(venv: Path) -> list[Path]:
    """What has been written to an overlay since its last file was."""
    ignore = venv / ".gitignore"
    made = ignore.stat().st_mtime_ns if ignore.exists() else 0
    files = (at for at in venv.rglob("*") if not at.is_dir() and at.suffix != ".pyc")
    return [file for file in files if file.lstat().st_ctime_ns > made and file != ignore]


def linked_from(site: Path) -> Iterator[Path]:
    """The folders that a site's installs may import from."""
    yield from filter(None, (one.project for one in distributions(site)))
    for file in site.glob("*.pth"):
        with suppress(OSError):
            yield from map(Path, file.read_text(errors="replace").splitlines())


def scripts_for(below: Interpreter, venv: Path) -> Iterator[tuple[str, bytes]]:
    """None is a link, since some installers would write through it."""
    for file in (file for folder in below.scripts for file in folder.glob("*")):
        try:
            content = file.read_bytes() if file.stat().st_size < MAX_SCRIPT else b""
        except OSError:
            continue
        match = PYTHON_SHEBANG.match(content)
        if match and (below.venv or bytes(below.executable.parent) + b"/python" in match[0]):
            header = shebang(venv / "bin/python", match["flags"] or b"")
            yield file.name, header + content[match.end() :]
        elif below.venv and file.name.lower().startswith("activate"):
            yield file.name, moved(content, below.venv, venv)
        elif below.venv:
            yield file.name, os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(file))} "$@"\n')


def overlay_node_modules(below: Path, folder: Path, source: Path, checkout: Path) -> None:
    """Links to the installed packages, and to the checkout's for those of the workspace."""

    def fill(old: Path, new: Path) -> None:
        for entry in old.iterdir():
            real, made = entry.resolve(), new / entry.name
            within = real.relative_to(source) if real.is_relative_to(source) else None
            if entry.name in CACHE_FOLDERS - {".prisma"}:
                continue
            if entry.is_symlink():
                is_own = within and "node_modules" not in within.parts
                made.symlink_to(checkout / within if within and is_own else real)
            elif entry.name.startswith("@") or entry.name == ".bin":
                made.mkdir()
                fill(entry, made)
            elif entry.is_file():
                with suppress(OSError):
                    made.write_bytes(moved(entry.read_bytes(), source, checkout))
                    shutil.copymode(entry, made)
            else:
                made.symlink_to(real)

    with building(folder) as draft:
        fill(below, draft)


class Redirection(NamedTuple):
    programs: list[str]
    """Folders to put before PATH."""
    variables: dict[str, str]


class Isolation:
    """Methods block."""

    def __init__(
        self, checkout: Path, source: Path, folder: Path, environment: Mapping[str, str]
    ) -> None:
        self.checkout, self.source = checkout.resolve(), source.resolve()
        self.folder, self.environment = folder.resolve(), environment
        self.own = own_folder_of(checkout) / FOLDER
        self.startup = self.own / "startup/sitecustomize.py"

    @cached_property
    def persons_venv(self) -> Path | None:
        return active_venv(self.source / self.folder.relative_to(self.checkout), self.environment)

    @cached_property
    def global_python(self) -> Interpreter | None:
        """To learn of it takes a process."""
        program = python_on_path(self.environment)
        return python_at(program, self.folder, self.environment) if program else None

    def redirection(self) -> Redirection:
        if not self.startup.exists():
            self.prepare()
        given = self.environment
        variables = {
            name: os.pathsep.join(self.redirected(given[name]))
            for name in SEARCH_PATHS
            if given.get(name)
        }
        later = filter(None, [variables.get("PYTHONPATH")])
        variables["PYTHONPATH"] = os.pathsep.join([str(self.startup.parent), *later])
        variables["POETRY_VIRTUALENVS_PATH"] = str(self.own / "poetry")
        if (uvs := Path(given.get("UV_PROJECT_ENVIRONMENT", ""))).is_absolute():
            variables["UV_PROJECT_ENVIRONMENT"] = str(self.counterpart(uvs) or self.own / "uv")
        if Path(given.get("CARGO_TARGET_DIR", "")).is_absolute():  # Or checkouts share one build.
            variables["CARGO_TARGET_DIR"] = str(self.own / "cargo")

        # The checkout may yet come to have these, by its set-up or its agent.
        places = (self.counterpart(Path(place)) for place in os.get_exec_path(given))
        programs = [str(place) for place in places if place]
        if venv := self.persons_venv:
            overlay, own = self.overlay(venv), self.counterpart(venv)
            if overlay and venv / "bin" in map(Path, os.get_exec_path(given)):
                programs.append(str(overlay / "bin"))
            if chosen := own if own and is_dependency_folder(own) else overlay:
                variables["VIRTUAL_ENV"] = str(chosen)
        elif overlay := self.global_overlay():
            programs.append(str(overlay / "bin"))
            if "CONDA_PREFIX" in given:
                variables["VIRTUAL_ENV"] = str(overlay)
        return Redirection(programs, variables)

    def prepare(self) -> None:
        """Replace the links to another work tree's dependencies, which lead to its code too."""
        git = Repository(self.checkout, self.environment)
        others = (self.checkout / path for path in git.untracked_places())
        links = [path for path in others if path.is_symlink() and is_dependency_folder(path)]
        lenders = {link: self.lender_of(link) for link in links}
        uses_python = git.run("ls-files", "*pyproject.toml", "*setup.py", "*requirements*.txt")
        sources = {
            self.source,
            *self.other_work_trees(git, ask_python=bool(uses_python.stdout)),
            *lenders.values(),
            *(at.resolve() for at in self.own.glob("lender")),
        }
        code = startup_code(sorted(sources), self.checkout)
        for link, lender in lenders.items():
            if python := python_in(link.resolve()):
                overlay_python(python, link, code)
            elif link.name == "node_modules":
                overlay_node_modules(link.resolve(), link, lender, self.checkout)
        self.startup.parent.mkdir(parents=True, exist_ok=True)
        if uses_python.stdout:
            (self.own / "uses-python").touch()
        with replacing(self.startup) as draft:
            draft.write_text(code)

    def other_work_trees(self, git: Repository, *, ask_python: bool) -> list[Path]:
        """Those of this project, besides the source, whose code the person's Python imports."""
        python = self.persons_venv and python_in(self.persons_venv)
        if not python and ask_python:
            python = self.global_python
        places = [Path(at) for at in self.environment.get("PYTHONPATH", "").split(os.pathsep)]
        places += [at for site in (python.sites if python else ()) for at in linked_from(site)]
        roots = {work_tree_of(at.resolve()) for at in places if at.is_absolute()}
        others = filter(None, roots - {self.source, self.checkout})
        return [root for root in others if git.is_same_project(git.at(root))]

    def lender_of(self, link: Path) -> Path:
        """The work tree that has the folder in the same place."""
        lender = Path(str(link.readlink()).removesuffix(f"/{link.relative_to(self.checkout)}"))
        is_work_tree = lender.is_absolute() and (lender / ".git").exists()
        return lender.resolve() if is_work_tree else self.source

    def counterpart(self, path: Path) -> Path | None:
        """The checkout's, for a place in the source."""
        real = path.parent.resolve() / path.name
        if not path.is_absolute() or real.is_relative_to(self.checkout):
            return None
        is_sources = real.is_relative_to(self.source)
        return self.checkout / real.relative_to(self.source) if is_sources else None

    def redirected(self, search_path: str) -> list[str]:
        owns = {place: self.counterpart(Path(place)) for place in search_path.split(os.pathsep)}
        return [str(own) if own and own.exists() else place for place, own in owns.items()]

    def place_for(self, below: Path | str) -> Path:
        """A track may be resumed with another Python active."""
        return self.own / f"venv-{sha256(os.fsencode(below)).hexdigest()[:8]}"

    def lent(self, place: Path) -> Interpreter | None:
        lender = self.own / "lender"
        if not lender.exists():
            return None
        return python_in(own_folder_of(lender.resolve()) / FOLDER / place.name)

    def overlay(self, venv: Path) -> Path | None:
        return self._overlay_for(venv, lambda: python_in(venv))

    def global_overlay(self) -> Path | None:
        """Over pyenv's, Conda's or the system's Python, if the project is one that uses pip."""
        program = (self.own / "uses-python").exists() and python_on_path(self.environment)
        return self._overlay_for(program, lambda: self.global_python) if program else None

    def _overlay_for(
        self, below: Path | str, find: Callable[[], Interpreter | None]
    ) -> Path | None:
        place = self.place_for(below)
        if not place.exists() and (python := self.lent(place) or find()):
            overlay_python(python, place, self.startup.read_text())
        return place if place.exists() else None


def installs_in(worktree: Path) -> dict[Path, list[Path]]:
    """By environment, the files that its jobs have installed over the person's Python."""
    venvs = (own_folder_of(worktree) / FOLDER).glob("venv-*")
    return {venv: files for venv in venvs if (files := installed_in(venv))}


def lend_installs(worktree: Path, checkout: Path) -> None:
    """Stand in for a set-up, if all of them are dependencies that the worktree declares."""
    installs = installs_in(worktree)
    if installs and not any(edited_by_hand(at, installs[at], worktree) for at in installs):
        (own := own_folder_of(checkout) / FOLDER).mkdir(exist_ok=True)
        (own / "lender").symlink_to(worktree)


def forget_lender(checkout: Path) -> None:
    (own_folder_of(checkout) / FOLDER / "lender").unlink(missing_ok=True)


def python_on_path(environment: Mapping[str, str]) -> str | None:
    path = os.pathsep.join(at for at in os.get_exec_path(environment) if at.startswith("/"))
    return shutil.which("python3", path=path) or shutil.which("python", path=path)


def active_venv(folder: Path, environment: Mapping[str, str]) -> Path | None:
    """The person's: the one that is active, or else the one that Poetry has for the folder."""
    places = [Path(named)] if (named := environment.get("VIRTUAL_ENV")) else []
    if program := python_on_path(environment):
        places.append(Path(program).parent.parent)
    if (folder / "poetry.lock").exists():
        cache = environment.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry")
        store = Path(environment.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))
        key = urlsafe_b64encode(sha256(bytes(folder)).digest()).decode()[:8]
        places += [folder / ".venv", *sorted(store.glob(f"*-{key}-py*"), reverse=True)]
    return next((at for at in places if at.is_absolute() and is_dependency_folder(at)), None)
