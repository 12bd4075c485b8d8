"""What a SARIF report says. Only a result at the level "error" is a failure."""

import json
from collections.abc import Iterator

import msgspec

from treadle.adapters.checks.content import ReportContent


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


def read(data: bytes, *, expected: bool) -> ReportContent:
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
