"""Maven and Gradle: reading their JUnit reports, and naming each test by its source file.

A name is like "src/test/java/calc/SumTest.java::SumTest::negative".
"""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from treadle.actors.counting import OutcomeOfTest
from treadle.adapters.runners.interface import (
    FOLDER_VARIABLE,
    Hook,
    Invocation,
    RunnerReport,
    junit_tests,
)
from treadle.adapters.runners.records import (
    files_to_run,
    install,
    recorded_facts,
    source_text,
    tell_hook,
    unbuilt,
)
from treadle.files import replacing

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


def has_build_file(run: Invocation, pattern: str) -> bool:
    """Only near the top, since this is asked of every project."""
    places = [(run.cwd, ""), *((run.root, "*/" * depth) for depth in range(3))]
    return any(any(folder.glob(below + pattern)) for folder, below in places)


def classes_to_run(run: Invocation) -> list[str]:
    """Their simple names. Empty for all."""
    files = set(files_to_run(run))
    parts = (name.split("::") for name in run.claimed)
    classes = {one[1] for one in parts if one[0] in files and one[0].endswith(SUFFIXES) and one[1:]}
    return sorted(classes) if all(map(str.isidentifier, classes)) else []


def source_files(folders: Iterable[Path]) -> list[Path]:
    return sorted(path for top in folders for path in top.rglob("*") if path.suffix in SUFFIXES)


def named_tests(
    run: Invocation, reports: Iterable[Path], sources: list[Path], module: Path
) -> list[Test]:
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


def blamed_files(run: Invocation, failure: str) -> set[Path]:
    """The source files that the output names, if it says that compilation failed."""
    failed, files = False, set()
    for block in run.output():
        failed = failed or failure in block
        files |= set(_BLAMED.findall(_COLOUR.sub("", block)))
    return {Path(file).resolve() for file in files} if failed else set()


def unbuilt_tests(run: Invocation, sources: Iterable[Path]) -> Iterator[Test]:
    """Those of the files that surely have tests to run."""
    for path in sources:
        code = _COMMENT.sub("", source_text(path))
        if _TEST.search(code) and (run.old_code or not _MAY_NOT_RUN.search(code)):
            yield run.relative(path), unbuilt(run, may_skip=bool(_MAY_SKIP.search(code)))


# Maven, through the reports that Surefire and Failsafe wrote during the check.


_UNIT_TEST = re.compile(r"Test\w*|\w*(Tests?|TestCase)")  # What Surefire runs by default.
_FILTER = re.compile(r"-D(test=|skipTests|surefire\.\w*cludes)|<(in|ex)cludes|<skipTests>")


def prepare_maven(run: Invocation) -> Hook:
    """-Dtest would hand an integration test to Surefire, which has not started what it needs."""
    classes = classes_to_run(run)
    if not classes or not all(map(_UNIT_TEST.fullmatch, classes)):
        return Hook()
    lenient = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
    return Hook(options={"MAVEN_OPTS": f"-Dtest={','.join(classes)} {lenient}"})


def read_maven(run: Invocation) -> Iterator[RunnerReport]:
    if not has_build_file(run, "pom.xml"):
        return
    modules = list(_modules(run.root))
    blamed = blamed_files(run, "Compilation failure")
    broken = {next((top for top in file.parents if top in modules), None) for file in blamed}
    for module in modules:
        found = sorted(module.glob("target/*-reports/TEST-*.xml"))
        reports = [path for path in found if path.stat().st_ctime >= run.began]
        if not reports and module not in broken:
            continue
        folders = [module / "src", module / "test"]
        sources = source_files(folders)
        tests = named_tests(run, reports, sources, module)
        if not reports:
            poms = [source_text(top / "pom.xml") for top in modules if module.is_relative_to(top)]
            filtered = _FILTER.search("\n".join([run.command, *poms])) and not run.old_code
            due = (path for path in sources if _UNIT_TEST.fullmatch(path.stem))
            tests += unbuilt_tests(run, (path for path in due if path in blamed or not filtered))
        if tests:
            yield RunnerReport("Maven", tests)


def _modules(root: Path) -> Iterator[Path]:
    for folder, children, files in os.walk(root):
        unsearched = ("node_modules", "target", "src" if "pom.xml" in files else "")
        children[:] = sorted(name for name in children if name[0] != "." and name not in unsearched)
        if "pom.xml" in files:
            yield Path(folder)


# Gradle, through the reports of the test tasks that it ran or found to be up to date.
#
# An init script, hooks/compiled/record.gradle, says which those are. Only a flag can name one, and
# `./gradlew` is not on PATH, so the flag is added where both it and `gradle` start Java.


_JAVA = """case "${{{variable}:+counted}} $*" in counted*" -Dorg.gradle.appname="*)
    unset {variable}; set -- "$@" --init-script {script}
esac
exec {java} "$@"
"""


class _GradleTask(msgspec.Struct):
    project: str
    reports: str
    sources: tuple[str, ...]
    filtered: bool


def prepare_gradle(run: Invocation) -> Hook:
    if not has_build_file(run, "[!.]*.gradle*"):
        return Hook()
    tell_hook(run, "gradle-only", "\n".join(classes_to_run(run)))
    script = shlex.quote(str(install(run, "compiled", "compiled") / "record.gradle"))
    home = Path(run.environment.get("JAVA_HOME", ""))
    if not (home.is_absolute() and (home / "bin" / "java").exists()):
        return Hook(
            shims={"java": _JAVA.format(variable=FOLDER_VARIABLE, script=script, java="java")}
        )
    java = _JAVA.format(variable=FOLDER_VARIABLE, script=script, java='"$JAVA_HOME/bin/java"')
    return Hook(variables={"JAVA_HOME": str(_mirror(home, run.folder / "gradle-java", java))})


def _mirror(home: Path, mirror: Path, java: str) -> Path:
    """A folder of links to a Java installation, with a script in place of `java`."""
    (mirror / "bin").mkdir(parents=True, exist_ok=True)
    with replacing(mirror / "bin" / "java") as draft:
        draft.write_text(f"#!/bin/sh\nexport JAVA_HOME={shlex.quote(str(home))}\n{java}")
        draft.chmod(0o755)
    for path in (*home.iterdir(), *(home / "bin").iterdir()):
        with suppress(FileExistsError):
            (mirror / path.relative_to(home)).symlink_to(path)
    return mirror


def read_gradle(run: Invocation) -> Iterator[RunnerReport]:
    blamed = None
    for path, tasks in recorded_facts(run, "gradle-*.json", _GradleTask):
        for task in tasks:
            project = Path(task.project).resolve()
            sources = source_files(map(Path, task.sources or [f"{project}/src"]))
            if path.with_suffix(".json.reached").exists():
                reports = sorted(Path(task.reports).glob("TEST-*.xml"))
                tests = named_tests(run, reports, sources, project)
            else:
                blamed = blamed_files(run, "Compilation ") if blamed is None else blamed
                whole = any(file.is_relative_to(project / "src") for file in blamed)
                whole = whole and bool(task.sources) and (run.old_code or not task.filtered)
                due = (file for file in sources if whole or file.resolve() in blamed)
                tests = list(unbuilt_tests(run, due))
            if tests:
                yield RunnerReport("Gradle", tests)
