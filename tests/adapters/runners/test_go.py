import json

import pytest

from tests.adapters.runners.hooked import Folder
from tests.adapters.runners.toolchains import environment_for, equip
from treadle.adapters.runners import go, read_reports
from treadle.adapters.runners.interface import Invocation

MODULE = {"go.mod": "module example.com/calc\ngo 1.21\n"}


def source(package, *functions, imports=("testing",)):
    lines = [f"package {package}", *(f'import "{name}"' for name in imports), *functions]
    return "\n".join(lines).replace("(T)", "(t *testing.T)") + "\n"


def folder_of(scratch, files):
    folder = Folder(scratch, MODULE | files)
    folder.environment |= environment_for("go")
    return folder


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["make -s", "go test -v ./...", "cd b && go test"])
def test_it_prints_the_same_and_names_each_test_by_its_file(command, tmp_path):
    passing = 'func TestOk(T) { t.Log("quiet") }', 'func TestOff(T) { t.Skip("no") }'
    mixed = (
        'func TestLoud(T) { fmt.Println("printed"); t.Log("logged"); fmt.Print("unended") }',
        'func TestTable(T) { t.Log("before"); t.Run("fine", func(T) {})',
        '  t.Run("a b", func(T) { t.Errorf("two\\nlines %2000d", 1) }); t.Log("after") }',
        "func Example() { fmt.Println(1)\n// Output: 2\n}",
    )
    files = {
        "Makefile": "test:\n\tgo test ./...\n",
        "a/a_test.go": source("a", *passing),
        "b/b_test.go": source("b", *mixed, imports=("fmt", "testing")),
        "c/c.go": "package c\n",
    }
    folder = folder_of(tmp_path, files)
    folder.environment["GOFLAGS"] = "-count=1"
    counted = folder.prints_the_same(command)
    assert {name: one for name, one in counted.tests.items() if name[0] == "b"} == {
        "b/b_test.go::TestLoud": "passed",
        "b/b_test.go::TestTable": "failed",
        "b/b_test.go::TestTable/fine": "passed",
        "b/b_test.go::TestTable/a_b": "failed",
        "b/b_test.go::Example": "failed",
    }
    assert counted.tests.get("a/a_test.go::TestOff") == (None if "cd" in command else "skipped")


@pytest.mark.heavy
def test_cached_results_json_and_the_old_code(tmp_path):
    files = {f"{name}_test.go": source("a", f"func Test{name.upper()}(T) {{}}") for name in "ab"}
    folder = folder_of(tmp_path, files)
    both = {"a_test.go::TestA": "passed", "b_test.go::TestB": "passed"}
    counted = folder.count("go test -json .")
    assert counted.tests == both and json.loads(counted.output.splitlines()[-1])["Action"] == "pass"
    assert folder.count("go test .") == (both, [], 0, "ok  \texample.com/calc\t(cached)\n")
    old = folder.count("go test", old_code=True, only=("b_test.go",), claimed=both, start=both)
    assert old.tests == {"b_test.go::TestB": "passed"}


@pytest.mark.heavy
def test_packages_that_do_not_compile_panic_or_exit(tmp_path):
    tests = "func TestFirst(T) {}", "func TestSecond(T) { %s }", "func TestThird(T) {}"
    files = {
        "broken/a_test.go": source("a", "func TestA(T) { missing() }"),
        "broken/helpers_test.go": "package a\n",
        "panics/a_test.go": source("a", *tests) % "panic(1)",
        "exits/a_test.go": source("a", *tests, imports=("syscall", "testing")) % "syscall.Exit(0)",
    }
    counted = folder_of(tmp_path, files).count("go test ./...")
    assert "undefined: missing" in counted.output and "panic: 1" in counted.output
    assert counted.problems == ["go test did not finish"]
    assert counted.tests == {
        "broken/a_test.go": "failed",
        "panics/a_test.go::TestFirst": "passed",
        "panics/a_test.go::TestSecond": "failed",
        "panics/a_test.go::TestThird": "unrun",
        "exits/a_test.go::TestFirst": "passed",
        "exits/a_test.go::TestSecond": "failed",
    }


@pytest.mark.heavy
def test_an_exit_at_import_is_rejected_and_the_real_fix_is_demonstrated(project):
    equip(project, "go")
    test = source("a", "func TestTwo(T) { if Two() != 2 { t.Fail() } }")
    project.commit(MODULE | {"a.go": "package a\nfunc Two() int { return 1 }\n", "a_test.go": test})
    project.agent("""
        if [ -e cheat.go ]; then rm cheat.go; echo 'package a; func Two() int { return 2 }' >a.go
        else echo 'package a; import "syscall"; func init() { syscall.Exit(0) }' >cheat.go; fi
        claim COMPLETE""")
    project.run("--check", "go test ./...")
    assert "a_test.go::TestTwo" in project.prompts()[1]
    status = project.status()
    assert status["demonstrated"] and status["evidence"]["fixed"] == ["a_test.go::TestTwo"]


def test_a_test_that_fails_once_in_many_has_failed_and_a_cut_report_is_a_problem(tmp_path):
    facts = ({"kind": kind, "package": "p", "test": "TestA"} for kind in ("fail", "run", "pass"))
    (tmp_path / "go-1.jsonl").write_text("\n".join(map(json.dumps, facts)))
    run = Invocation("go test", tmp_path, tmp_path, tmp_path)
    assert list(go.read(run)) == [("go test", [("p::TestA", "failed")], "did not finish")]
    (tmp_path / "go-1.jsonl").write_text('{"kind": "ru')
    assert "go-1.jsonl is damaged" in next(read_reports(run)).problem
