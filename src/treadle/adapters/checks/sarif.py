"""What a SARIF report says. Only a result at the level "error" is a failure."""

import json
from collections.abc import Iterator

import msgspec

from treadle.adapters.checks.content import Content


class _Part(msgspec.Struct, rename="camel", frozen=True):
    pass


class _Message(_Part, frozen=True):
    text: str = ""


class _Artifact(_Part, frozen=True):
    uri: str = ""


class _Region(_Part, frozen=True):
    start_line: int | None = None


class _Physical(_Part, frozen=True):
    artifact_location: _Artifact = _Artifact()
    region: _Region = _Region()


class _Location(_Part, frozen=True):
    physical_location: _Physical = _Physical()


class _Suppression(_Part, frozen=True):
    status: str = "accepted"


class _Result(_Part, frozen=True):
    rule_id: str | None = None
    rule_index: int = -1
    level: str | None = None
    kind: str = "fail"
    baseline_state: str | None = None
    suppressions: tuple[_Suppression, ...] | None = None
    message: _Message = _Message()
    locations: tuple[_Location, ...] = ()

    @property
    def stands(self) -> bool:
        suppressed = any(each.status == "accepted" for each in self.suppressions or ())
        return self.kind.lower() == "fail" and self.baseline_state != "absent" and not suppressed

    @property
    def place(self) -> str:
        at = self.locations[0].physical_location if self.locations else _Physical()
        return ":".join(map(str, filter(None, (at.artifact_location.uri, at.region.start_line))))


class _Configuration(_Part, frozen=True):
    level: str = "warning"


class _Rule(_Part, frozen=True):
    id: str = ""
    default_configuration: _Configuration = _Configuration()


class _Component(_Part, frozen=True):
    name: str = "the tool"
    rules: tuple[_Rule, ...] = ()


class _Tool(_Part, frozen=True):
    driver: _Component = _Component()
    extensions: tuple[_Component, ...] = ()


class _Invocation(_Part, frozen=True):
    execution_successful: bool = True


class _Run(_Part, frozen=True):
    tool: _Tool = _Tool()
    invocations: tuple[_Invocation, ...] = ()
    results: tuple[_Result, ...] | None = None


class _Log(_Part, frozen=True):
    runs: tuple[_Run, ...]


def read(data: bytes, *, expected: bool) -> Content:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from error
    match document:
        case {"version": "2.1.0", "runs": _} | {"runs": [{"tool": _} | {"results": _}, *_]}:
            pass
        case _ if not expected:
            return Content()
    try:
        runs = msgspec.convert(document, _Log).runs
    except msgspec.ValidationError as error:
        raise ValueError(f"it is not valid SARIF: {error}") from error
    if not runs:
        raise ValueError("it records no run of a tool")
    found = [finding for run in runs for finding in _findings(run)]
    return Content(
        tuple(line for level, line in found if level == "error"),
        tuple(line for level, line in found if level == "warning"),
    )


def _findings(run: _Run) -> Iterator[tuple[str, str]]:
    """Each level and its line. A result that gives no level has its rule's."""
    driver = run.tool.driver
    if run.results is None or not all(each.execution_successful for each in run.invocations):
        yield "error", f"error: {driver.name} did not finish its analysis"
    by_id = {rule.id: rule for part in (*run.tool.extensions, driver) for rule in part.rules}
    by_index = dict(enumerate(driver.rules))
    for result in run.results or ():
        if result.stands:
            rule = by_id.get(result.rule_id or "") or by_index.get(result.rule_index) or _Rule()
            level = (result.level or rule.default_configuration.level).lower()
            parts = (result.place, level, result.rule_id or rule.id, result.message.text)
            yield level, ": ".join(filter(None, parts))
