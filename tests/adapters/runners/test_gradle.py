import json
import subprocess

import pytest

from tests.adapters.runners.hooked import Folder, program
from tests.adapters.runners.toolchains import environment_for, java_test
from treadle.adapters.runners import jvm
from treadle.adapters.runners.interface import Invocation

BUILD = {
    "settings.gradle": "",
    "gradle.properties": "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n"
    "org.gradle.daemon.idletimeout=60000\n",
    "build.gradle": """plugins { id 'java' }
        dependencies { testImplementation files('/usr/share/java/junit4.jar') }
        dependencies { testImplementation files('/usr/share/java/hamcrest.jar') }""",
}
A, B = (f"src/test/java/{name}Test.java" for name in "AB")


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path, BUILD | java_test("A", "") | java_test("B", ""))
    folder.environment |= environment_for("gradle") | {"GRADLE_USER_HOME": f"{tmp_path}/gradle"}
    yield folder
    subprocess.run(["gradle", "--stop"], env=folder.environment, capture_output=True)


@pytest.mark.heavy
def test_reports_count_if_gradle_ran_the_task_or_found_it_up_to_date(folder):
    both = {f"{A}::ATest::it": "passed", f"{B}::BTest::it": "passed"}
    assert folder.count("gradle --offline -q test") == (both, [], 0, "")

    folder.environment["JAVA_HOME"] = str(program("java").resolve().parents[1])
    again = folder.count(f"{program('gradle')} --offline test")  # Not by PATH, like ./gradlew.
    assert again.tests == both and "> Task :test UP-TO-DATE" in again.output

    old = folder.count("gradle --offline test", old_code=True, only=(B,), claimed=both, start=both)
    assert old.tests == {f"{B}::BTest::it": "passed"}

    folder.write({"build.gradle": BUILD["build.gradle"] + "\ntest.onlyIf { false }"})
    assert folder.count("gradle --offline -q test") == ({}, [], 0, "")


def test_a_task_that_was_not_reached_has_failed_only_if_its_code_does_not_compile(tmp_path):
    stale = {"reports/TEST-A.xml": '<testsuite><testcase classname="ATest" name="it"/></testsuite>'}
    root, output = Folder(tmp_path, stale | java_test("A", "")).root, []
    task = {"project": root, "reports": root / "reports", "sources": [root / "src/test"]}
    (tmp_path / "gradle-1.json").write_text(json.dumps(task | {"filtered": False}, default=str))
    run = Invocation("gradle test", root, root, tmp_path, output=lambda: output)
    assert not list(jvm.read_gradle(run))
    output.append(f"{root}/src/main/java/A.java:1: error: no\n> Compilation failed")
    assert list(jvm.read_gradle(run)) == [("Gradle", [(A, "failed")], "")]
