"""What a test runner is given and what it gives back, and reading the files that it leaves.

A name has its parts joined by "::". Paths in names are relative to `Invocation.root`. `lists`
redacts names, numbers those that come twice in one report, and lets a failure in any prevail.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from treadle.actors.counting import OutcomeOfTest, Outcomes
from treadle.adapters.checks.reports import MAX_MEGABYTES, outcome_of, parse_junit
from treadle.adapters.git.ledger import UNREAD

SCRIPTS = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "package.json")
SCRIPT_CHARACTERS = 64 << 10

FOLDER_VARIABLE = "TREADLE_TEST_REPORTS"
"""Holds `Invocation.folder`. A hook unsets it, so a run within a test is not counted."""


@dataclass(frozen=True)
class Invocation:
    """One run of one check."""

    command: str
    root: Path
    """Of the work tree, with no links in it."""
    cwd: Path
    folder: Path
    """This run's alone, and writable in the sandbox. Begin file names with the runner's."""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    old_code: bool = False
    only: tuple[str, ...] = ()
    """On the old code: the new and changed test files. If empty, every test is to run."""
    claimed: Outcomes = field(default_factory=dict)
    """On the old code: the tests of the claim."""
    start: Outcomes = field(default_factory=dict)
    """On the old code: the tests of the start."""
    output: Callable[[], Iterable[str]] = tuple
    """For `read`: stdout and stderr, many lines at a time. The middle of over 24 MB is left out."""
    began: float = 0.0
    """For `read`: when the check started."""

    @cached_property
    def scripts(self) -> str:
        """The command, and the text of the scripts that it may run."""
        texts = [self.command]
        for name in {*SCRIPTS, *re.findall(r"[\w./-]+", self.command)}:
            with suppress(OSError):
                # A file with that mark is a check's output, and to read it would clear the mark.
                if (path := self.cwd / name).is_file() and path.stat().st_atime_ns != UNREAD:
                    with path.open(errors="replace") as file:
                        text = file.read(SCRIPT_CHARACTERS)
                    texts += [text] * ("\0" not in text)
        return "\n".join(texts)

    def relative(self, path: str | Path) -> str:
        return os.path.relpath(os.path.realpath(self.cwd / path), self.root)


@dataclass(frozen=True)
class Hook:
    """Changes to the check's environment, made inside the sandbox if `folder` is there."""

    variables: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)
    """Each is added to the end of a variable, after a space."""
    search_paths: Mapping[str, str] = field(default_factory=dict)
    """Each is added to the front of a variable, before a colon."""
    shims: Mapping[str, str] = field(default_factory=dict)
    """By program, a shell script to run in its place, if it is on PATH. The shim has left
    PATH when the script starts, so it can end with `exec PROGRAM "$@"`."""
    command: str | None = None
    """What to run in place of `Invocation.command`, if that would undo the rest."""


class RunnerReport(NamedTuple):
    runner: str
    """As a person calls it."""
    tests: Sequence[tuple[str, OutcomeOfTest]] = ()
    problem: str = ""
    """Fails the check. It follows the runner's name: "did not finish"."""


class Runner(NamedTuple):
    """All are asked about every check, since a command may start any. The functions may block."""

    prepare: Callable[[Invocation], Hook]
    """Before the check starts, perhaps twice."""
    read: Callable[[Invocation], Iterable[RunnerReport]]
    """After it, perhaps in another host. One report for each time that the runner ran."""


class UnreadableReport(Exception):
    """`read` may raise it, which fails the check. Its text is a clause that names the file."""


def read_report(path: Path) -> bytes:
    """The check wrote it, so it may be of any size or kind."""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise UnreadableReport(f"the test report {path.name} is not a file")
            data = file.read((MAX_MEGABYTES << 20) + 1)
    except OSError as error:
        raise UnreadableReport(
            f"cannot read the test report {path.name}: {error.strerror}"
        ) from error
    if len(data) > MAX_MEGABYTES << 20:
        raise UnreadableReport(f"the test report {path.name} is over {MAX_MEGABYTES} MB")
    return data


def junit_tests(path: Path) -> list[tuple[str, OutcomeOfTest]]:
    """Each is named by its file, if the report gives that, its class and its own name."""
    try:
        root = parse_junit(read_report(path))
    except ValueError as error:
        raise UnreadableReport(f"cannot read the test report {path.name}: {error}") from error
    return [
        ("::".join(filter(None, map(case.get, ("file", "classname", "name")))), outcome_of(case))
        for case in root.iter("testcase")
    ]
