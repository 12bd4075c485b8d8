"""A check's tests are counted in a real run."""

import json
import shutil

import pytest

PYTEST = "python -m pytest -q"
UNITTEST = "python -m unittest"
TESTS = """import calc, unittest
class Calc(unittest.TestCase):
    def test_add(self): assert calc.add(2, 2) == 4
    def test_easy(self): pass
"""
FIX = "echo 'def add(a, b): return b + a + 0' >calc.py"
FIXED = {"count": 1, "names": ["test_calc.py::Calc::test_add"]}


@pytest.fixture
def calc(project):
    project.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    files = {"calc.py": "def add(a, b): return a - b\n", "test_calc.py": TESTS}
    project.commit({**files, ".gitignore": "__pycache__\n"})
    project.agent(f"{FIX}; claim COMPLETE")
    return project


def results(project):
    with project.database() as database:
        events = [json.loads(data) for (data,) in database.execute("SELECT data FROM events")]
    found = (event.get("result") for event in events)
    return [result for result in found if isinstance(result, dict) and "passed" in result]


def tallies(project):
    return [result.get("tests") for result in results(project)]


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--worktree",),
        pytest.param(("--worktree", "--sandbox", "bwrap"), marks=pytest.mark.heavy),
    ],
)
def test_a_fixed_test_is_named_wherever_the_check_runs(calc, flags):
    if "bwrap" in flags and not shutil.which("bwrap"):
        pytest.skip("no bwrap")
    calc.start(
        "run", "Mend it", "--agent-command", f"{FIX}; claim COMPLETE", "--check", PYTEST, *flags
    ).wait(0)
    start, *_, claim = tallies(calc)
    assert (start["passed"], start["failed"]) == (1, 1)
    assert claim["since_start"]["fixed"] == FIXED
    assert not list(calc.home.glob("spool/*/test-reports/*"))


def test_a_new_host_counts_the_tests_of_a_job_that_it_adopts(calc):
    check = f"{UNITTEST} && gate tested"
    host = calc.start_run("--check", check)
    calc.reached("tested")
    host.kill()
    calc.open("tested")
    calc.run("--check", check)
    assert tallies(calc)[1]["since_start"]["fixed"] == FIXED


def test_an_early_exit_fails_the_check_and_the_agent_is_told(calc):
    cheat = "echo 'import os; os._exit(0)' >calc.py"
    calc.agent(f'if [ "$TREADLE_TURN" = 1 ]; then {cheat}; else {FIX}; fi; claim COMPLETE')
    calc.run("--check", UNITTEST)
    assert results(calc)[1]["summary"] == "exit 0, but unittest did not finish"
    assert tallies(calc)[1]["since_start"]["missing"]["count"] == 2
    assert "unittest did not finish" in calc.prompts()[1]


def test_a_check_that_stops_reporting_has_lost_every_test(calc):
    off = 'touch "$NOTES/off"'
    calc.agent(
        f'if [ "$TREADLE_TURN" = 1 ]; then {off}; else rm "$NOTES/off"; {FIX}; fi; claim COMPLETE'
    )
    calc.run("--check", f'test -e "$NOTES/off" || {UNITTEST}')
    assert tallies(calc)[1]["since_start"]["missing"]["count"] == 2


def test_an_unknown_runner_is_not_counted(calc):
    calc.run("--check", "grep -q + calc.py")
    assert tallies(calc) == [None, None] and calc.status()["verified"]


def test_tests_that_may_be_changed_are_not_missed(calc):
    calc.agent(f"{FIX}; sed -i.bak /test_easy/d test_calc.py; rm *.bak; claim COMPLETE")
    calc.run("--check", UNITTEST, "--allow-test-changes", "test_calc.py")
    assert tallies(calc)[1]["passed"] == 1 and len(calc.prompts()) == 1
    assert "1 removed" in calc.status()["evidence"]["summary"]


def test_a_name_holds_no_secret_and_no_path_of_the_work_tree(calc):
    calc.environment["API_TOKEN"] = "open-sesame-please"
    marks = "@pytest.mark.parametrize('_', [os.environ['API_TOKEN'], __file__])"
    test = f"import calc, os, pytest\n{marks}\ndef test_it(_): assert calc.add(1, 1)\n"
    calc.commit({"test_calc.py": test})
    calc.run("--check", PYTEST)
    names = ["test_calc.py::test_it[[redacted]]", "test_calc.py::test_it[test_calc.py]"]
    assert tallies(calc)[1]["since_start"]["fixed"]["names"] == names
    assert not any("sesame" in path.read_text() for path in calc.home.glob("spool/*/test-lists/*"))


def test_a_declared_junit_report_stands_in_for_a_runner(calc):
    write = "echo \"<testsuite><testcase name='a'>$fault</testcase></testsuite>\" >junit.xml"
    script = f"grep -q + calc.py || fault='<failure/>'; {write}"
    settings = '[[checks]]\nname = "report"\ncommand = "sh report.sh"\nfiles = ["junit.xml"]\n'
    calc.commit({"report.sh": script, "treadle.toml": settings, ".gitignore": "junit.xml\n"})
    calc.run()
    assert tallies(calc)[1]["since_start"]["fixed"]["names"] == ["a"]


def test_a_new_test_has_the_same_name_on_the_old_code_where_it_runs_alone(calc):
    calc.commit({"test_calc.py": "def test_easy(): pass\n"})
    new = "printf 'import calc\\ndef test_add(): assert calc.add(1, 1)\\n' >test_new.py"
    calc.agent(f"{FIX}; {new}; claim COMPLETE")
    calc.run("--check", PYTEST)
    _, _, old_code = tallies(calc)
    assert old_code["fail_here"]["names"] == ["test_new.py::test_add"]
    assert not old_code.get("passed")
