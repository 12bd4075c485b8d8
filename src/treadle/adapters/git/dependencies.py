"""The files that tools write: caches, and the installed dependencies of Python and Node.

An untracked cache is never work, ignored or not. Nor is an install of what the project declares,
which the installers' own records tell apart from an edit to the installed files.
"""

import csv
import hashlib
import json
import os
import re
import tomllib
from base64 import urlsafe_b64encode
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

CACHE_EXCLUSIONS = (
    "--exclude-standard",
    *(f"--exclude={rule}" for rule in ("**/__pycache__/*.pyc", "node_modules/", ".DS_Store")),
)
"""For `git ls-files`."""

_MARKERS = ("/CACHEDIR.TAG", "/pyvenv.cfg")

_CACHE = re.compile(
    r"""(?:^|/) (?: __pycache__/[^/]+\.pyc | \.DS_Store | \.coverage | \.eslintcache | \.hypothesis
                  | [^/]+\.tsbuildinfo | node_modules/\.(?:cache|vite|vite-temp|vitest) ) $""",
    re.VERBOSE,
)

_BUILD_OUTPUT = re.compile(
    r"""(?:^|/) (?: dist | build | _build | out | target | coverage | htmlcov | test-results
                  | [^/]+\.egg-info | \.(?:next|nuxt|output|svelte-kit|turbo|tox|nox|gradle|venv)
                  | venv | node_modules ) /""",
    re.VERBOSE,
)

_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")

CACHE_FOLDERS = frozenset(
    {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".astro", ".prisma"}
)

# What `venv`, `virtualenv` and `uv venv` make, and no distribution owns.
_VENV_FILE = re.compile(
    r"[^/]+|bin/((de)?activate[^/]*|python[\w.]*|pypy[\d.]*|pydoc\.bat|.thon)"
    r"|.*/site-packages/(_virtualenv\.(py|pth)|pip-[\d.]+\.virtualenv)",
    re.IGNORECASE,
)
_SEEDS = ("pip", "setuptools", "wheel")
_TOML_MANIFESTS = ("pyproject.toml", "Pipfile", "uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_MANIFEST_ENDINGS = (*_TOML_MANIFESTS, ".txt", ".in", "setup.cfg", "setup.py", "tox.ini", ".json")
_TEXT_MANIFEST = re.compile(r".*(requirements.*\.(txt|in)|/setup\.(cfg|py)|/tox\.ini)")
_REQUIREMENT = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*(?:==\s*([\w.*+!]+))?")

# Each manager writes one of these into node_modules when it has finished.
_INSTALL_RECORDS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
_SLACK_NS = 5 * 10**9  # Between the steps of one install. pnpm writes its launchers last.
_BUN_LOCKS = ("bun.lock", "bun.lockb")
_NEEDS = ("dependencies", "optionalDependencies", "peerDependencies")


def is_build_output(path: str) -> bool:
    """Whether it is in a usual folder for builds and installs. A person may write there too."""
    return bool(_BUILD_OUTPUT.search(path))


def without_caches(files: list[str]) -> list[str]:
    """Leave out each folder that is marked as a cache or a virtual environment."""
    marked = tuple(f"{file.rpartition('/')[0]}/" for file in files if file.endswith(_MARKERS))
    return [file for file in files if not file.startswith(marked)] if marked else files


def is_cache(path: str) -> bool:
    """Whether its tool would make it again, and no result depends on its being there."""
    return bool(_CACHE.search(path))


def is_cache_folder(folder: Path) -> bool:
    """By the Cache Directory Tagging Specification. uv tags its environments too."""
    return (folder / "CACHEDIR.TAG").exists() and not (folder / "pyvenv.cfg").exists()


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Distribution:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        name, _, self.version = folder.stem.partition("-")
        self.name = normalise(name)

    def read(self, name: str) -> str:
        try:
            return (self.folder / name).read_text("utf-8", "replace")
        except OSError:
            return ""

    @cached_property
    def files(self) -> dict[Path, str]:
        """Each with its hash, or "" if it has none."""
        rows = (row for row in csv.reader(self.read("RECORD").splitlines()) if len(row) > 1)
        return {Path(os.path.normpath(self.folder.parent / row[0])): row[1] for row in rows}

    @cached_property
    def project(self) -> Path | None:
        """The folder or archive on this machine that it was installed from."""
        with suppress(ValueError, KeyError, TypeError):
            url = urlsplit(json.loads(self.read("direct_url.json"))["url"])
            if url.scheme == "file":
                return Path(unquote(url.path)).resolve()
        return None

    def is_intact(self, file: Path) -> bool:
        algorithm, _, recorded = self.files[file].partition("=")
        if not recorded:
            return file.parent == self.folder or file.suffix == ".pyc"
        try:
            digest = hashlib.new(algorithm, file.read_bytes()).digest()
        except (OSError, ValueError):
            return False
        return recorded.rstrip("=") in (
            urlsafe_b64encode(digest).decode().rstrip("="),
            digest.hex(),
        )

    def requirements(self, extra: str) -> list[str]:
        """What it needs with this extra: "" for none, and "*" for all."""
        headers = self.read("METADATA").partition("\n\n")[0]
        return [
            line
            for line in re.findall(r"^Requires-Dist:(.*)", headers, re.MULTILINE)
            if extra in ("*", *map(normalise, _EXTRA.findall(line) or [""]))
        ]


def distributions(site_packages: Path) -> list[Distribution]:
    return [Distribution(folder) for folder in site_packages.glob("*.dist-info")]


def altered_files(venv: Path, suspect: Callable[[os.stat_result], bool]) -> Iterator[Path]:
    """The installed files that are not as their installer recorded them. Only suspects are read."""
    for site_packages in venv.glob("lib/*/site-packages"):
        for distribution in distributions(site_packages):
            for file, recorded in distribution.files.items():
                with suppress(OSError):
                    if recorded and suspect(file.lstat()) and not distribution.is_intact(file):
                        yield file


def is_dependency_folder(path: Path) -> bool:
    """Whether it is a node_modules or a virtual environment."""
    return path.is_dir() if path.name == "node_modules" else os.path.lexists(path / "pyvenv.cfg")


def edited_by_hand(folder: Path, written: Collection[Path], root: Path) -> list[Path]:
    """The written or deleted files that no install of what `root` declares would explain.

    Each path is absolute, or relative to the folder, and is given back as it came.
    """
    real = folder.resolve()
    inside = {path: (folder / path).relative_to(folder) for path in written}
    files = {
        path: real / at
        for path, at in inside.items()
        if CACHE_FOLDERS.isdisjoint(at.parts) and not is_cache(str(at))
    }
    if not files:
        return []
    kind = NodeModules if folder.name == "node_modules" else VirtualEnvironment
    installed = kind(real, set(files.values()), root.resolve())
    return sorted(path for path, file in files.items() if not installed.explains(file))


def project_files(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and not is_dependency_folder(Path(parent, name))
        ]
        yield from (Path(parent, name) for name in names if name.endswith(_MANIFEST_ENDINGS))


def contents(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


class VirtualEnvironment:
    def __init__(self, folder: Path, written: set[Path], root: Path) -> None:
        self.folder, self.written = folder, written
        sites = folder.glob("lib/*/site-packages")
        installed = [one for site in sites for one in distributions(site)]
        declared = declared_distributions(installed, root)
        self.owners: dict[Path, list[tuple[Distribution, bool]]] = {}
        for one in installed:
            # An installer writes INSTALLER too. One who only covers an edit in RECORD does not.
            by_installer = one in declared and one.folder / "INSTALLER" in written
            for file in one.files:
                self.owners.setdefault(file, []).append((one, by_installer))

    def explains(self, file: Path) -> bool:
        owners = self.owners.get(file, [])
        if not os.path.lexists(file):
            return not owners
        is_new_venv = self.folder / "pyvenv.cfg" in self.written
        if owners:
            # The tools that seed a new environment do not keep true records.
            return any(
                by_installer and ((is_new_venv and one.name in _SEEDS) or one.is_intact(file))
                for one, by_installer in owners
            )
        name = file.relative_to(self.folder).as_posix()
        return name == ".lock" or (is_new_venv and bool(_VENV_FILE.fullmatch(name)))


def declared_distributions(installed: list[Distribution], root: Path) -> set[Distribution]:
    """Those that the project's files name or hold, and all that they require."""
    lines = [*_SEEDS, *(line for path in project_files(root) for line in requirements_in(path))]
    wanted = [match for line in lines if (match := _REQUIREMENT.match(line))]
    pins: dict[str, set[str]] = {}
    for match in wanted:
        if match[3]:
            pins.setdefault(normalise(match[1]), set()).add(match[3])
    by_name = {one.name: one for one in installed if is_as_declared(one, pins, lines, root)}
    own = (one for one in installed if one.project and one.project.is_relative_to(root))
    queue = [(one.name, "*") for one in own] + [pair for at in wanted for pair in with_extras(at)]
    seen = set()
    while queue:
        name, extra = pair = queue.pop()
        if pair not in seen and name in by_name:
            seen.add(pair)
            for line in by_name[name].requirements(extra):
                if needed := _REQUIREMENT.match(line):
                    queue += with_extras(needed)
    return {by_name[name] for name, _ in seen}


def with_extras(requirement: re.Match[str]) -> list[tuple[str, str]]:
    extras = ("", *(requirement[2] or "").split(","))
    return [(normalise(requirement[1]), normalise(extra.strip())) for extra in extras]


def is_as_declared(
    one: Distribution, pins: dict[str, set[str]], lines: list[str], root: Path
) -> bool:
    """A name is not enough for another version than the pinned one, or for a private copy."""
    if one.project:
        return one.project.is_relative_to(root) or any(
            f"/{one.project.name}" in line for line in lines
        )
    version = f"{one.version.partition('+')[0]}.0.0."
    return one.name not in pins or any(
        version.startswith(f"{pin.partition('+')[0].removesuffix('.*')}.") for pin in pins[one.name]
    )


def requirements_in(path: Path) -> list[str]:
    if path.name in _TOML_MANIFESTS:
        with suppress(tomllib.TOMLDecodeError):
            return list(requirements_within(tomllib.loads(contents(path)), listing=False))
    elif path.name == "setup.py":
        return re.findall(r"""["']([^"'\n]+)["']""", contents(path))
    elif _TEXT_MANIFEST.fullmatch(f"/{path.parent.name}/{path.name}"):
        return [re.sub(r"^\w+\s*=(?!=)", "", line) for line in contents(path).splitlines()]
    return []


def requirements_within(value: object, *, listing: bool) -> Iterator[str]:
    """Tools list them as strings, as keys, or as tables with a name, under a few kinds of key."""
    match value:
        case str() if listing:
            yield value
        case list():
            for item in value:
                yield from requirements_within(item, listing=listing)
        case dict():
            if listing and {"name", "version"} <= value.keys():
                yield f"{value['name']}=={value['version']}"
            for key, item in value.items():
                if listing:
                    yield key
                lists = bool(re.search(r"dependenc|requires$|^(dev-)?packages?$", key))
                yield from requirements_within(item, listing=listing or lists)


class NodeModules:
    def __init__(self, folder: Path, written: set[Path], root: Path) -> None:
        self.folder, self.written = folder, written
        above = [place for place in folder.parents if place.is_relative_to(root)] or [folder.parent]
        records = [place / "node_modules" / name for place in above for name in _INSTALL_RECORDS]
        records += [place / name for place in above for name in _BUN_LOCKS]
        self.installed_at = max((at.stat().st_mtime_ns for at in records if at.exists()), default=0)
        self.patches = [patch.name for place in above for patch in place.glob("patches/*.patch")]
        self.declared = declared_packages(root)
        self._replaced: dict[Path, bool] = {}

    def explains(self, file: Path) -> bool:
        package = package_of(file)
        if not os.path.lexists(file):
            return not package or package == file or package / "package.json" in self.written
        slack = _SLACK_NS if file.parent.name == ".bin" else 0
        in_time = file.lstat().st_mtime_ns <= self.installed_at + slack
        if package is None:
            is_managers = file.name.startswith(".") or file == self.folder / ".pnpm/lock.yaml"
            return is_managers or (in_time and file.parent.name == ".bin")
        if package.resolve() not in self.declared:
            return False
        if package == file:
            return file.is_symlink()
        return self.is_patched_by_project(package) or (in_time and self.was_replaced(package))

    def is_patched_by_project(self, package: Path) -> bool:
        """As by patch-package, which runs after the manager has finished."""
        name = str(manifest_of(package).get("name")).replace("/", "+")
        return any(patch.startswith(f"{name}+") for patch in self.patches)

    def was_replaced(self, package: Path) -> bool:
        """A manager writes every file of a package, or links it from a store where it is older."""
        if package not in self._replaced:
            files: list[Path] = []
            for parent, folders, names in os.walk(package):
                folders[:] = set(folders) - CACHE_FOLDERS - {"node_modules"}
                files += (Path(parent, name) for name in names)
            times = (file.lstat().st_ctime_ns for file in files if file in self.written)
            begun = min(times, default=0) - _SLACK_NS
            others = (
                at.lstat() for at in files if at not in self.written and not is_cache(str(at))
            )
            self._replaced[package] = all(
                at.st_nlink > 1 and at.st_ctime_ns > begun for at in others
            )
        return self._replaced[package]


def package_of(file: Path) -> Path | None:
    """The innermost installed package that is or holds the file. None for a manager's own file."""
    for place in (file, *file.parents):
        holder = place.parent.parent if place.parent.name.startswith("@") else place.parent
        if holder.name == "node_modules":
            if place.name.startswith("."):
                return None
            # A package may ship a node_modules of its own, as a fixture.
            if (place / "package.json").exists() or not (outer := package_of(holder)):
                return place
            return outer
    return None


def manifest_of(package: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(manifest := json.loads(contents(package / "package.json")), dict):
            return manifest
    return {}


def declared_packages(root: Path) -> set[Path]:
    """The project's own packages, and the folders in which Node finds all that they need."""
    own = {path.parent for path in project_files(root) if path.name == "package.json"}
    found, queue = set(own), list(own)
    while queue:
        package = queue.pop()
        manifest = manifest_of(package)
        tables = [manifest.get(key) for key in _NEEDS + ("devDependencies",) * (package in own)]
        for name in (name for table in tables if isinstance(table, dict) for name in table):
            places = (place / "node_modules" / name for place in (package, *package.parents))
            needed = next((place.resolve() for place in places if place.is_dir()), None)
            if needed and needed not in found:
                found.add(needed)
                queue.append(needed)
    return found
