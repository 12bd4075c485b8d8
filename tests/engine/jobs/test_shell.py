import os
import subprocess

import pytest

from treadle.engine.jobs.launcher import Spec
from treadle.engine.jobs.shell import without_idle_shell


def run(command, folder):
    spec = without_idle_shell(Spec(["/bin/sh", "-c", command], folder, os.environ, 60, b""))
    done = subprocess.run(spec.argv, cwd=folder, env=spec.env, capture_output=True, text=True)
    return done.returncode, done.stdout.split()


@pytest.fixture
def folder(tmp_path):
    for name, text in {"parent": '#!/bin/sh\necho "$PPID" "$@"', "bare": "echo bare"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    return tmp_path


@pytest.mark.parametrize("program", ["sh parent", "./parent"])
def test_a_lone_program_runs_without_a_shell(folder, program):
    assert run(f"{program} --model=a", folder) == (0, [str(os.getpid()), "--model=a"])


def test_it_is_still_told_its_folder(folder):
    assert run("printenv PWD", folder) == (0, [str(folder)])


@pytest.mark.parametrize(
    ("command", "result"),
    [
        ("exit 3", (3, [])),
        ("true && echo both", (0, ["both"])),
        ("true\necho both", (0, ["both"])),
        ("WORD=a/b printenv WORD", (0, ["a/b"])),
        ("./bare", (0, ["bare"])),
        ("./missing", (127, [])),
    ],
)
def test_any_other_command_means_what_it_did(folder, command, result):
    assert run(command, folder) == result
