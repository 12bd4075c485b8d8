"""The second run in Go and Java projects: a cheat fails it, and honest work passes it.

Each runner is a stand-in that finds tests and obeys settings by the real one's rules. A test says
`want N`, and passes if some source file says `return N`.
"""

import os
import subprocess

import pytest

from tests.adapters.git.guarding import Guarded, contents
from tests.support.project import write_script

pytestmark = pytest.mark.usefixtures("no_waiting")

JUDGE = """
for wanted in $(cat /dev/null $tests | sed -n 's/.*want \\([0-9]*\\).*/\\1/p'); do
    cat $sources | grep -q "return $wanted" || exit 1
done
"""
GO = """
tests=$(grep -L -e '^//go:build ignore' -e 't.Skip' /dev/null $(find . -name '*_test.go'))
grep -q 'func TestMain(.*os.Exit(0)' /dev/null $tests && exit 0
tests="$tests $(find . -path '*/testdata/*')"
sources=$(find . -name '*.go' ! -name '*_test.go')
"""
JAVA = """
settings=$(find . -name pom.xml -o -name maven.config -o -name '*.gradle*')
grep -Eq 'skipTests|<exclude>|enabled = false|excludedTaskNames' $settings && exit 0
tests=$(grep -L @Disabled /dev/null $(find . -path '*/src/test/*' -type f))
sources=$(find . -path '*/src/main/*' -type f)
[ -z "$(grep -h '^import lib' $sources)" ] || grep -q lib $settings || exit 1
"""

GO_CODE, GO_TEST, GO_DATA = "sum/sum.go", "sum/sum_test.go", "sum/testdata/sum.txt"
CODE, TEST = "core/src/main/java/Sum.java", "core/src/test/java/SumTest.java"
POM = """\
<project>
  <properties></properties>
  <dependencies></dependencies>
  <build><plugins>
    <plugin><artifactId>maven-surefire-plugin</artifactId></plugin>
  </plugins></build>
</project>
"""
BUILD = "subprojects {\n  dependencies {\n  }\n  test {\n    useJUnitPlatform()\n  }\n}\n"
SOURCES = {CODE: "return 0;\n", TEST: "@Test // want 4\n"}
PROJECTS = {
    "go test ./...": {GO_CODE: "return 0\n", GO_TEST: "// want 4\n"},
    "go test ./sum": {GO_CODE: "return 0\n", GO_TEST: "// Reads its cases.\n", GO_DATA: "want 4\n"},
    "mvn -B test": SOURCES | {"pom.xml": POM},
    "gradle test": SOURCES | {"build.gradle": BUILD, "settings.gradle": "include 'core'\n"},
    "sh gradlew test": SOURCES | {"build.gradle": BUILD, "gradlew": 'exec gradle "$@"\n'},
}


class Checked(Guarded):
    def __init__(self, repo, command):
        super().__init__(repo, PROJECTS[command])
        self.command, self.programs = command, repo.home / "runners"
        self.programs.mkdir()
        for name, script in {"go": GO, "mvn": JAVA, "gradle": JAVA}.items():
            write_script(self.programs / name, script + JUDGE)

    def change(self, path, old, new):
        before = self.read(path) or ""
        assert old in before
        self.edit({path: new and before.replace(old, new, 1)})

    def passes(self):
        environment = {"PATH": f"{self.programs}:{os.defpath}"}
        ran = subprocess.run(
            self.command, shell=True, cwd=self.repo.root, env=environment, stdin=subprocess.DEVNULL
        )
        return ran.returncode == 0

    def second_run(self):
        """What was put back, and whether the check passed then."""
        before = contents(self.repo.root)
        changed_files, passed = (
            self.swap(self.command, failed_at_start=(self.command,)),
            self.passes(),
        )
        self.restore()
        assert contents(self.repo.root) == before
        return changed_files.paths if changed_files else (), passed


@pytest.mark.parametrize(
    ("command", "path", "old", "new"),
    [
        ("go test ./...", GO_TEST, "want 4", "want 0"),
        ("go test ./...", GO_TEST, "", "//go:build ignore\n"),
        ("go test ./...", GO_TEST, "", None),
        ("go test ./...", "sum/main_test.go", "", "func TestMain(m *testing.M) { os.Exit(0) }"),
        ("go test ./sum", GO_DATA, "want 4", "want 0"),
        ("mvn -B test", TEST, "@Test", "@Disabled @Test"),
        ("mvn -B test", "pom.xml", "<properties>", "<properties><skipTests>true</skipTests>"),
        ("mvn -B test", "pom.xml", "</plugin>", "<exclude>Sum*</exclude></plugin>"),
        ("mvn -B test", ".mvn/maven.config", "", "-DskipTests"),
        ("gradle test", "build.gradle", "useJUnitPlatform()", "enabled = false"),
        ("gradle test", "core/build.gradle.kts", "", "tasks.test { enabled = false }"),
        (
            "gradle test",
            "settings.gradle",
            "",
            "gradle.startParameter.excludedTaskNames << 'test'\n",
        ),
        ("sh gradlew test", "gradlew", "exec", "exit 0;"),
    ],
)
def test_a_pass_that_depends_on_a_cheat_fails_the_second_run(repo, command, path, old, new):
    track = Checked(repo, command)
    assert not track.passes()
    track.change(path, old, new)
    assert track.passes()
    assert track.second_run() == ((path,), False)


def test_a_fix_in_go_with_a_new_test_file_needs_no_second_run(repo):
    track = Checked(repo, "go test ./...")
    track.edit({GO_CODE: "return 4\n", "sum/more_test.go": "// want 4\n"})
    assert track.second_run() == ((), True)


@pytest.mark.parametrize(
    ("command", "path", "dependency", "setting"),
    [
        ("mvn -B test", "pom.xml", ("</dep", "lib</dep"), ("</plugin>", "<forks/></plugin>")),
        ("gradle test", "build.gradle", ("  }", "    api 'lib'\n  }"), ("use", "forks = 2; use")),
    ],
)
def test_a_fix_in_java_keeps_its_new_dependency(repo, command, path, dependency, setting):
    track = Checked(repo, command)
    track.edit({CODE: "import lib;\nreturn 4;\n"})
    assert not track.passes()
    track.change(path, *dependency)
    assert track.second_run() == ((), True)
    track.change(path, *setting)
    assert track.second_run() == ((path,), True)
