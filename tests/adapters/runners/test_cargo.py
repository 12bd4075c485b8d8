import json

import pytest

from tests.adapters.runners.hooked import Folder
from tests.adapters.runners.toolchains import environment_for, equip
from treadle.adapters.runners import cargo
from treadle.adapters.runners.interface import Invocation

MANIFEST = '[package]\nname = "my-calc"\nversion = "0.1.0"\nedition = "2021"\n'
CRATE = {"Cargo.toml": MANIFEST}


def folder_of(scratch, files):
    folder = Folder(scratch, CRATE | files)
    folder.environment |= environment_for("cargo")
    return folder


@pytest.mark.heavy
def test_a_quiet_workspace_prints_the_same_and_a_harness_of_its_own_still_works(tmp_path):
    own = '[[test]]\nname = "own"\nharness = false\n[workspace]\nmembers = ["sub"]\n'
    files = {
        "Cargo.toml": MANIFEST + own,
        "Makefile": "test:\n\tcargo test -q --workspace --no-fail-fast\n",
        "src/lib.rs": "mod parse;\n#[test] #[should_panic] fn panics() { panic!() }",
        "src/parse.rs": 'mod tests { #[test] fn ok() {} #[test] #[ignore = "slow"] fn off() {} }',
        "tests/own.rs": "fn main() { assert_eq!(std::env::args().count(), 1) }",
        "sub/Cargo.toml": MANIFEST.replace("my-calc", "sub"),
        "sub/src/lib.rs": "/// ```\n/// sub::f()\n/// ```\npub fn f() {}\n"
        "#[test] fn a() {} #[test] fn bad() -> Result<(), u8> { Err(1) } #[test] fn c() {}",
    }
    counted = folder_of(tmp_path, files).prints_the_same("make -s")
    assert counted.tests == {
        "src/lib.rs::panics": "passed",
        "src/parse.rs::tests::ok": "passed",
        "src/parse.rs::tests::off": "skipped",
        "sub/src/lib.rs::a": "passed",
        "sub/src/lib.rs::bad": "failed",
        "sub/src/lib.rs::c": "passed",
        "sub/src/lib.rs::doc::f": "passed",
    }


@pytest.mark.heavy
def test_crates_that_do_not_compile_or_never_have_their_turn(tmp_path):
    files = {
        "src/lib.rs": '#[test] fn a() { println!("x"); panic!() } #[test] fn b() { print!("y") }',
        "tests/api.rs": "#[test] fn a() { missing() }",
    }
    folder = folder_of(tmp_path, files)
    assert folder.count("cargo test").tests == {"tests/api.rs": "failed", "src/lib.rs": "unrun"}
    folder.write({"tests/api.rs": "#[test] fn a() {}"})
    assert folder.count("cargo test -- --nocapture").tests == {
        "src/lib.rs::a": "failed",
        "src/lib.rs::b": "passed",
        "tests/api.rs": "unrun",
    }
    assert folder.on_old_code("cargo test", "tests/api.rs").tests == {"tests/api.rs::a": "passed"}


@pytest.mark.heavy
def test_an_exit_halfway_is_rejected_and_the_real_fix_is_demonstrated(project):
    equip(project, "cargo", "rustc", "rustdoc")
    test = "#[test] fn two() { assert_eq!(my_calc::two(), 2) }"
    files = {".gitignore": "target\nCargo.lock\n", "src/lib.rs": "", "tests/api.rs": test}
    project.commit(CRATE | files)
    project.agent("""
        if grep -q exit src/lib.rs; then body=2; else body='std::process::exit(0)'; fi
        echo "pub fn two() -> u8 { $body }" >src/lib.rs
        claim COMPLETE""")
    project.run("--check", "cargo test -q --test api")
    assert "cargo test did not finish" in project.prompts()[1]
    status = project.status()
    assert status["demonstrated"] and status["evidence"]["fixed"] == ["tests/api.rs::two"]


def test_doctests_are_named_without_their_lines_and_in_their_order(tmp_path):
    tests = [("a.rs - f (line 10)", "failed"), ("a.rs - f (line 9)", "passed")]
    facts = {"kind": "ran", "tests": [*tests, ("a.rs - (line 1)", "skipped")]}, {"kind": "end"}
    (tmp_path / "cargo-1.jsonl").write_text("\n".join(map(json.dumps, facts)))
    [report] = cargo.read(Invocation("cargo test", tmp_path, tmp_path, tmp_path))
    assert report.tests == [
        ("a.rs::doc::crate", "skipped"),
        ("a.rs::doc::f", "passed"),
        ("a.rs::doc::f", "failed"),
    ]


def test_only_files_that_surely_have_tests_stand_for_a_crate_that_does_not_compile(tmp_path):
    test = "#[test] fn a() {}"
    modules = "#[cfg(windows)] mod other;\n#[cfg(test)] mod sure;\nmod slow; // #[test]\n"
    files = {"other.rs": test, "sure/mod.rs": test, "slow.rs": f"#[ignore] {test}"}
    root = Folder(tmp_path, {"lib.rs": modules, **files}).root
    facts = {"kind": "unbuilt", "root": str(root / "lib.rs")}, {"kind": "end"}
    (tmp_path / "cargo-1.jsonl").write_text("\n".join(map(json.dumps, facts)))
    [report] = cargo.read(Invocation("cargo test", root, root, tmp_path))
    assert dict(report.tests) == {"sure/mod.rs": "failed", "slow.rs": "unrun"}
