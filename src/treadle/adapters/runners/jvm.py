"""What Maven and Gradle share: finding the source file of a class, and naming its tests.

A name is like "src/test/java/calc/SumTest.java::SumTest::negative".
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.runners.compiled import source_text, unbuilt
from treadle.adapters.runners.interface import Run
from treadle.adapters.runners.junit import junit_tests
from treadle.adapters.runners.records import files_to_run

Test = tuple[str, OutcomeOfTest]

SUFFIXES = (".java", ".kt", ".groovy", ".scala")

_OF_THE_CLASS = ("", "initializationError", "executionError", "classMethod")
_COMMENT = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\n])*"')
_CLASS = re.compile(r"\bclass +(\w+)")
_TEST = re.compile(r"@(?:[\w.]+\.)?(?:Parameterized|Repeated)?Test\b")
_MAY_NOT_RUN = re.compile(r"\babstract +class|\binterface |@Tag|@Category")
_MAY_SKIP = re.compile(r"@Ignore|@Disabled|@Enabled|\bassum")
_BLAMED = re.compile(r"(?:^|\s|file://)(/[^\s/][^:\n]*\.(?:java|kt|groovy|scala)):", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def has_build_file(run: Run, pattern: str) -> bool:
    """Only near the top, since this is asked of every project."""
    places = [(run.cwd, ""), *((run.root, "*/" * depth) for depth in range(3))]
    return any(any(folder.glob(below + pattern)) for folder, below in places)


def classes_to_run(run: Run) -> list[str]:
    """Their simple names. Empty for all."""
    files = set(files_to_run(run))
    parts = (name.split("::") for name in run.claimed)
    classes = {one[1] for one in parts if one[0] in files and one[0].endswith(SUFFIXES) and one[1:]}
    return sorted(classes) if all(map(str.isidentifier, classes)) else []


def source_files(folders: Iterable[Path]) -> list[Path]:
    return sorted(path for top in folders for path in top.rglob("*") if path.suffix in SUFFIXES)


def named_tests(run: Run, reports: Iterable[Path], sources: list[Path], module: Path) -> list[Test]:
    classes: dict[str, list[Test]] = defaultdict(list)
    for report in reports:
        for name, outcome in junit_tests(report):
            owner, _, test = name.partition("::")
            classes[owner].append(("" if test in (*_OF_THE_CLASS, owner) else test, outcome))
    by_stem = defaultdict(list)
    for path in sources:
        by_stem[path.stem].append(path)
    declared = cache(lambda path: _CLASS.findall(_COMMENT.sub("", source_text(path))))
    tests: list[Test] = []
    for owner, cases in classes.items():
        package, _, simple = owner.rpartition(".")
        outer = simple.partition("$")[0]
        alike = by_stem[outer] or [path for path in sources if outer in declared(path)]
        placed = [path for path in alike if str(path.parent).endswith(package.replace(".", "/"))]
        if found := placed or alike:
            prefix = f"{run.relative(found[0])}::{simple.replace('$', '::')}"
        else:
            prefix = f"{run.relative(module)}::{owner}".removeprefix(".::")
        # What befalls the class befalls its tests. It stands for them only if none is reported.
        broken = ("", "failed") in cases
        own = [(f"{prefix}::{test}", "failed" if broken else one) for test, one in cases if test]
        tests += own or [(prefix, "failed" if broken else cases[0][1])]
    return tests


def blamed_files(run: Run, failure: str) -> set[Path]:
    """The source files that the output names, if it says that compilation failed."""
    failed, files = False, set()
    for block in run.output():
        failed = failed or failure in block
        files |= set(_BLAMED.findall(_COLOUR.sub("", block)))
    return {Path(file).resolve() for file in files} if failed else set()


def unbuilt_tests(run: Run, sources: Iterable[Path]) -> Iterator[Test]:
    """Those of the files that surely have tests to run."""
    for path in sources:
        code = _COMMENT.sub("", source_text(path))
        if _TEST.search(code) and (run.old_code or not _MAY_NOT_RUN.search(code)):
            yield run.relative(path), unbuilt(run, may_skip=bool(_MAY_SKIP.search(code)))
