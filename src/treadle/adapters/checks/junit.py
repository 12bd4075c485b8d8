"""What a JUnit XML report says."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from treadle.adapters.checks.content import ReportContent

DETAIL_LINES = 12  # The end of a traceback, where the cause is.
SUITES = ("testsuites", "testsuite")
FAULTS = ("failure", "error")


def read(data: bytes, *, expected: bool) -> ReportContent:
    root = _parse_xml(data)
    cases = list(root.iter("testcase"))
    if root.tag not in SUITES and not cases:
        if expected:
            raise ValueError(f"it is not JUnit XML: its root is <{root.tag}>")
        return ReportContent()
    ran = sum(case.find("skipped") is None and case.get("status") != "notrun" for case in cases)
    return ReportContent(tuple(_junit_failures(root)) or tuple(_unnamed_failures(root)), tests=ran)


def _parse_xml(data: bytes) -> Element:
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
