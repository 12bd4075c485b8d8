"""Gradle, through the reports of the test tasks that it ran or found to be up to date.

An init script, hooks/compiled/record.gradle, says which those are. Only a flag can name one, and
`./gradlew` is not on PATH, so the flag is added where both it and `gradle` start Java.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from treadle.adapters.runners import jvm
from treadle.adapters.runners.compiled import recorded_facts, tell_hook
from treadle.adapters.runners.interface import FOLDER_VARIABLE, Hook, Report, Run
from treadle.adapters.runners.records import install
from treadle.files import replacing

_JAVA = """case "${{{variable}:+counted}} $*" in counted*" -Dorg.gradle.appname="*)
    unset {variable}; set -- "$@" --init-script {script}
esac
exec {java} "$@"
"""


class _Task(msgspec.Struct):
    project: str
    reports: str
    sources: tuple[str, ...]
    filtered: bool


def prepare(run: Run) -> Hook:
    if not jvm.has_build_file(run, "[!.]*.gradle*"):
        return Hook()
    tell_hook(run, "gradle-only", "\n".join(jvm.classes_to_run(run)))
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


def read(run: Run) -> Iterator[Report]:
    blamed = None
    for path, tasks in recorded_facts(run, "gradle-*.json", _Task):
        for task in tasks:
            project = Path(task.project).resolve()
            sources = jvm.source_files(map(Path, task.sources or [f"{project}/src"]))
            if path.with_suffix(".json.reached").exists():
                reports = sorted(Path(task.reports).glob("TEST-*.xml"))
                tests = jvm.named_tests(run, reports, sources, project)
            else:
                blamed = jvm.blamed_files(run, "Compilation ") if blamed is None else blamed
                whole = any(file.is_relative_to(project / "src") for file in blamed)
                whole = whole and bool(task.sources) and (run.old_code or not task.filtered)
                due = (file for file in sources if whole or file.resolve() in blamed)
                tests = list(jvm.unbuilt_tests(run, due))
            if tests:
                yield Report("Gradle", tests)
