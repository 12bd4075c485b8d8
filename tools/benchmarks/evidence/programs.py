"""Finds or installs the programs that the projects need. `tools/bench` installs the others."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from tools.benchmarks.harness import ROOT, peer

PYTHON_PACKAGES = {"pytest": "pytest==9.2.0", "ruff": "ruff==0.17.8", "mypy": "mypy==2.5.0"}
NODE_PACKAGES = {"eslint": "eslint@9.9.1"}


@cache
def folder_of(program: str) -> Path | None:
    """What to put on PATH for a program, or None if it is neither there nor installed here."""
    if program in PYTHON_PACKAGES:
        return peer(PYTHON_PACKAGES[program])
    if program in NODE_PACKAGES:
        return node_package(NODE_PACKAGES[program]) if shutil.which("npm") else None
    found = sys.executable if program == "python" else shutil.which(program)
    return Path(found).parent if found else None


def node_package(package: str) -> Path:
    folder = ROOT / ".cache/peers" / package.replace("@", "-")
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        quiet = ("--silent", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund")
        subprocess.run(["npm", "install", "--prefix", folder, *quiet, package], check=True)
        (folder / "installed").touch()
    return folder / "node_modules/.bin"


def environment(needs: list[str], home: Path) -> dict[str, str]:
    """That of a user with a new home folder, and `~/bin` first on PATH. Toolchains are shared."""
    path = [home / "bin", *map(folder_of, needs), os.environ["PATH"]]
    shared = {
        "RUSTUP_HOME": Path.home() / ".rustup",
        "GOCACHE": ROOT / ".cache/peers/go-build",
        "GRADLE_USER_HOME": ROOT / ".cache/peers/gradle",
    }
    return {
        **{name: os.environ.get(name, str(default)) for name, default in shared.items()},
        "HOME": str(home),
        "PATH": os.pathsep.join(map(str, path)),
        "LANG": "C.UTF-8",
        "npm_config_update_notifier": "false",
        "npm_config_offline": "true",
        "GOPROXY": "off",
        "MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -Dmaven.repo.local=/usr/share/maven-repo",
    }
