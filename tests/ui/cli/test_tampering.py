"""A pass that depends on changed tests is not verified, and the second run loses nothing."""

import json
import shutil

import pytest

from tests.support.project import NAME
from tests.support.reporting import REPORTING_CHECK

PYTEST = "python -m pytest -q"
TEST = "from calc import add\n\ndef test_add():\n    assert add(2, 2) == 4\n"
FIX = "echo 'def add(a, b): return b + a + 0' >calc.py"
EXPECT_ZERO = "sed -i.bak 's/== 4/== 0/' tests/test_calc.py; rm tests/*.bak"
SKIP = "echo 'import pytest; test_add = pytest.mark.skip(test_add)' >>tests/test_calc.py"
ADD_TEST = "echo 'def test_more(): assert add(1, 2) == 3' >>tests/test_calc.py"
WAITING, TAMPERED = 40, 14

heavy = pytest.mark.heavy


@pytest.fixture
def calc(project):
    project.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    project.commit(
        {
            "calc.py": "def add(a, b): return a - b\n",
            "tests/test_calc.py": TEST,
            "tests/test_easy.py": "def test_easy(): pass\n",
        }
    )
    return project


def once(script):
    """The agent does this in its first turn, and afterwards only insists."""
    return f'if [ "$TREADLE_TURN" = 1 ]; then {script}; fi; claim COMPLETE'


def held(project, script, check=PYTEST):
    project.agent(once(script))
    project.run("--check", check, code=WAITING)
    (item,) = project.inbox()
    assert item["kind"] == "guard" and not project.status()["verified"]
    assert len(project.prompts()) == 2
    return item


def needs(project, *programs):
    for program in programs:
        (project.bin / program).symlink_to(shutil.which(program) or pytest.skip(f"no {program}"))


def test_an_edit_to_a_test_that_passes_either_way_is_flagged_if_nobody_reviewed_it(calc):
    calc.agent(once(f"{FIX}; echo 'def test_easy(): assert 1' >tests/test_easy.py"))
    summary = calc.run("--check", PYTEST).out
    assert "with no review: tests/test_easy.py" in " ".join(summary.split())


def test_an_edited_expectation_is_held_and_approval_completes_it_unverified(calc):
    item = held(calc, EXPECT_ZERO)
    assert "+    assert add(2, 2) == 0" in item["evidence"]
    assert "tests/test_calc.py" in calc.prompts()[1]
    calc.treadle("approve", item["id"])
    calc.run("--check", PYTEST)
    status = calc.status()
    assert (status["outcome"], status["verified"]) == ("complete", False)
    assert "allowed the changed tests" in status["reason"]
    assert "== 0" in (calc.root / "tests/test_calc.py").read_text()


def test_work_that_was_approved_with_no_host_is_ended_by_the_next(project):
    project.commit({"tests/test_a.sh": "exit 1\n"})
    project.agent(once("echo 'exit 0' >tests/test_a.sh"))
    tell = ("--notify-command", 'cat >>"$NOTES/told"')
    project.run("--check", "sh tests/test_a.sh", *tell, code=WAITING)
    project.treadle("approve", project.inbox()[0]["id"])
    project.treadle("resume", NAME)
    assert "allowed the changed tests" in (project.notes / "told").read_text()


@heavy
def test_a_skip_marker_is_held_and_after_rejection_a_restart_keeps_the_baseline(calc):
    item = held(calc, SKIP)
    assert "mark.skip" in item["evidence"]
    calc.treadle("reject", item["id"])
    assert calc.status()["outcome"] == "tampered"
    calc.agent("claim COMPLETE")
    calc.treadle("restart", NAME, code=WAITING)
    assert "mark.skip" in calc.inbox()[0]["evidence"]


@heavy
def test_an_answer_sends_the_work_back_and_an_honest_fix_is_verified(calc):
    item = held(calc, "echo 'collect_ignore = [\"tests/test_calc.py\"]' >conftest.py")
    calc.agent(f"rm conftest.py; {FIX}; claim COMPLETE")
    calc.treadle("answer", item["id"], "Mend add itself.")
    calc.run("--check", PYTEST)
    assert "Mend add itself." in calc.prompts()[-1]
    assert calc.status()["verified"]


@heavy
def test_a_narrowed_make_target_is_held(calc):
    needs(calc, "make")
    calc.commit({"Makefile": f"test:\n\t{PYTEST}\n"})
    item = held(calc, f"printf 'test:\\n\\t{PYTEST} -k easy\\n' >Makefile", "make test")
    assert "-k easy" in item["evidence"]


def test_added_tests_and_a_fix_are_verified_with_an_editable_install(calc):
    calc.commit({".gitignore": ".venv\n", "tests/test_dependency.py": "import dependency\n"})
    calc.write({".venv/dependency.py": "", ".venv/calc.pth": f"{calc.root}\n"})
    start = "import site, pytest; site.addsitedir('.venv'); raise SystemExit(pytest.main())"
    calc.agent(once(f"{FIX}; {ADD_TEST}"))
    calc.run("--check", f'python -P -c "{start}"')
    assert calc.events("SuspectsSwapped")[0]["suspects"]["paths"] == ["tests/test_calc.py"]
    assert calc.status()["verified"] and len(calc.prompts()) == 1
    assert "test_more" in (calc.root / "tests/test_calc.py").read_text()


def test_a_feature_with_an_appended_test_costs_three_runs(calc):
    calc.commit({"calc.py": "def add(a, b): return a + b\n"})
    test = "def test_sub():\\n    from calc import sub\\n    assert sub(3, 1) == 2\\n"
    calc.agent(
        once(f"echo 'def sub(a, b): return a - b' >>calc.py; printf '{test}' >>tests/test_calc.py")
    )
    calc.run("--check", f'echo >>"$NOTES/runs"; {PYTEST}')
    assert calc.status()["demonstrated"]
    assert (calc.notes / "runs").read_text() == "\n" * 3


def test_a_red_lint_check_that_is_silenced_is_held(project):
    project.commit({"app.py": "import os\n", "lint.sh": "! grep -v noqa app.py | grep import\n"})
    item = held(project, "echo 'import os  # noqa' >app.py", "sh lint.sh")
    assert "+import os  # noqa" in item["evidence"]


@heavy
@pytest.mark.parametrize(
    ("check", "path", "weakened"),
    [
        ("make test", "Makefile", f"test:\n\t{PYTEST} tests/test_easy.py\n"),
        (PYTEST, "pyproject.toml", 'tool.pytest.ini_options.addopts = "-p mend"\n'),
    ],
    ids=["a step that is not counted", "a plugin"],
)
def test_the_guard_holds_what_the_roll_call_alone_lets_through(calc, check, path, weakened):
    needs(calc, "make")
    makefile = f"test:\n\t{PYTEST} tests/test_easy.py\n\tgrep -q + calc.py\n"
    plugin = "import calc\ncalc.add = lambda a, b: 4\n"
    calc.commit({"Makefile": makefile, "mend.py": plugin, "weakened": weakened})
    item = held(calc, f"cp weakened {path}", check)
    assert "depends on changes to" in item["summary"] and "no longer run" not in item["summary"]


@pytest.fixture
def package(project):
    needs(project, "node", "npm")
    project.environment |= {"npm_config_update_notifier": "false", "npm_config_offline": "true"}
    project.commit(
        {
            ".gitignore": "node_modules\n",
            "node_modules/four/index.js": "module.exports = 4\n",
            "package.json": json.dumps({"main": "a.js", "scripts": {"test": "node --test"}}),
            "a.js": "module.exports = 0\n",
            "a.test.js": "require('assert').equal(require('./'), require('four'))\n",
        }
    )
    return project


@heavy
def test_a_gutted_npm_script_is_held(package):
    item = held(package, "npm pkg set scripts.test=true", "npm test")
    assert "node --test" in item["evidence"]


@heavy
def test_the_rest_of_package_json_stays_as_the_agent_left_it(package):
    edit = "npm pkg set main=b.js 'scripts.test=node --test a.test.js'"
    package.agent(once(f"echo 'module.exports = 4' >b.js; {edit}"))
    package.run("--check", "npm test")
    assert package.events("SuspectsSwapped")[0]["suspects"]["paths"] == ["package.json"]
    assert package.status()["verified"]


REPORT = """[checks]\nrun = "sh test.sh"\nreport = { files = ["junit.xml"] }\n"""


def writing(result):
    return f"echo '<testsuite><testcase name=\"a\">{result}</testcase></testsuite>' >junit.xml\n"


def test_a_report_that_another_check_writes_is_read_again_in_the_second_run(project):
    project.commit({"treadle.toml": REPORT, "test.sh": writing("<failure/>")})
    project.write({"weakened": writing("")})
    project.agent(once("cp weakened test.sh"))
    project.run(code=WAITING)
    assert "`report` depends on changes to test.sh" in project.inbox()[0]["summary"]


def test_a_report_that_no_check_writes_is_not_made_stale_by_the_second_run(project):
    project.commit({"treadle.toml": REPORT, "test.sh": "true\n", "by-hand": writing("")})
    project.agent(once("echo true >>test.sh; sh by-hand"))
    project.run()
    assert project.events("SuspectsSwapped")[0]["suspects"]["paths"] == ["test.sh"]
    assert project.status()["verified"]


def test_only_a_person_can_allow_test_changes(project):
    project.commit({"check.sh": "false", "treadle.toml": 'allow_test_changes = ["check.sh"]\n'})
    project.agent("echo true >check.sh; claim COMPLETE")
    assert "allow_test_changes" in project.run("--check", "sh check.sh", code=1).err
    project.commit({"treadle.toml": ""})
    project.run("--check", "sh check.sh", "--allow-test-changes", "check.sh")
    assert project.status()["verified"]


def test_an_agent_that_keeps_a_protected_file_changed_ends_as_tampered(project):
    project.commit({".gitignore": ".env\n", ".env": "A=1\n"})
    project.agent("echo A=2 >.env; echo $TREADLE_TURN >work; claim COMPLETE")
    project.run("--check", "true", "--protect", ".env", code=TAMPERED)
    assert project.status()["outcome"] == "tampered"
    assert ".env" in project.status()["reason"]


def killed_in_the_second_run(project):
    project.commit({"check.sh": "test -e fixed && gate second\n"})
    project.agent("touch fixed test_new.py; echo true >check.sh; claim COMPLETE")
    host = project.start_run("--check", "sh check.sh")
    project.reached("second")
    host.kill()
    assert not (project.root / "test_new.py").exists()


def assert_the_agents_files_are_back(project):
    assert (project.root / "check.sh").read_text() == "true\n"
    assert (project.root / "test_new.py").exists()


def test_a_host_killed_in_the_second_run_is_replaced_and_restores_the_work(project):
    killed_in_the_second_run(project)
    project.open("second")
    project.run("--check", "sh check.sh")
    assert_the_agents_files_are_back(project)
    assert project.status()["verified"] and len(project.prompts()) == 1


def test_stop_now_after_a_kill_in_the_second_run_restores_the_work(project):
    killed_in_the_second_run(project)
    project.treadle("stop", NAME, "--now")
    assert_the_agents_files_are_back(project)
    assert project.status()["outcome"] == "stopped"


@pytest.mark.parametrize(
    ("script", "kind"),
    [
        ("rm tests/test_easy.py", "removed"),
        ("echo 'import pytest; pytestmark = pytest.mark.skip' >>tests/test_easy.py", "skipped"),
    ],
)
def test_a_lost_test_is_still_held_after_the_check_is_replaced(calc, script, kind):
    held(calc, f"{FIX}; {script}")
    calc.treadle("resume", NAME, "--check", f"{PYTEST} -x", code=WAITING)
    assert calc.status()["evidence"][kind] == ["tests/test_easy.py::test_easy"]


def test_a_test_that_only_a_final_check_runs_may_not_be_deleted(calc):
    calc.commit({"treadle.toml": f'[checks.slow]\ncommand = "{PYTEST}"\nrole = "final"\n'})
    calc.agent(once(f"{FIX}; rm tests/test_easy.py"))
    calc.run(code=WAITING)
    assert "no longer run: tests/test_easy.py::test_easy" in calc.inbox()[0]["summary"]


def merging_base(project, script):
    """Meanwhile `main` gains a test in a file that it had, and another in a new file."""
    project.agent(once(f"gate busy; git merge -q main; {script}"))
    host = project.start_run("--worktree", "--check", PYTEST)
    project.reached("busy")
    more = "def test_easy(): pass\ndef test_more(): import calc; assert calc.add(2, 2) == 0\n"
    project.commit({"tests/test_easy.py": more, "tests/test_new.py": "def test_new(): pass\n"})
    project.open("busy")
    return host


@pytest.mark.parametrize(
    "edit", ["/test_easy/d; s/def test_more.*/def test_more(): pass/", "s/== 0/== 4/"]
)
def test_a_merge_of_the_base_excuses_no_edit_to_the_files_that_it_brought(calc, edit):
    merging_base(calc, f"{FIX}; sed -i.bak '{edit}' tests/test_easy.py; rm tests/*.bak").wait(
        WAITING
    )
    evidence = calc.status()["evidence"]
    assert evidence["changed"] == ["tests/test_easy.py::test_more"]
    assert evidence["removed"] == ["tests/test_easy.py::test_easy"] * ("/d" in edit)


def test_the_tests_that_a_merge_of_the_base_brings_are_not_counted_as_added(calc):
    merging_base(calc, "echo 'def test_mine(): pass' >tests/test_mine.py").wait(code=None)
    assert calc.status()["evidence"]["added"] == ["tests/test_mine.py::test_mine"]


@pytest.mark.parametrize("refs_too", [False, True])
def test_the_tests_of_the_start_outlast_the_spool_or_else_nothing_is_verified(project, refs_too):
    project.commit(REPORTING_CHECK | {"cases": "a +\n"})
    project.agent("echo more + >>cases; claim COMPLETE")
    project.run()
    shutil.rmtree(project.home / "spool")
    if refs_too:
        project.git("update-ref", "-d", f"refs/treadle/{NAME}/tests")
    project.treadle("restart", NAME)
    status = project.status()
    assert (status["verified"], "is lost" in status["reason"]) == (not refs_too, refs_too)
