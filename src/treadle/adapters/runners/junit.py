"""The tests in a JUnit XML report."""

from pathlib import Path
from xml.etree.ElementTree import Element

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.checks.reports import FAULTS, parse_xml
from treadle.adapters.runners.interface import UnreadableReport, read_report


def junit_tests(path: Path) -> list[tuple[str, OutcomeOfTest]]:
    """Each is named by its file, if the report gives that, its class and its own name."""
    try:
        root = parse_xml(read_report(path))
    except ValueError as error:
        raise UnreadableReport(f"cannot read the test report {path.name}: {error}") from error
    return [
        ("::".join(filter(None, map(case.get, ("file", "classname", "name")))), _outcome(case))
        for case in root.iter("testcase")
    ]


def _outcome(case: Element) -> OutcomeOfTest:
    tags = {child.tag for child in case}
    if not tags.isdisjoint(FAULTS):
        return "failed"
    return "skipped" if "skipped" in tags or case.get("status") == "notrun" else "passed"
