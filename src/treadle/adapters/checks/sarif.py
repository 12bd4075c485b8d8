"""Reading a SARIF report."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import msgspec


class ReportContent(NamedTuple):
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    tests: int | None = None
    """How many ran, if it is a report of tests."""


class _SarifPart(msgspec.Struct, rename="camel", frozen=True):
    pass


class _SarifMessage(_SarifPart, frozen=True):
    text: str = ""
    id: str = ""
    """Of a text that the rule holds."""
    arguments: tuple[str, ...] = ()


class _Artifact(_SarifPart, frozen=True):
    uri: str = ""
    index: int = -1


class _ListedArtifact(_SarifPart, frozen=True):
    location: _Artifact = _Artifact()


class _Region(_SarifPart, frozen=True):
    start_line: int | None = None


class _Physical(_SarifPart, frozen=True):
    artifact_location: _Artifact = _Artifact()
    region: _Region = _Region()


class _Location(_SarifPart, frozen=True):
    physical_location: _Physical = _Physical()


class _Suppression(_SarifPart, frozen=True):
    status: str = "accepted"


class _ComponentReference(_SarifPart, frozen=True):
    index: int = -1


class _RuleReference(_SarifPart, frozen=True):
    id: str = ""
    index: int = -1
    tool_component: _ComponentReference = _ComponentReference()


class _Provenance(_SarifPart, frozen=True):
    invocation_index: int = 0


class _SarifResult(_SarifPart, frozen=True):
    rule_id: str | None = None
    rule_index: int = -1
    rule: _RuleReference = _RuleReference()
    provenance: _Provenance = _Provenance()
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


class _Configuration(_SarifPart, frozen=True):
    level: str | None = None


class _Rule(_SarifPart, frozen=True):
    id: str = ""
    default_configuration: _Configuration = _Configuration()
    message_strings: dict[str, _SarifMessage] = {}


class _Component(_SarifPart, frozen=True):
    name: str = "the tool"
    rules: tuple[_Rule, ...] = ()


class _Tool(_SarifPart, frozen=True):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()


class _Notification(_SarifPart, frozen=True):
    level: str = "warning"
    message: _SarifMessage = _SarifMessage()
    locations: tuple[_Location, ...] = ()


class _Override(_SarifPart, frozen=True):
    descriptor: _RuleReference = _RuleReference()
    configuration: _Configuration = _Configuration()


class _Invocation(_SarifPart, frozen=True):
    execution_successful: bool = True
    tool_execution_notifications: tuple[_Notification, ...] = ()
    tool_configuration_notifications: tuple[_Notification, ...] = ()
    rule_configuration_overrides: tuple[_Override, ...] = ()


class _Run(_SarifPart, frozen=True):
    tool: _Tool = _Tool()
    invocations: tuple[_Invocation, ...] = ()
    artifacts: tuple[_ListedArtifact, ...] = ()
    results: tuple[_SarifResult, ...] | None = None

    def place(self, locations: tuple[_Location, ...]) -> str:
        at = locations[0].physical_location if locations else _Physical()
        uri, index = at.artifact_location.uri, at.artifact_location.index
        if not uri and 0 <= index < len(self.artifacts):
            uri = self.artifacts[index].location.uri
        path = unquote(uri.removeprefix("file://"))
        return ":".join(map(str, filter(None, (path, at.region.start_line))))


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
    found = [finding for run in runs for finding in (*_run_faults(run), *_sarif_findings(run))]
    return ReportContent(
        tuple(line for level, line in found if level == "error"),
        tuple(line for level, line in found if level == "warning"),
    )


def _run_faults(run: _Run) -> Iterator[tuple[str, str]]:
    """A notification of an error means that the run failed, even if it is called successful."""
    unfinished = f"error: {run.tool.driver.name} did not finish its analysis"
    errors = [
        note
        for each in run.invocations
        for note in (*each.tool_configuration_notifications, *each.tool_execution_notifications)
        if note.level == "error"
    ]
    for note in errors:
        parts = (run.place(note.locations), unfinished, note.message.text)
        yield "error", ": ".join(filter(None, parts))
    finished = run.results is not None and all(one.execution_successful for one in run.invocations)
    if not finished and not errors:
        yield "error", unfinished


def _sarif_findings(run: _Run) -> Iterator[tuple[str, str]]:
    """Each level and its line. A result that gives no level has its rule's, as configured."""
    components = dict(enumerate((run.tool.driver, *run.tool.extensions), start=-1))
    by_id = {rule.id: rule for part in reversed(components.values()) for rule in part.rules}
    by_index = {
        (place, index): rule
        for place, part in components.items()
        for index, rule in enumerate(part.rules)
    }

    def rule_of(reference: _RuleReference) -> _Rule:
        """An id may add one part to its rule's, as in `CA5350/md5`."""
        return (
            by_index.get((reference.tool_component.index, reference.index))
            or by_id.get(reference.id)
            or by_id.get(reference.id.rpartition("/")[0])
            or _Rule(reference.id)
        )

    overrides = {
        (index, rule_of(override.descriptor).id): override.configuration.level
        for index, invocation in enumerate(run.invocations)
        for override in invocation.rule_configuration_overrides
    }
    for result in run.results or ():
        if result.is_reported:
            name, index = (
                result.rule_id or result.rule.id,
                max(result.rule.index, result.rule_index),
            )
            rule = rule_of(_RuleReference(name, index, result.rule.tool_component))
            override = overrides.get((result.provenance.invocation_index, rule.id))
            level = result.level or override or rule.default_configuration.level or "warning"
            parts = (run.place(result.locations), level.lower(), name or rule.id)
            yield level.lower(), ": ".join(filter(None, (*parts, _text(result.message, rule))))


def _text(message: _SarifMessage, rule: _Rule) -> str:
    text = message.text or rule.message_strings.get(message.id, message).text
    arguments = {f"{{{place}}}": argument for place, argument in enumerate(message.arguments)}
    return re.sub(r"\{[0-9]+\}", lambda found: arguments.get(found[0], found[0]), text)
