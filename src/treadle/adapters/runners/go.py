"""`go test`, through its -json events: hooks/compiled/run_go.py.

A name is like "calc/sum_test.go::TestSum/negative". A test and its subtests each count.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.runners.interface import Hook, Invocation, RunnerReport
from treadle.adapters.runners.records import (
    files_to_run,
    recorded_facts,
    shim,
    source_text,
    tell_hook,
    unbuilt,
)

MAX_FILTER = 30_000  # Well within what one argument may hold.

_OUTCOMES: dict[str, OutcomeOfTest] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_COMMENT_OR_TEXT = re.compile(r"""//.*|/\*(?s:.*?)\*/|`[^`]*`|"(?:\\.|[^"\n])*"|'\\?.'""")
_FUNCTION = re.compile(r"^func +((?:Test|Fuzz|Example)(?![a-z])\w*) *\(", re.MULTILINE)


class _GoRecord(msgspec.Struct):
    kind: str
    package: str = ""
    test: str = ""
    files: tuple[str, ...] = ()


def prepare(run: Invocation) -> Hook:
    files = set(files_to_run(run))
    names = (name.partition("::") for name in run.claimed)
    tests = {test.partition("/")[0] for file, _, test in names if file in files}
    pattern = "|".join(sorted(filter(str.isidentifier, tests)))
    tell_hook(run, "go-only", f"-run=^({pattern})$" if 0 < len(pattern) < MAX_FILTER else "")
    return Hook(shims=shim(run, "go", '" test "* | " -C"*" test "*'))


def read(run: Invocation) -> Iterator[RunnerReport]:
    for _, facts in recorded_facts(run, "go-*.jsonl", _GoRecord):
        kinds = {fact.kind for fact in facts}
        files = {fact.package: fact.files for fact in facts if fact.kind == "files"}
        packages: dict[str, dict[str, str]] = defaultdict(dict)
        for fact in facts:
            results = packages[fact.package]
            # With -count, a test runs again and again.
            if fact.kind in ("run", *_OUTCOMES) and results.get(fact.test) != "fail":
                results[fact.test] = fact.kind
        tests = [
            test
            for package, results in packages.items()
            for test in _tests(run, package, results, files.get(package, ()), "filtered" in kinds)
        ]
        cut = any(one.get("") == "pass" and "run" in one.values() for one in packages.values())
        if cut or "end" not in kinds:
            yield RunnerReport("go test", tests, "did not finish")
        elif tests:
            yield RunnerReport("go test", tests)


def _tests(
    run: Invocation, package: str, results: dict[str, str], files: tuple[str, ...], filtered: bool
) -> Iterator[tuple[str, OutcomeOfTest]]:
    """`results` has each test's last event, and under "" the package's."""
    texts = {run.relative(file): source_text(Path(file)) for file in files}
    file_of = {
        function: file
        for file, text in texts.items()
        for function in _FUNCTION.findall(_COMMENT_OR_TEXT.sub("", text))
    }
    for test, event in results.items():
        if test:
            file = file_of.get(test.partition("/")[0], package)
            yield f"{file}::{test}", _OUTCOMES.get(event, "failed")
    if results.get("") != "fail" or (filtered and not run.old_code):
        return
    # An example without an expected output is never run, so only the others are known to be due.
    due = {name: file for name, file in file_of.items() if not re.match("Example|TestMain$", name)}
    if len(results) > 1:
        yield from ((f"{due[name]}::{name}", "unrun") for name in due if name not in results)
    else:
        for file in sorted(set(due.values())):
            yield file, unbuilt(run, may_skip=".Skip" in texts[file])
