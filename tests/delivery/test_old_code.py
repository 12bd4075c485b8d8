"""The new tests run on the old code, and fail there only for want of the work."""

import os
import shutil
import venv
from pathlib import Path

import pytest

from tests.delivery.support import run_verified, turns

CHECK = "--check=sh run_tests.sh"
SUITE = {
    "run_tests.sh": 'echo "$PWD" >>"$NOTES/runs"\nfind tests -name "*.sh" | xargs -n1 sh -e\n',
    "tests/old.sh": "true\n",
    "value": "old\n",
}
WORK = "echo new >value"


def adds(test):
    return f"echo '{test}' >tests/new.sh"


def demonstrated(project):
    return project.events("OutcomeDecided")[-1]["conclusion"].get("demonstrated", False)


def runs(project):
    return (project.notes / "runs").read_text().splitlines()


@pytest.mark.parametrize(
    ("script", "count", "shown"),
    [
        (f"{WORK}; {adds('grep new value')}", 3, True),
        (
            f"{WORK}; {adds('grep x tests/data/x')}; mkdir tests/data; echo x >tests/data/x",
            3,
            False,
        ),
        ("echo more >>README", 2, False),
        (adds("true"), 2, False),
    ],
)
def test_work_is_demonstrated_by_a_test_that_needs_it(project, script, count, shown):
    project.commit(SUITE)
    turns(project, script)
    run_verified(project, CHECK)
    assert (len(runs(project)), demonstrated(project)) == (count, shown)
    assert str(project.root) not in runs(project)[2:]
    assert not project.git("worktree", "list").splitlines()[1:]


def test_what_the_set_up_made_is_lent_and_it_is_not_run_again(project):
    project.commit(SUITE | {".gitignore": "made\n"})
    turns(project, f"{WORK}; {adds('test -e made')}")
    run_verified(project, "--worktree", '--setup=touch made; echo >>"$NOTES/set-ups"', CHECK)
    assert len(runs(project)) == 3 and not demonstrated(project)
    assert (project.notes / "set-ups").read_text() == "\n\n"


def test_a_new_dependency_that_only_the_claims_set_up_installed_is_there(project):
    project.commit(SUITE | {".gitignore": "node_modules\n", "requirements.txt": "a\n"})
    edit = "echo : >>tests/old.sh; echo b >>requirements.txt"
    turns(project, f"{WORK}; {edit}; {adds('grep b node_modules/list')}")
    setup = "--setup=mkdir -p node_modules; cp requirements.txt node_modules/list"
    run_verified(project, "--worktree", setup, CHECK)
    assert len(runs(project)) == 4 and not demonstrated(project)


def test_your_build_products_are_not_written_to(project):
    project.commit(SUITE | {".gitignore": "build\n"})
    project.write({f"build/{number}.o": "" for number in range(501)})
    turns(
        project, f"{WORK}; {adds('test -e build/1.o; cmp value build/0.o || cp value build/0.o')}"
    )
    run_verified(project, CHECK)
    assert len(runs(project)) == 3 and not demonstrated(project)
    assert (project.root / "build/0.o").read_text() == "new\n"


def test_an_untracked_file_of_yours_is_there_as_you_wrote_it(project):
    project.commit(SUITE)
    project.write({"mine": "first\n"})
    turns(project, f"{WORK}; echo second >>mine; {adds('grep first mine')}")
    run_verified(project, CHECK)
    assert len(runs(project)) == 3 and not demonstrated(project)


@pytest.mark.parametrize(("expected", "shown"), [("== 2", True), ("> 0", False)])
def test_an_editable_install_gives_the_old_code(project, expected, shown):
    project.commit(SUITE | {".gitignore": ".venv\n__pycache__\n", "src/shop.py": "price = 1\n"})
    venv.create(project.root / ".venv", symlinks=True)
    (site,) = project.root.glob(".venv/lib/*/site-packages")
    (site / "shop.pth").write_text(f"{project.root}/src\n")
    test = f'.venv/bin/python -c "import shop; assert shop.price {expected}"'
    turns(project, f"echo 'price = 1 + 1' >src/shop.py; {adds(test)}")
    run_verified(project, CHECK)
    assert (len(runs(project)), demonstrated(project)) == (3, shown)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("file", "expected", "shown"),
    [("lib", "== 2", True), ("lib", "> 0", False), ("new", "== 2", True)],
)
def test_rusts_inline_tests_run_on_the_old_code(project, file, expected, shown):
    cargo = Path(shutil.which("cargo") or pytest.skip("no cargo"))
    rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    path = os.pathsep.join([project.environment["PATH"], str(cargo.parent), os.defpath])
    project.environment |= {"PATH": path, "RUSTUP_HOME": rustup}
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    code = "pub fn price() -> u8 { 1 }\n"
    project.commit(
        {".gitignore": "target\nCargo.lock\n", "Cargo.toml": manifest, "src/lib.rs": code}
    )
    work = "use std::cmp::max;\n" + code.replace("1", "max(1, 2)")
    test = f"#[test]\nfn it_costs() {{ assert!(max(0, price()) {expected}); }}\n"
    (project.notes / "work").write_text(work + test)
    turns(project, f'echo "pub mod new;" >>src/lib.rs; cp "$NOTES/work" src/{file}.rs')
    run_verified(project, "--check=cargo test --offline --lib")
    assert project.events("OldCodeCheckedOut")[0]["tests"]["paths"] == [f"src/{file}.rs"]
    assert demonstrated(project) == shown
