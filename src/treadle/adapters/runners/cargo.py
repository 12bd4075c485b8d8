"""`cargo test`, through the text of its test programs: hooks/compiled/run_cargo.py.

A name is like "src/parse.rs::tests::empty", or "src/parse.rs::doc::parse" for a doctest.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.runners.interface import Hook, Invocation, RunnerReport
from treadle.adapters.runners.records import recorded_facts, shim, source_text, unbuilt

Test = tuple[str, OutcomeOfTest]

_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_COMMENT_OR_TEXT = re.compile(
    r"""//.*|/\*(?s:.*?)\*/|\br(#*)"(?s:.*?)"\1|'\\?.'|"(?>(?:\\(?s:.)|[^"\\])*)\""""
)
_MODULE = re.compile(r"\bmod +(?:r#)?(\w+) *;")
_TEST = re.compile(r"#\[(?:\w+::)*test\b")
_CONDITION = re.compile(r"#!?\[cfg\((?!test\))")


class _CargoRecord(msgspec.Struct):
    kind: str
    root: str = ""
    tests: tuple[Test, ...] = ()


class _RustFile(NamedTuple):
    file: str
    code: str
    conditional: bool
    """Its tests may depend on a feature or a platform."""


def prepare(run: Invocation) -> Hook:
    return Hook(shims=shim(run, "cargo", '*" test "* | *" t "*'))


def read(run: Invocation) -> Iterator[RunnerReport]:
    for _, facts in recorded_facts(run, "cargo-*.jsonl", _CargoRecord):
        kinds = {fact.kind for fact in facts}
        workspace = next((Path(fact.root) for fact in facts if fact.kind == "workspace"), run.cwd)
        ran = [fact for fact in facts if fact.kind in ("ran", "cut")]
        tests = [test for fact in ran if fact.root for test in _named(run, fact)]
        tests += _doctests(run, workspace, (t for fact in ran if not fact.root for t in fact.tests))
        if run.old_code or "filtered" not in kinds:
            seen = {name.partition("::")[0] for name, _ in tests}
            tests += [test for test in _never_run(run, facts).items() if test[0] not in seen]
        if "cut" in kinds or "end" not in kinds:
            yield RunnerReport("cargo test", tests, "did not finish")
        elif tests:
            yield RunnerReport("cargo test", tests)


def _sources(run: Invocation, root: Path) -> dict[str, _RustFile]:
    """A crate's files, by module path. Each path ends with "::", but for the root's."""
    sources: dict[str, _RustFile] = {}
    waiting = [("", root, root.parent, False)]
    for module, path, folder, gated in waiting:
        code = _COMMENT_OR_TEXT.sub("", source_text(path))
        sources[module] = _RustFile(
            run.relative(path), code, gated or bool(_CONDITION.search(code))
        )
        for found in _MODULE.finditer(code):
            name, attributes = found[1], code[code.rfind(";", 0, found.start()) + 1 : found.start()]
            hidden = gated or "#![cfg(" in code or bool(_CONDITION.search(attributes))
            for child in (folder / f"{name}.rs", folder / name / "mod.rs"):
                if child.is_file():
                    waiting.append((f"{module}{name}::", child, folder / name, hidden))
    return sources


def _named(run: Invocation, program: _CargoRecord) -> Iterator[Test]:
    sources = _sources(run, Path(program.root)) if program.tests else {}
    for name, outcome in program.tests:
        prefixes = (name[: found.end()] for found in re.finditer("^|::", name))
        module = max((prefix for prefix in prefixes if prefix in sources), key=len)
        yield f"{sources[module].file}::{name.removeprefix(module)}", outcome


def _doctests(run: Invocation, workspace: Path, tests: Iterable[Test]) -> list[Test]:
    """In the order of their lines, since several of one item are told apart by their order."""
    found = []
    for name, outcome in tests:
        if parts := _DOCTEST.fullmatch(name):
            file = run.relative(workspace / parts[1])
            found.append((file, int(parts[3]), f"{file}::doc::{parts[2] or 'crate'}", outcome))
        else:
            found.append(("", 0, name, outcome))
    return [(name, outcome) for _, _, name, outcome in sorted(found)]


def _never_run(run: Invocation, facts: list[_CargoRecord]) -> dict[str, OutcomeOfTest]:
    """The files that surely have tests, in crates that did not compile or never had their turn."""
    files: dict[str, OutcomeOfTest] = {}
    for fact in (fact for fact in facts if fact.kind in ("unbuilt", "unrun")):
        for source in _sources(run, Path(fact.root)).values():
            if _TEST.search(source.code) and (run.old_code or not source.conditional):
                if fact.kind == "unbuilt":
                    files[source.file] = unbuilt(run, may_skip="#[ignore" in source.code)
                files.setdefault(source.file, "unrun")
    return files
