"""What a job is to run. A command that is only a program and its arguments needs no shell."""

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

_PLAIN_WORDS = re.compile(r"[\w./][\w./+-]*( +[\w./+,:=@-]+)*", re.ASCII)
_RUNS_ALONE = (b"#!", b"\x7fELF")  # A script that names no interpreter is the shell's to run.


@dataclass(frozen=True)
class Spec:
    argv: Sequence[str]
    cwd: str | Path
    env: Mapping[str, str] = field(repr=False)  # All of it. It is never written to disk.
    seconds: float  # The allowance named START.
    stdin: bytes | None  # Given as a regular file; None for a pipe that `Job.send` feeds.
    merge_stderr: bool = False
    linger: bool = False  # Let background children run on after the program exits.
    lease: Path | None = None  # The job ends when this lapses.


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
