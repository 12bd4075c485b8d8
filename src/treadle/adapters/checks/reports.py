"""Finding report files, and judging them by what they say."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from treadle.actors.checks import Format
from treadle.adapters.checks.content import ReportContent
from treadle.text.excerpts import counted

MAX_MEGABYTES = 32  # Some 200,000 tests. Parsing takes several times as much memory.
HEAD_BYTES = 4096  # Enough to see past an XML prologue or a JSON schema's address.


class Judged(NamedTuple):
    passed: bool
    summary: str
    lines: tuple[str, ...] = ()


def matching(folder: Path, glob: str) -> list[Path]:
    """The files that match. `**` stands for any depth, and follows no links."""
    pattern = Path(glob, "*") if glob.rstrip("/").endswith("**") else Path(glob)
    found = (folder / pattern.anchor).glob(str(pattern.relative_to(pattern.anchor)))
    return sorted(Path(os.path.normpath(path)) for path in found if os.path.isfile(path))  # noqa: PTH113


def shown(path: Path, folder: Path) -> str:
    name = path.relative_to(folder) if path.is_relative_to(folder) else path
    return os.fsencode(name).decode(errors="replace")


def judge_reports(paths: Iterable[Path], folder: Path, declared: Format | None) -> Judged:
    contents, faults = [], []
    for path in paths:
        try:
            contents.append(_read(path, declared))
        except (OSError, ValueError) as error:
            faults.append(f"{shown(path, folder)}: {getattr(error, 'strerror', error)}")
    failures = [line for content in contents for line in content.failures]
    warnings = [line for content in contents for line in content.warnings]
    tests = [content.tests for content in contents if content.tests is not None]
    lines = (*faults, *failures, *warnings)
    if faults:
        return Judged(False, "unreadable report", lines)
    if failures:
        return Judged(False, counted(len(failures), "failure"), lines)
    if tests and not any(tests):
        return Judged(False, "no test ran", ("The report has no test that ran.", *lines))
    summary = f"{counted(sum(tests), 'test')} passed" if tests else "fresh report"
    return Judged(True, summary, lines)


def _read(path: Path, declared: Format | None) -> ReportContent:
    """A file that is declared or named as JUnit or SARIF must be that. Others may prove to be."""
    from treadle.adapters.checks import junit, sarif

    name = path.name.lower()
    expected = declared or _format_by_name(name)
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        likely = expected or _format_by_content(name, head)
        if likely is None:
            return ReportContent()
        data = head + file.read(MAX_MEGABYTES << 20)
    if len(data) > MAX_MEGABYTES << 20:
        raise ValueError(f"it is over {MAX_MEGABYTES} MB. Split it, or leave out captured output")
    read = {"junit-xml": junit.read, "sarif": sarif.read}[likely]
    return read(data, expected=expected is not None)


def _format_by_name(name: str) -> Format | None:
    if name.endswith((".sarif", ".sarif.json")):
        return "sarif"
    return "junit-xml" if name.endswith(".xml") and "junit" in name else None


def _format_by_content(name: str, head: bytes) -> Format | None:
    if name.endswith(".xml") or (b"<testsuite" in head and re.match(rb"\W*?<", head)):
        return "junit-xml"
    if name.endswith(".json") or (b'"runs"' in head and re.match(rb"\W*?\{", head)):
        return "sarif"
    return None
