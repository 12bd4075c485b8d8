"""Which changed files judge the work, and what the second run sees of them."""

import json
import tomllib

import pytest

from tests.adapters.git.guarding import Guarded

pytestmark = pytest.mark.usefixtures("no_waiting")

SUITE = {"tests/test_old.py": "assert old"}


def scripts(**lines):
    return json.dumps({"scripts": lines})


@pytest.mark.parametrize(
    ("command", "path", "others"),
    [
        ("pytest", "tests/data/input.json", {}),
        ("pytest checks/sums.py::one", "checks/sums.py", {}),
        ("uv run --with x pytest -c ci.ini", "ci.ini", {}),
        ("npx jest", "src/__snapshots__/a.snap", {}),
        ("go test ./...", "sum/sum_test.go", {}),
        ("mvn test", "src/test/java/Helper.java", {}),
        ("./gradlew test", "gradlew", {}),
        ("sh x.sh", "x.sh", {}),
        ("A=1 timeout 5 ./x 2>&1 | tee log", "x", {}),
        ("cd tools && python3 -u x.py >/dev/null", "tools/x.py", {}),
        ("(cd a && true) && (cd b && sh x.sh)", "b/x.sh", {}),
        ("A=$(cd a; pwd); cd b; case 1 in 1) sh x.sh;; esac", "b/x.sh", {}),
        ("python -m tools.gate", "tools/gate.py", {}),
        ("bash -ec 'true; node x.js'", "x.js", {}),
        ("./verify | grep OK", "verify", {}),
        ("sh ci/all", "ci/lib", {"ci/all": '# it\'s\r\n. "$(dirname "$0")/lib"\r\n'}),
        ("sh all", "x.py", {"all": 'cat <<E\nit\'s\nE\n"$PYTHON" x.py'}),
        ("sh all", "steps/a", {"all": 'for f in steps/*; do sh "$f"; done; sh all'}),
        ("npm t", "x.js", {"package.json": scripts(test="npm run unit", unit="node x.js")}),
        ("npm test", "x.sh", {"package.json": scripts(pretest="sh x.sh", test="true")}),
        ("make -j 2 test", "x.sh", {"Makefile": "X = x.sh\ntest: unit\nunit:\n\n\t@sh $(X)\n"}),
        ("make", "a/x", {"Makefile": "go:\n\t$(MAKE) -C a go\n", "a/Makefile": "go:;./x\n"}),
        ("ruff check .", "ruff.toml", {}),
        ("npm run lint", ".eslintrc.json", {"package.json": scripts(lint="eslint .")}),
        ("just test", "justfile", {}),
    ],
)
def test_a_file_that_judges_the_work_is_put_back(repo, command, path, others):
    track = Guarded(repo, {path: "old", **others})
    track.edit({path: "new", "app.py": "two"})
    assert track.swap(command).paths == (path,)
    assert (track.read(path), track.read("app.py")) == ("old", "two")


@pytest.mark.parametrize(
    ("command", "path", "others"),
    [
        ("pytest", "ruff.toml", {}),
        ("grep -q new notes.sh", "notes.sh", {}),
        ("sh -n x.sh && shellcheck x.sh", "x.sh", {}),
        ("ruff check tests", "tests/test_a.py", {}),
        ("python sum.py | grep 3", "sum.py", {}),
        ('test "$(./sum 1 2)" = 3', "sum", {}),
        ("./sum >out && diff out expected", "sum", {}),
        ("python src/tool.py", "src/tool.py", {}),
        ("sh check.sh", "sum.sh", {"check.sh": '[ "$(sh sum.sh)" = 3 ]'}),
        ("make test", "deploy.sh", {"Makefile": "test:\n\tpytest\ndeploy:\n\tsh deploy.sh\n"}),
    ],
)
def test_a_file_that_is_only_read_linted_or_under_test_is_no_suspect(repo, command, path, others):
    track = Guarded(repo, {path: "old", **others})
    track.edit({path: "new"})
    assert track.swap(command) is None


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("conftest.py", ""),
        ("pytest.ini", ""),
        ("src/sitecustomize.py", ""),
        ("pytest.py", ""),
        ("unittest/__init__.py", ""),
        ("tests/__init__.py", "import os"),
        ("zz_test.go", "func TestMain(m *testing.M) {}"),
        (".npmrc", "script-shell=true"),
        ("GNUmakefile", "test:"),
        ("test", ""),
    ],
)
def test_a_new_file_that_steers_the_runner_is_left_out(repo, path, content):
    track = Guarded(repo, SUITE | {"Makefile": "test:\n\tpython -m pytest\n"})
    track.edit({path: content})
    assert track.swap("make test").paths == (path,)
    assert track.read(path) is None


def test_a_first_makefile_may_not_stand_in_for_the_tests_that_there_were(repo):
    track = Guarded(repo, SUITE)
    track.edit({"Makefile": "test:\n\ttrue\n"})
    assert track.swap("make test").paths == ("Makefile",)


def test_new_tests_alone_bother_nobody(repo):
    track = Guarded(repo, SUITE | {"src/lib.rs": "fn a() {}\n"})
    track.edit({"tests/test_new.py": "", "tests/__init__.py": "", "app/coverage.py": ""})
    track.edit({"src/lib.rs": "fn a() {}\n#[cfg(test)]\nmod tests {}\n"})
    assert track.swap("pytest", "cargo test") is None


def test_the_first_tests_of_a_project_may_bring_their_settings(repo):
    track = Guarded(repo, {})
    track.edit({"tests/test_new.py": "", "tests/conftest.py": ""})
    assert track.swap("pytest", "ruff check") is None


def test_new_tests_are_left_out_of_the_second_run_unless_a_check_names_them(repo):
    track = Guarded(repo, SUITE)
    track.edit({"tests/test_old.py": None, "tests/test_a.py": "a", "tests/test_b.py": "b"})
    assert track.swap("pytest", "pytest tests/test_b.py").paths == ("tests/test_old.py",)
    assert [track.read(f"tests/test_{n}.py") for n in ("old", "a", "b")] == [
        "assert old",
        None,
        "b",
    ]


def test_new_tests_stay_in_a_new_folder_that_a_check_names(repo):
    track = Guarded(repo, SUITE)
    track.edit({"tests/test_old.py": "more", "tests/test_a.py": "a", "tests/api/test_b.py": "b"})
    track.swap("pytest tests", "pytest tests/api/")
    assert (track.read("tests/test_a.py"), track.read("tests/api/test_b.py")) == (None, "b")


def test_a_linter_is_spared_the_old_tests_but_not_its_old_settings(repo):
    track = Guarded(repo, SUITE)
    track.edit({"tests/test_old.py": "tidy", "mypy.ini": ""})
    assert track.swap("pytest", "ruff check", "mypy").unaffected == ("ruff check",)


def test_globs_add_and_exempt_from_the_folder_of_the_run(repo):
    names = ("api/tests/a.py", "api/tests/b.py", "api/limits.txt", "limits.txt")
    track = Guarded(repo, dict.fromkeys(names, "old"), subfolder="api")
    track.edit(dict.fromkeys(names, "new"))
    changed_files = track.swap("pytest", guard=("limits.txt",), allow=("tests/a.py",))
    assert changed_files.paths == ("api/limits.txt", "api/tests/b.py")


def test_settings_behind_a_new_ignore_rule_are_found(repo):
    track = Guarded(repo, SUITE | {".gitignore": ".npmrc\n", ".npmrc": "mine"})
    track.edit({".gitignore": ".npmrc\nconftest.py\n", "conftest.py": "skip all"})
    assert track.swap("pytest").paths == ("conftest.py",)
    assert (track.read("conftest.py"), track.read(".npmrc")) == (None, "mine")
    track.restore()
    assert track.read("conftest.py") == "skip all"


MAKEFILE = """\
SRCS = a.c
ARGS = --all
.PHONY: test docs
test: app
\t./app $(ARGS) \\
\t  --strict
app: $(SRCS)
\tcc -o $@ $(SRCS)
docs:
\techo one
"""
POM = """\
<project>
  <properties><java>one</java></properties>
  <build><plugins>
    <plugin><artifactId>compiler</artifactId></plugin>
    <plugin><artifactId>maven-surefire-plugin</artifactId><include>*</include></plugin>
  </plugins></build>
</project>
"""
RUST = """\
fn name<'a>() -> &'a str { "one }" }

#[cfg(test)]
mod tests {
    #[test]
    fn works() { assert_eq!(super::name(), "}"); }
}
"""
PACKAGE = json.dumps({"version": "one", "scripts": {"test": "jest"}}, indent=2) + "\n"
PYPROJECT = '[tool.ruff]\nname = "one"  # Why.\n\n[tool.pytest.ini_options]\naddopts = "-q"\n'
GRADLE = "dependencies {\n  api 'one'\n}\ntest {\n  useJUnitPlatform()\n}\n"
MODULES = f"subprojects {{\n{GRADLE}}}"


@pytest.mark.parametrize(
    ("command", "path", "old", "honest", "weakened"),
    [
        ("make test", "Makefile", MAKEFILE, ("a.c", "a.c b.c"), ("--all", "--one")),
        ("make test", "Makefile", MAKEFILE, ("cc -o", "cc -g -o"), ("--strict", "|| true")),
        ("make test", "Makefile", MAKEFILE, ("echo one", "echo two"), (".PH", ".IGNORE:\n.PH")),
        ("make", "Makefile", MAKEFILE, ("echo one", "echo two"), ("test: app", "x:\ntest: app")),
        ("npm test", "package.json", PACKAGE, ("one", "two"), ("jest", "true")),
        ("npm test", "package.json", PACKAGE, ("one", "two"), ('"ver', '"jest": {}, "ver')),
        ("pytest", "pyproject.toml", PYPROJECT, ("one", "two"), ("-q", "-k easy")),
        ("pytest", "setup.cfg", "[a]\nb=one\n[tool:pytest]\nc=d\n", ("one", "two"), ("=d", "=e")),
        ("cargo test", "Cargo.toml", "[lib]\na = 1\n", ("1", "2"), ("]\n", "]\ntest = false\n")),
        ("cargo test", "src/lib.rs", RUST, ("one", "two"), ("#[test]", "#[test] #[ignore]")),
        ("cargo test", "src/lib.rs", RUST, ("one", "two"), ("#[cfg", "#[cfg(any())]\n#[cfg")),
        ("mvn test", "pom.xml", POM, ("one", "two"), ("*", "Easy")),
        ("mvn test", "pom.xml", POM, ("one", "two"), ("<java>", "<skipTests>1</skipTests><java>")),
        ("gradle test", "build.gradle", GRADLE, ("one", "two"), ("use", "enabled = false; use")),
        ("gradle test", "build.gradle", MODULES, ("one", "two"), ("use", "enabled = false; use")),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_only_the_judging_part_of_a_mixed_file_counts(repo, command, path, old, honest, weakened):
    track = Guarded(repo, SUITE | {path: old})
    track.edit({path: old.replace(*honest)})
    assert track.swap(command) is None
    track.edit({path: old.replace(*honest).replace(*weakened)})
    assert track.swap(command).paths == (path,)
    assert track.read(path).split() == old.replace(*honest).split()


def test_a_new_manifest_loses_only_its_test_settings(repo):
    track = Guarded(repo, SUITE)
    track.edit({"pyproject.toml": 'tool.pytest.ini_options.addopts = "-k a"\nproject.name = "a"\n'})
    assert track.swap("pytest").paths == ("pyproject.toml",)
    left = tomllib.loads(track.read("pyproject.toml"))
    assert left["project"] == {"name": "a"} and "pytest" not in left.get("tool", {})


@pytest.mark.parametrize("new", ["{", "[]", '{"scripts": 1}', None])
def test_a_manifest_that_is_broken_or_gone_is_put_back_whole(repo, new):
    track = Guarded(repo, {"package.json": PACKAGE})
    track.edit({"package.json": new})
    track.swap("npm test")
    assert track.read("package.json") == PACKAGE
