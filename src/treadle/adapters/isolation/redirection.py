"""Having the jobs in a checkout of Treadle's own run its code, and install only into it.

What that takes is made before the checkout's first job, in git's folder for it, and goes with it.
"""

import os
import shutil
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import platformdirs

from treadle.adapters.git.dependencies import edited_by_hand, is_dependency_folder
from treadle.adapters.git.relocation import own_folder_of
from treadle.adapters.git.repository import Repository
from treadle.adapters.isolation import overlays
from treadle.files import replacing

FOLDER = "treadle-environment"
SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "MYPYPATH")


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

        # The checkout may yet come to have these, by its set-up or its agent.
        places = (self.counterpart(Path(place)) for place in os.get_exec_path(given))
        programs = [str(place) for place in places if place]
        if venv := active_venv(self.source / self.folder.relative_to(self.checkout), given):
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
        sources = {
            self.source,
            *lenders.values(),
            *(at.resolve() for at in self.own.glob("lender")),
        }
        code = overlays.startup_code(sorted(sources), self.checkout)
        for link, lender in lenders.items():
            if python := overlays.python_in(link.resolve()):
                overlays.overlay_python(python, link, code)
            elif link.name == "node_modules":
                overlays.overlay_node_modules(link.resolve(), link, lender, self.checkout)
        self.startup.parent.mkdir(parents=True, exist_ok=True)
        if git.run("ls-files", "*pyproject.toml", "*setup.py", "*requirements*.txt").stdout:
            (self.own / "uses-python").touch()
        with replacing(self.startup) as draft:
            draft.write_text(code)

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

    def lent(self, place: Path) -> overlays.Python | None:
        lender = self.own / "lender"
        if not lender.exists():
            return None
        return overlays.python_in(own_folder_of(lender.resolve()) / FOLDER / place.name)

    def overlay(self, venv: Path) -> Path | None:
        place = self.place_for(venv)
        if not place.exists() and (python := self.lent(place) or overlays.python_in(venv)):
            overlays.overlay_python(python, place, self.startup.read_text())
        return place if place.exists() else None

    def global_overlay(self) -> Path | None:
        """Over pyenv's, Conda's or the system's Python, if the project is one that uses pip."""
        program = (self.own / "uses-python").exists() and python_on_path(self.environment)
        if not program:
            return None
        place = self.place_for(program)
        if not place.exists() and (
            python := self.lent(place) or overlays.python_at(program, self.folder, self.environment)
        ):
            overlays.overlay_python(python, place, self.startup.read_text())
        return place if place.exists() else None


def installs_in(worktree: Path) -> dict[Path, list[Path]]:
    """By environment, the files that its jobs have installed over the person's Python."""
    venvs = (own_folder_of(worktree) / FOLDER).glob("venv-*")
    return {venv: files for venv in venvs if (files := overlays.installed_in(venv))}


def lend_installs(worktree: Path, checkout: Path) -> None:
    """Stand in for a set-up, if all of them are dependencies that the worktree declares."""
    installs = installs_in(worktree)
    if installs and not any(edited_by_hand(at, installs[at], worktree) for at in installs):
        (own := own_folder_of(checkout) / FOLDER).mkdir(exist_ok=True)
        (own / "lender").symlink_to(worktree)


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
