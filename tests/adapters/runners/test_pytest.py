import sys

import pytest

from tests.adapters.runners.hooked import Folder, program

TWO = "def test_a(): pass\ndef test_b(): assert 0\n"
OUTCOMES = {"test_x.py::test_a": "passed", "test_x.py::test_b": "failed"}
XDIST = "pytest -p xdist.plugin -n1"

KINDS = """
import lib, pytest
def test_passes(): pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_xfail(): assert 0
@pytest.mark.xfail
def test_xpass(): pass
def test_deselected(): pass
def test_skips_itself(): pytest.skip()
def test_skipped_by_the_code(): lib.work()
@pytest.fixture
def leak():
    yield
    assert 0
def test_teardown(leak): pass
"""


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path, {"test_x.py": TWO})


@pytest.mark.parametrize("command", ["pytest", XDIST])
def test_only_a_plain_pass_is_a_pass(folder, command):
    folder.write({"test_x.py": KINDS, "lib.py": "import pytest\ndef work(): pytest.skip()\n"})
    tests = folder.count(f"{command} -k 'not deselected'").tests
    assert {name.removeprefix("test_x.py::test_"): tests[name] for name in tests} == {
        "passes": "passed",
        **dict.fromkeys(["skipped", "xfail", "xpass", "skips_itself"], "skipped"),
        "skipped_by_the_code": "aborted",
        "teardown": "failed",
    }


def test_the_output_and_the_users_own_report_stay_as_they_are(folder):
    assert folder.prints_the_same("pytest --junitxml=own.xml").tests == OUTCOMES
    assert "test_b" in (folder.root / "own.xml").read_text()


@pytest.mark.parametrize(
    "command",
    [
        f"PYTHONPATH=src {sys.executable} -m pytest",
        "sh script.sh",
        "python -I -m pytest",
        "mkdir sub && cd sub && pytest ../test_x.py --rootdir=../..",
    ],
)
def test_it_is_counted_however_it_is_started(folder, command):
    folder.write({"script.sh": "PYTHONPATH=src pytest"})
    assert folder.count(command).tests == OUTCOMES


def test_a_hook_that_cannot_load_breaks_nothing(folder):
    counted = folder.count(f"env -i {sys.executable} -I -m pytest -k test_a")
    assert (counted.tests, counted.problems, counted.status) == ({}, [], 0)


def test_a_projects_own_sitecustomize_still_runs(folder):
    folder.write({"own/sitecustomize.py": "WORD = 'mine'"})
    folder.environment["PYTHONPATH"] = str(folder.root / "own")
    assert folder.count("python -c 'import sitecustomize as s; print(s.WORD)'").output == "mine\n"


def test_tests_after_the_first_failure_are_unrun(folder):
    folder.write({"test_y.py": TWO})
    assert folder.count("pytest -x").tests["test_y.py::test_a"] == "unrun"


@pytest.mark.parametrize("leave", ["import os; os._exit(0)", "import pytest; pytest.exit('', 0)"])
def test_an_exit_in_a_test_is_found_out(folder, leave):
    folder.write({"test_x.py": f"def test_a(): pass\ndef test_b(): {leave}\n"})
    counted = folder.count("pytest")
    assert (counted.status, counted.problems) == (0, ["pytest did not finish"])
    assert counted.tests["test_x.py::test_a"] == "passed"


def test_an_exit_in_conftest_is_found_out(folder):
    folder.write({"conftest.py": "import os; os._exit(0)"})
    assert folder.count("pytest").problems == ["pytest did not finish"]


def test_an_exit_once_the_session_is_over_is_no_fault(folder):
    folder.write({"conftest.py": "import os\ndef pytest_sessionfinish(): os._exit(1)"})
    assert folder.count("pytest")[:2] == (OUTCOMES, [])


def test_asking_for_the_version_or_the_list_is_no_run(folder):
    assert folder.count("pytest --version && pytest --collect-only")[:3] == ({}, [], 0)


def test_a_run_within_a_test_is_not_counted(folder):
    nested = "import os, pytest\ndef test_it():\n  assert os.system('pytest test_x.py')\n"
    folder.write({"test_outer.py": nested + "  assert pytest.main(['test_x.py'])\n"})
    assert folder.count("pytest test_outer.py").tests == {"test_outer.py::test_it": "passed"}


def test_a_second_run_hides_no_failure(folder):
    folder.write({"test_x.py": "import os\ndef test_a(): assert 'GOOD' in os.environ\n"})
    assert folder.count("pytest; GOOD=1 pytest").tests == {"test_x.py::test_a": "failed"}


@pytest.mark.parametrize("command", ["pytest -x", pytest.param(XDIST, marks=pytest.mark.heavy)])
def test_on_the_old_code_only_the_changed_files_run(folder, command):
    folder.write({"test_a.py": "import what_is_new", "test_y.py": TWO})
    assert folder.on_old_code(command, "test_x.py").tests == {"test_a.py": "failed", **OUTCOMES}


@pytest.mark.heavy
def test_behind_tox_which_scrubs_the_environment(folder):
    command = f"{sys.executable} -m pytest"
    settings = "skip_install = true\nallowlist_externals = *\nsetenv = PYTHONPATH = src\n"
    folder.write({"tox.ini": f"[testenv]\n{settings}commands = {command}\n"})
    folder.environment["VIRTUALENV_NO_SEED"] = "1"
    assert folder.count(f"{program('tox')} -e py").tests == OUTCOMES


@pytest.mark.heavy
def test_behind_make_and_uv(folder):
    program("make"), program("uv")
    folder.write({"Makefile": "test:\n\tPYTHONPATH=src uv run --offline --no-project pytest\n"})
    assert folder.count("make test").tests == OUTCOMES
