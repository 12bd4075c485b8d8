"""A track as JUnit XML: a case for its outcome, and for each check and review of its last claim."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from treadle.actors.track.state import Track
from treadle.actors.track.wording import report
from treadle.views.status import status_of

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_of(track: Track) -> bytes:
    status = status_of(track)
    suite = Element("testsuite", name=track.name, time=f"{status.seconds:.3f}", errors="0")
    facts = {
        "outcome": status.result,
        "verified": str(status.verified).lower(),
        "demonstrated": str(status.demonstrated).lower(),
        "evidence": status.evidence.summary,
        "iterations": status.iteration,
        "turns": status.turns,
        "tokens": status.tokens,
        "review_tokens": track.run.spent.review_tokens,
    }
    properties = SubElement(suite, "properties")
    for name, value in facts.items():
        SubElement(properties, "property", name=name, value=str(value))

    def case(name: str, seconds: float, failure: str | None, output: str) -> None:
        one = SubElement(suite, "testcase", classname=track.name, name=name, time=f"{seconds:.3f}")
        if failure is not None:  # GitLab shows the text alone.
            SubElement(one, "failure", message=failure).text = output or failure
        elif output:
            SubElement(one, "system-out").text = output

    asked = (f"{item.summary}\n{item.evidence}" for item in track.inbox)
    reason = status.reason or "\n".join(asked)
    review = track.iteration.findings.review
    checking = sum(check.seconds for check in (*track.run.latest_results, review) if check)
    failure = status.result if status.exit_code else None
    case("outcome", max(0, status.seconds - checking), failure, reason)
    for check in track.run.latest_results:
        # GitLab keeps one case of each name and result.
        name = f"{check.name} (check)" if check.name in ("outcome", "review") else check.name
        case(name, check.seconds, None if check.passed else check.summary, check.output)
    if review:  # One that a person has overruled fails nothing.
        failure = review.summary if status.exit_code and not review.passed else None
        case("review", review.seconds, failure, review.output)
    if evidence := report(track):
        SubElement(suite, "system-out").text = evidence

    suite.set("tests", str(len(suite.findall("testcase"))))
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    root = Element("testsuites", suite.attrib)
    root.append(suite)
    indent(root)
    document = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{document}\n'.encode()
