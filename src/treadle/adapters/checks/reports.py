"""Reading what a check reports: JUnit XML, SARIF, or the verdict that ends a judge's reply.

In SARIF, only a result at the level "error" is a failure.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import msgspec

from treadle.actors.checks import Format
from treadle.text.excerpts import counted

MAX_MEGABYTES = 32  # Some 200,000 tests. Parsing takes several times as much memory.
HEAD_BYTES = 4096  # Enough to see past an XML prologue or a JSON schema's address.

DETAIL_LINES = 12  # The end of a traceback, where the cause is.
SUITES = ("testsuites", "testsuite")
FAULTS = ("failure", "error")

_MARKS = r"[\s*_`#]*+"  # Emphasis, code and heading marks are decoration.
_VERDICT = re.compile(
    rf"""(?: \A | [.!]\s ) {_MARKS}
        (?: (?i: (?:final[ ])? verdict {_MARKS} : {_MARKS} )?
            (?: (PASS|FAIL) | (?i: <(verdict|promise)> \s*+ (PASS|FAIL) \s*+ </\2> ) )
          | (?i: (?:final[ ])? verdict {_MARKS} : {_MARKS} (PASS|FAIL) ) )
        {_MARKS} [.!]? {_MARKS} \Z""",
    re.VERBOSE,
)


class ReportContent(NamedTuple):
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    tests: int | None = None
    """How many ran, if it is a report of tests."""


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
    root = parse_xml(data)
    cases = list(root.iter("testcase"))
    if root.tag not in SUITES and not cases:
        if expected:
            raise ValueError(f"it is not JUnit XML: its root is <{root.tag}>")
        return ReportContent()
    ran = sum(case.find("skipped") is None and case.get("status") != "notrun" for case in cases)
    return ReportContent(tuple(_junit_failures(root)) or tuple(_unnamed_failures(root)), tests=ran)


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


def _junit_failures(root: Element) -> Iterator[str]:
    """A suite can fail too, as when its set-up does."""
    for element in root.iter():
        if faults := [child for child in element if child.tag in FAULTS]:
            name = ".".join(filter(None, (element.get("classname"), element.get("name"))))
            headline = f"FAILED {name}: {faults[0].get('message', '')}".rstrip(": ")
            detail = (faults[0].text or "").strip().splitlines()[-DETAIL_LINES:]
            yield "\n    ".join([headline, *detail])


def _unnamed_failures(root: Element) -> Iterator[str]:
    """Failures that a suite counts without naming them."""
    for suite in (element for element in root.iter() if element.tag in SUITES):
        for key in ("failures", "errors"):
            if count := suite.get(key, "").strip().lstrip("0"):
                yield f"FAILED {suite.get('name', suite.tag)}: it counts {count} {key}"


class _SarifPart(msgspec.Struct, rename="camel", frozen=True):
    pass


class _SarifMessage(_SarifPart, frozen=True):
    text: str = ""


class _Artifact(_SarifPart, frozen=True):
    uri: str = ""


class _Region(_SarifPart, frozen=True):
    start_line: int | None = None


class _Physical(_SarifPart, frozen=True):
    artifact_location: _Artifact = _Artifact()
    region: _Region = _Region()


class _Location(_SarifPart, frozen=True):
    physical_location: _Physical = _Physical()


class _Suppression(_SarifPart, frozen=True):
    status: str = "accepted"


class _SarifResult(_SarifPart, frozen=True):
    rule_id: str | None = None
    rule_index: int = -1
    level: str | None = None
    kind: str = "fail"
    baseline_state: str | None = None
    suppressions: tuple[_Suppression, ...] | None = None
    message: _SarifMessage = _SarifMessage()
    locations: tuple[_Location, ...] = ()

    @property
    def is_reported(self) -> bool:
        suppressed = any(each.status == "accepted" for each in self.suppressions or ())
        return self.kind.lower() == "fail" and self.baseline_state != "absent" and not suppressed

    @property
    def place(self) -> str:
        at = self.locations[0].physical_location if self.locations else _Physical()
        return ":".join(map(str, filter(None, (at.artifact_location.uri, at.region.start_line))))


class _Configuration(_SarifPart, frozen=True):
    level: str = "warning"


class _Rule(_SarifPart, frozen=True):
    id: str = ""
    default_configuration: _Configuration = _Configuration()


class _Component(_SarifPart, frozen=True):
    name: str = "the tool"
    rules: tuple[_Rule, ...] = ()


class _Tool(_SarifPart, frozen=True):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()


class _Invocation(_SarifPart, frozen=True):
    execution_successful: bool = True


class _Run(_SarifPart, frozen=True):
    tool: _Tool = _Tool()
    invocations: tuple[_Invocation, ...] = ()
    results: tuple[_SarifResult, ...] | None = None


class _SarifLog(_SarifPart, frozen=True):
    runs: tuple[_Run, ...]


def read_sarif(data: bytes, *, expected: bool) -> ReportContent:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    match document:
        case {"version": "2.1.0", "runs": _} | {"runs": [{"tool": _} | {"results": _}, *_]}:
            pass
        case _ if not expected:
            return ReportContent()
    try:
        runs = msgspec.convert(document, _SarifLog).runs
    except msgspec.ValidationError as error:
        raise ValueError(f"it is not valid SARIF: {error}") from error
    if not runs:
        raise ValueError("it records no run of a tool")
    found = [finding for run in runs for finding in _sarif_findings(run)]
    return ReportContent(
        tuple(line for level, line in found if level == "error"),
        tuple(line for level, line in found if level == "warning"),
    )


def _sarif_findings(run: _Run) -> Iterator[tuple[str, str]]:
    """Each level and its line. A result that gives no level has its rule's."""
    driver = run.tool.driver
    if run.results is None or not all(each.execution_successful for each in run.invocations):
        yield "error", f"error: {driver.name} did not finish its analysis"
    by_id = {rule.id: rule for part in (*run.tool.extensions, driver) for rule in part.rules}
    by_index = dict(enumerate(driver.rules))
    for result in run.results or ():
        if result.is_reported:
            rule = by_id.get(result.rule_id or "") or by_index.get(result.rule_index) or _Rule()
            level = (result.level or rule.default_configuration.level).lower()
            parts = (result.place, level, result.rule_id or rule.id, result.message.text)
            yield level, ": ".join(filter(None, parts))


def read_verdict(reply: str) -> str | None:
    """PASS or FAIL, if it ends the reply, alone on its line or after a finished sentence."""
    found = _VERDICT.search(reply.rstrip().rpartition("\n")[2])
    return (found[1] or found[3] or found[4]).upper() if found else None
