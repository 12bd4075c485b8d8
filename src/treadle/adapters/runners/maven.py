"""Maven, through the reports that Surefire and Failsafe wrote during the check."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from treadle.adapters.runners import jvm
from treadle.adapters.runners.compiled import source_text
from treadle.adapters.runners.interface import Hook, Report, Run

_UNIT_TEST = re.compile(r"Test\w*|\w*(Tests?|TestCase)")  # What Surefire runs by default.
_FILTER = re.compile(r"-D(test=|skipTests|surefire\.\w*cludes)|<(in|ex)cludes|<skipTests>")


def prepare(run: Run) -> Hook:
    """-Dtest would hand an integration test to Surefire, which has not started what it needs."""
    classes = jvm.classes_to_run(run)
    if not classes or not all(map(_UNIT_TEST.fullmatch, classes)):
        return Hook()
    lenient = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
    return Hook(options={"MAVEN_OPTS": f"-Dtest={','.join(classes)} {lenient}"})


def read(run: Run) -> Iterator[Report]:
    if not jvm.has_build_file(run, "pom.xml"):
        return
    modules = list(_modules(run.root))
    blamed = jvm.blamed_files(run, "Compilation failure")
    broken = {next((top for top in file.parents if top in modules), None) for file in blamed}
    for module in modules:
        found = sorted(module.glob("target/*-reports/TEST-*.xml"))
        reports = [path for path in found if path.stat().st_ctime >= run.began]
        if not reports and module not in broken:
            continue
        folders = [module / "src", module / "test"]
        sources = jvm.source_files(folders)
        tests = jvm.named_tests(run, reports, sources, module)
        if not reports:
            poms = [source_text(top / "pom.xml") for top in modules if module.is_relative_to(top)]
            filtered = _FILTER.search("\n".join([run.command, *poms])) and not run.old_code
            due = (path for path in sources if _UNIT_TEST.fullmatch(path.stem))
            tests += jvm.unbuilt_tests(
                run, (path for path in due if path in blamed or not filtered)
            )
        if tests:
            yield Report("Maven", tests)


def _modules(root: Path) -> Iterator[Path]:
    for folder, children, files in os.walk(root):
        unsearched = ("node_modules", "target", "src" if "pom.xml" in files else "")
        children[:] = sorted(name for name in children if name[0] != "." and name not in unsearched)
        if "pom.xml" in files:
            yield Path(folder)
