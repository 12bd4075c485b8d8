"""Runs a command with the runners' hooks, as a check does, but with no track."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from treadle.adapters.runners import hooked_command, read_reports
from treadle.adapters.runners.interface import Invocation
from treadle.adapters.runners.lists import combine


class Counted(NamedTuple):
    tests: dict
    problems: list
    status: int
    output: str


def program(name):
    return Path(shutil.which(name) or pytest.skip(f"no {name}"))


class Folder:
    def __init__(self, scratch, files):
        self.scratch, self.root = scratch, scratch.resolve() / "work tree"
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(scratch),
            "NO_COLOR": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        self.write(files)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def count(self, command, **fields):
        reports = Path(tempfile.mkdtemp(prefix="it's ", dir=self.scratch.resolve()))
        run = Invocation(command, self.root, self.root, reports, self.environment, **fields)
        done = self._run(hooked_command(run))
        found = list(read_reports(run))
        problems = [f"{report.runner} {report.problem}" for report in found if report.problem]
        return Counted(combine(found, str), problems, done.returncode, done.stdout)

    def on_old_code(self, command, file):
        return self.count(command, old_code=True, only=(file,), claimed={f"{file}::a": "passed"})

    def prints_the_same(self, command):
        plain, hooked = self._run(["/bin/sh", "-c", command]), self.count(command)
        assert timeless(hooked.output) == timeless(plain.stdout)
        assert hooked.status == plain.returncode
        return hooked

    def _run(self, argv):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(argv, cwd=self.root, env=self.environment, input="", **pipes)


def timeless(output):
    return re.sub(
        r", estimated \d+ s|[\d.]+ ?m?s\b|duration_ms:? [\d.]+|\d\d:\d\d:\d\d", "", output
    )
