"""Treadle as a user installs it: with pip, far from any checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[3]
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*argv, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(argv, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_git_url(source):
    settings = ("user.name=Test", "user.email=test@example.invalid", "commit.gpgSign=false")
    git = ("git", *(word for setting in settings for word in ("-c", setting)))
    for arguments in (["init"], ["add", "."], ["commit", "--message=Release"]):
        run(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


def test_the_demo_works_once_installed(tmp_path):
    """From a git URL, for which pip builds a wheel and installs that."""
    source, venv = tmp_path / "source", tmp_path / "a venv"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.iterdir():
        if file.is_file() and file.name != ".git":
            shutil.copy(file, source)
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=tmp_path)
    install = ("--python", venv, "install", "--no-compile", as_git_url(source))
    run(*PIP, *install, cwd=tmp_path)
    shutil.rmtree(source)

    assert "demo" in run(venv / "bin/treadle", "--help", cwd=tmp_path)
    assert "each arrived once" in run(venv / "bin/treadle", "demo", cwd=tmp_path)
