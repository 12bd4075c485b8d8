"""Sparing the shell of a command that is only a program and its arguments, as `make` does."""

import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from treadle.engine.jobs.launcher import Spec

_PLAIN_WORDS = re.compile(r"[\w./][\w./+-]*( +[\w./+,:=@-]+)*", re.ASCII)
_RUNS_ALONE = (b"#!", b"\x7fELF")  # A script that names no interpreter is the shell's to run.


def without_idle_shell(spec: Spec) -> Spec:
    match spec.argv:
        case ["/bin/sh", "-c", command] if _PLAIN_WORDS.fullmatch(command):
            words = command.split()
            if _runs_alone(words[0], spec):
                return replace(spec, argv=words, env={**spec.env, "PWD": str(spec.cwd)})
    return spec


def _runs_alone(name: str, spec: Spec) -> bool:
    wanted = Path(spec.cwd, name) if "/" in name else name
    if program := shutil.which(wanted, path=spec.env.get("PATH", "")):
        with suppress(OSError), Path(program).open("rb") as file:
            return file.read(4).startswith(_RUNS_ALONE)
    return False
