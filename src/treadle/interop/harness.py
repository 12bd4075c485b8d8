"""Reading a ynh harness: its sensors as checks, its instructions and its focus prompts."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from treadle.actors.checks import Check, Reports
from treadle.adapters.checks.declarations import read_focus, read_sensor
from treadle.errors import TreadleError
from treadle.files import read_text
from treadle.text.values import from_json, named, text, within

MANIFESTS = (".ynh-plugin/plugin.json", ".harness.json")
INSTRUCTIONS = ("instructions.md", "AGENTS.md")
USED_KEYS = {"sensors", "focuses"}
DESCRIPTIVE_KEYS = {"$schema", "name", "version", "description", "author", "keywords"}
IGNORED_FOLDERS = ("skills", "agents", "rules", "commands")


@dataclass(frozen=True)
class Harness:
    checks: tuple[Check, ...] = ()
    instructions: str = ""
    focuses: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    manifest: Path | None = None

    def focus(self, name: str) -> str:
        if self.manifest is None:
            raise TreadleError("--focus names a prompt of a harness. Give --harness too.")
        if name not in self.focuses:
            advice = f"Choose {', '.join(self.focuses)}" if self.focuses else "Give a task instead"
            raise TreadleError(f'{self.manifest} has no focus "{name}". {advice}.')
        return self.focuses[name]


def load_harness(id_or_dir: str, folder: Path, environment: Mapping[str, str]) -> Harness:
    root = _locate(id_or_dir, folder, environment)
    path = _first(root, MANIFESTS)
    if path is None:
        raise TreadleError(f"{root} has no {' or '.join(MANIFESTS)}. Name a harness's own folder.")
    try:
        manifest = named(from_json(read_text(path)))
        focuses = _focuses(manifest)
        checks = tuple(_checks(manifest, focuses))
    except ValueError as error:
        raise TreadleError(f"{path}: {error}.") from error
    instructions = _first(root, INSTRUCTIONS)
    ignored = ", ".join(_ignored(manifest, root))
    return Harness(
        checks,
        read_text(instructions).strip() if instructions else "",
        focuses,
        (f"these parts of the harness {id_or_dir} are ignored: {ignored}.",) if ignored else (),
        path,
    )


def _locate(id_or_dir: str, folder: Path, environment: Mapping[str, str]) -> Path:
    # Unlike Path's, these functions of os.path do not raise for an odd name.
    given = folder / os.path.expanduser(id_or_dir)  # noqa: PTH111
    if os.path.isdir(given):  # noqa: PTH112
        return given
    home = Path(environment.get("YNH_HOME") or Path(environment.get("HOME", Path.home()), ".ynh"))
    name = id_or_dir.replace("/", "--")
    if os.path.isfile(pointer := home / "installed" / f"{name}.json"):  # noqa: PTH113
        return _follow(pointer)
    if os.path.isdir(installed := home / "harnesses" / name):  # noqa: PTH112
        return installed
    raise TreadleError(
        f'the harness "{id_or_dir}" is not a folder, and is not installed in {home}. '
        "Give its folder, or an id such as local/NAME."
    )


def _follow(pointer: Path) -> Path:
    try:
        record = named(from_json(read_text(pointer)))
        with within('"source"'):
            source = text(record.get("source"))
        with within('"path"'):
            return pointer.parent / source / text(record.get("path") or ".")
    except ValueError as error:
        raise TreadleError(f"{pointer}: {error}. Install the harness again.") from error


def _first(root: Path, names: tuple[str, ...]) -> Path | None:
    return next((root / name for name in names if (root / name).is_file()), None)


def _section(manifest: Mapping[str, Any], key: str) -> dict[str, Any]:
    with within(f'"{key}"'):
        return named({} if manifest.get(key) is None else manifest[key])


def _focuses(manifest: Mapping[str, Any]) -> dict[str, str]:
    focuses = {}
    for name, focus in _section(manifest, "focuses").items():
        with within(f'focus "{name}"'):
            focuses[name] = read_focus(focus)
    return focuses


def _checks(manifest: Mapping[str, Any], focuses: Mapping[str, str]) -> Iterator[Check]:
    for name, sensor in _section(manifest, "sensors").items():
        with within(f'sensor "{name}"'):
            check = read_sensor(name, sensor, focuses)
            if isinstance(check.source, Reports) and check.command:
                raise ValueError('"source" has both "command" and "files". Make two sensors')
        yield check


def _ignored(manifest: Mapping[str, Any], root: Path) -> Iterator[str]:
    heeded = USED_KEYS | DESCRIPTIVE_KEYS
    yield from (key for key, value in manifest.items() if value and key not in heeded)
    for section, *keys in (
        ("focuses", "profile"),
        ("sensors", "source", "focus", "profile"),
        ("sensors", "output", "path"),
    ):
        for name, value in _section(manifest, section).items():
            for key in keys:
                value = value.get(key) if isinstance(value, Mapping) else None
            if value:
                yield ".".join((section, name, *keys))
    yield from (f"{name}/" for name in IGNORED_FOLDERS if (root / name).is_dir())
