"""Reading what a check reports: JUnit XML or SARIF.

In SARIF, only a result at the level "error" is a failure.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from treadle.actors.checks import Format
from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.checks.sarif import (
    ReportContent,
    read_sarif,
)
from treadle.text.failures import has_frames, without_library_frames
from treadle.text.shorten import counted, headline

MAX_MEGABYTES = 32  # Some 200,000 tests. Parsing takes several times as much memory.
HEAD_BYTES = 4096  # Enough to see past an XML prologue or a JSON schema's address.

DETAIL_LINES = 12  # Of a failure's text.
OPENING_LINES = 5  # Of those, if the text begins with the message and may end with the place.
SUITES = ("testsuites", "testsuite")
FAULTS = ("failure", "error")
FLAKES = ("flakyfailure", "flakyerror")  # Surefire's and nextest's: a later attempt passed.


class ReportResult(NamedTuple):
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


def judge_reports(paths: Iterable[Path], folder: Path, declared: Format | None) -> ReportResult:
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
        return ReportResult(False, "unreadable report", lines)
    if failures:
        return ReportResult(False, counted(len(failures), "failure"), lines)
    if tests and not any(tests):
        return ReportResult(False, "no test ran", ("The report has no test that ran.", *lines))
    summary = f"{counted(sum(tests), 'test')} passed" if tests else "fresh report"
    return ReportResult(True, summary, lines)


def _read(path: Path, declared: Format | None) -> ReportContent:
    """A file that is declared or named as JUnit or SARIF must be that. Others may prove to be."""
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
    read = {"junit-xml": read_junit, "sarif": read_sarif}[likely]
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


def read_junit(data: bytes, *, expected: bool) -> ReportContent:
    root = parse_junit(data)
    cases = list(root.iter("testcase"))
    if root.tag not in SUITES and not cases:
        if expected:
            raise ValueError(f"it is not JUnit XML: its root is <{root.tag}>")
        return ReportContent()
    ran = sum(outcome_of(case) != "skipped" for case in cases)
    failures = tuple(_junit_failures(root)) or tuple(_unnamed_failures(root))
    flaky = (case for case in cases if any(child.tag in FLAKES for child in case))
    return ReportContent(failures, tuple(f"FLAKY {_name(case)}" for case in flaky), ran)


def parse_junit(data: bytes) -> Element:
    """Its root, with one case for each test."""
    root = parse_xml(data)
    for suite in root.findall("testsuite"):
        if suite.find("properties/property[@name='go.version']") is not None:
            _merge_attempts(suite)
    return root


def outcome_of(case: Element) -> OutcomeOfTest:
    if _faults(case):
        return "failed"
    skipped = case.find("skipped") is not None or case.get("status") in ("notrun", "disabled")
    return "skipped" if skipped else "passed"


def parse_xml(data: bytes) -> Element:
    def refuse(*_: object) -> None:
        raise ValueError("it declares XML entities, which no report needs")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = lambda tag, attributes: builder.start(_local_name(tag), attributes)
    parser.EndElementHandler = lambda tag: builder.end(_local_name(tag))
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(data.lstrip(), True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not valid XML: {error}") from error
    return builder.close()


def _local_name(tag: str) -> str:
    return tag.rpartition(":")[2].lower()


def _merge_attempts(suite: Element) -> None:
    """gotestsum writes a case for each attempt at a test. This leaves one, as Surefire writes it.

    Other runners may give two tests one name, so their cases are never merged.
    """
    attempts: dict[str, list[Element]] = {}
    for case in suite.findall("testcase"):
        attempts.setdefault(_name(case), []).append(case)
    suite[:] = [child for child in suite if child.tag != "testcase"]
    for cases in attempts.values():
        failed = [case for case in cases if outcome_of(case) == "failed"]
        passed = [case for case in cases if outcome_of(case) == "passed"]
        kept = (passed or failed or cases)[0]
        if passed:
            kept.extend([Element(FLAKES[0]) for _ in failed])
        suite.append(kept)


def _faults(element: Element) -> list[Element]:
    """Node records the failure of a test that is marked as still to do, and expects it."""
    if element.find("skipped[@type='todo']") is not None:
        return []
    return [child for child in element if child.tag in FAULTS]


def _junit_failures(root: Element) -> Iterator[str]:
    """A suite can fail too, as when its set-up does."""
    for element in root.iter():
        if faults := _faults(element):
            message = headline(faults[0].get("message", ""), 500)
            title = f"FAILED {_name(element)}: {message}".rstrip(": ")
            yield "\n    ".join([title, *_detail(faults[0])])


def _name(element: Element) -> str:
    """Some runners give one text as both the class and the name."""
    parts = (element.get(key, "").strip() for key in ("classname", "name"))
    return ".".join(filter(None, dict.fromkeys(parts)))


def _detail(fault: Element) -> list[str]:
    """What its message says after the first line, and the part of its text that holds the cause."""
    message = fault.get("message", "").strip()
    text = (fault.text or "").strip()
    lines = without_library_frames(text)
    # .NET's logger puts only the stack in the text.
    rest = [line for line in message.splitlines()[1:DETAIL_LINES] if line.strip() not in text]
    return [*rest, *_cause(lines, has_message=bool(message))]


def _cause(lines: list[str], *, has_message: bool) -> list[str]:
    if len(lines) <= DETAIL_LINES or has_frames(lines):
        return lines[:DETAIL_LINES]
    marked = [line for line in lines if line.startswith("E  ")]  # By pytest.
    opening = (marked or ([] if has_message else lines))[:OPENING_LINES]
    ending = lines[len(opening) - DETAIL_LINES :]
    return [*(line for line in opening if line not in ending), *ending]


def _unnamed_failures(root: Element) -> Iterator[str]:
    """Failures that a suite counts without naming them. Some count the attempts of flaky tests."""
    for suite in (element for element in root.iter() if element.tag in SUITES):
        for key, flake in zip(("failures", "errors"), FLAKES, strict=True):
            count = suite.get(key, "").strip().lstrip("0")
            flakes = sum(len(suite.findall(f"{at}/testcase/{flake}")) for at in (".", "testsuite"))
            if count and not (count.isdecimal() and float(count) <= flakes):
                yield f"FAILED {suite.get('name', suite.tag)}: it counts {count} {key}"
