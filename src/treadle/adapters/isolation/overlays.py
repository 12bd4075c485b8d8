"""A checkout's own virtual environment or node_modules, laid over one that is not its own.

It offers all that the one below has installed, takes new installs itself, and costs a few files.
"""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git.dependencies import CACHE_FOLDERS
from treadle.adapters.git.relocation import MAX_SCRIPT, PYTHON_SHEBANG, moved, shebang

ASK_SECONDS = 30
_ASK = """import json, os, site, sys, sysconfig
print(json.dumps([sys.executable, "%d.%d.%d" % sys.version_info[:3],
    [site.getusersitepackages(), *site.getsitepackages()],
    [os.path.join(site.getuserbase(), "bin"), sysconfig.get_path("scripts")]]))"""
_PIP = b"import sys\nfrom pip._internal.cli.main import main\n\nsys.exit(main())\n"


class Python(NamedTuple):
    executable: Path
    settings: str
    """As in pyvenv.cfg."""
    library: str
    """Where a virtual environment keeps its packages."""
    sites: list[Path]
    scripts: list[Path]
    venv: Path | None = None


def python_in(venv: Path) -> Python | None:
    """It is read and not run, since an agent may have written it."""
    sites = sorted(venv.glob("lib/*/site-packages"))
    if not sites or not (venv / "pyvenv.cfg").is_file():
        return None
    settings, library = (venv / "pyvenv.cfg").read_text(errors="replace"), sites[-1].parent.name
    return Python(venv / "bin/python", settings, library, sites[-1:], [venv / "bin"], venv)


def python_at(program: str, folder: Path, environment: Mapping[str, str]) -> Python | None:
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
    return python_in(Path(executable).parent.parent) or Python(
        Path(executable),
        f"{settings}include-system-site-packages = false\n",
        f"python{version.rpartition('.')[0]}",
        [Path(site) for site in sites if Path(site).is_dir()],
        [Path(folder) for folder in scripts],
    )


def startup_code(sources: Sequence[Path], checkout: Path) -> str:
    code = resources.files(__package__).joinpath("startup.py").read_text()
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


def overlay_python(below: Python, venv: Path, startup: str) -> None:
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


def scripts_for(below: Python, venv: Path) -> Iterator[tuple[str, bytes]]:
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
