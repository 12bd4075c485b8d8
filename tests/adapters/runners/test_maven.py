import time

import pytest

from tests.adapters.runners.hooked import Folder
from tests.adapters.runners.toolchains import equip, java_test
from treadle.adapters.runners import jvm, read_reports
from treadle.adapters.runners.interface import Invocation

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>example</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.release>11</maven.compiler.release>
<maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
</properties><dependencies><dependency>
<groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
</dependency></dependencies></project>"""
REPORT = "core/target/surefire-reports/TEST-a.SumTest.xml"
SUM = "core/src/test/java/a/SumTest.java"
CASES = """<testsuite>
<testcase classname="a.SumTest" name="many(int)[1]"/>
<testcase classname="a.SumTest$Inner" name="off"><skipped/></testcase>
<testcase classname="a.SetupTest" name=""><error/></testcase>
<testcase classname="a.TeardownTest" name="ok"/>
<testcase classname="a.TeardownTest" name="a.TeardownTest"><error/></testcase>
</testsuite>"""


def run_in(scratch, files, **fields):
    root = Folder(scratch, {"pom.xml": "", "core/pom.xml": "", **files}).root
    return Invocation("mvn test", root, root, scratch, **fields)


def test_tests_are_named_by_file_and_only_a_report_of_this_run_counts(tmp_path):
    files = {REPORT: CASES, SUM: "class SumTest {} class SetupTest {}"}
    [report] = jvm.read_maven(run_in(tmp_path, files))
    assert dict(report.tests) == {
        f"{SUM}::SumTest::many(int)[1]": "passed",
        f"{SUM}::SumTest::Inner::off": "skipped",
        f"{SUM}::SetupTest": "failed",
        "core::a.TeardownTest::ok": "failed",
    }
    assert not list(jvm.read_maven(run_in(tmp_path, {}, began=time.time() + 1)))


def test_a_truncated_report_is_a_problem(tmp_path):
    [report] = read_reports(run_in(tmp_path, {REPORT: CASES[:90]}))
    assert "TEST-a.SumTest.xml" in report.problem


def test_the_test_files_of_a_module_that_does_not_compile_fail(tmp_path):
    files = {SUM: "@Test", SUM.replace("Sum", "Base"): "abstract class BaseTest { @Test }"}
    output = []
    run = run_in(tmp_path, files, output=lambda: output)
    output.append(f"Compilation failure\n[ERROR] \x1b[1m{run.root}/core/src/main/Sum.java:[1,2] no")
    assert list(jvm.read_maven(run)) == [("Maven", [(SUM, "failed")], "")]


@pytest.mark.heavy
def test_a_new_test_alone_runs_on_the_old_code_and_skipping_the_tests_is_rejected(project):
    equip(project, "mvn")
    code = "public class Calc { public static int two() { return %d; } }"
    old = java_test("Old", 'new java.io.FileWriter(System.getenv("NOTES") + "/ran", true)'
                    '.append("x").close()')  # fmt: skip
    files = {".gitignore": "target\n", "pom.xml": POM, "src/main/java/Calc.java": code % 1}
    project.commit(files | old)
    [(path, new)] = java_test("New", "assertEquals(2, Calc.two())").items()
    project.agent(f"""
        if [ -e "$NOTES/skip" ]; then
            rm "$NOTES/skip"; echo '{code % 2}' >src/main/java/Calc.java; echo '{new}' >{path}
        else touch "$NOTES/skip"; echo Done >README; fi
        claim COMPLETE""")
    project.run("--check", 'mvn -q -o test $([ -e "$NOTES/skip" ] && echo -DskipTests)')
    assert "src/test/java/OldTest.java::OldTest::it" in project.prompts()[1]
    assert project.status()["evidence"]["fail_without_change"] == [f"{path}::NewTest::it"]
    assert (project.notes / "ran").read_text() == "xx"  # At the start, and at the second claim.
