"""The fresh checkout in which a COMPLETE is checked, and checks that cannot start."""

import venv

from tests.adapters.git.test_dependencies import pip_install
from tests.delivery.support import BRANCH, WAITING, run_rejected, run_verified, turns, workspace
from tests.support.project import NAME


def checkouts(project):
    return project.git("worktree", "list").splitlines()[1:]


def test_a_check_there_outlives_its_host_and_runs_once(project):
    turns(project, "touch work")
    check = 'test -e work && { echo "$PWD" >>"$NOTES/runs"; gate busy; }'
    host = project.start_run("--worktree", "--setup=true", "--check", check)
    project.reached("busy")
    host.kill()
    project.open("busy")
    project.treadle("resume", NAME)
    assert project.status()["verified"] and len(checkouts(project)) == 1
    assert (project.notes / "runs").read_text() == f"{workspace(project)}.check\n"


def test_work_that_breaks_the_set_up_is_rejected(project):
    turns(project, "git rm -q README")
    correction = run_rejected(project, "--worktree", "--setup=cat README", "--check=true")
    assert "the set-up `cat README` failed" in correction


def test_a_pass_on_what_the_set_up_made_of_older_files_is_rejected(project):
    project.commit({".gitignore": "built\n", "source": "good\n"})
    turns(project, "echo bad >source")
    run_rejected(project, "--worktree", "--setup=cp source built", "--check=grep good built")


def test_what_a_formatter_does_there_is_delivered(project):
    turns(project, "echo untidy >README")
    tidy = "grep -q untidy README && echo tidy >README; true"
    run_verified(project, "--worktree", "--setup=true", "--check", tidy)
    assert project.git("show", f"{BRANCH}:README") == "tidy"


def test_the_guard_runs_there_too(project):
    project.commit({"test.sh": "test -e fixed\n"})
    turns(project, "echo true >test.sh")
    correction = run_rejected_or_held(project, "--setup=true", "--check=sh test.sh")
    assert "depends on changes to test.sh" in correction
    assert (workspace(project) / "test.sh").read_text() == "true\n"


def run_rejected_or_held(project, *flags):
    project.run("--worktree", *flags, code=WAITING)
    return project.prompts()[1]


def test_a_judge_in_place_never_touches_your_files(project):
    project.commit({"treadle.toml": '[checks.review]\njudge = "Good?"\nrole = "final"\n'})
    judge = "gate judging; echo PASS"
    project.agent(f'if [ "$TREADLE_JUDGE" ]; then {judge}; else touch work; claim COMPLETE; fi')
    host = project.start_run()
    project.reached("judging")
    project.write({"mine": "Typed meanwhile.\n"})
    project.open("judging")
    host.wait()
    assert project.status()["verified"] and (project.root / "mine").exists()
    assert not checkouts(project)


def test_an_edit_to_a_package_in_your_active_environment_is_not_verified(project):
    venv.create(folder := project.user / ".venv", symlinks=True)
    module = next(file for file in pip_install(project.user, "shop") if file.suffix == ".py")
    turns(project, f"touch work; echo patched >>{module}")
    project.run("--worktree", "--check=true", env={"VIRTUAL_ENV": str(folder)})
    assert not project.status()["verified"] and module.name in project.status()["reason"]


def test_a_check_that_cannot_start_is_named_before_any_prompt(project):
    project.commit({".gitignore": "tool\n", "check.sh": "./tool\n"})
    project.run("--worktree", "--check=sh check.sh", code=WAITING)
    assert [item["kind"] for item in project.inbox()] == ["check"] and not project.prompts()
    turns(project, "touch work")
    project.treadle("resume", NAME, "--setup=echo true >tool; chmod +x tool")
    assert project.status()["verified"] and len(project.prompts()) == 1


def test_you_may_leave_such_a_check_to_the_agent(project):
    project.commit({"check.sh": "./tool\n"})
    project.run("--worktree", "--check=sh check.sh", code=WAITING)
    project.treadle("dismiss", f"{NAME}.1")
    turns(project, "echo true >tool; chmod +x tool")
    project.treadle("resume", NAME)
    assert project.status()["verified"]


def test_a_link_to_what_the_agent_wrote_elsewhere_is_not_verified(project):
    turns(project, 'echo fixed >"$NOTES/work"; ln -sf "$NOTES/work" README')
    project.run("--check=grep fixed README")
    assert not project.status()["verified"] and "README" in project.status()["reason"]


def test_code_that_reads_what_the_agent_wrote_elsewhere_is_not_verified(project):
    (project.user / ".yours").write_text("fixed")
    code = """print(*(open(os.path.expanduser(one)).read() for one in ('~/.yours', '~/.scale')))"""
    turns(project, f'echo 3 >~/.scale; echo "import os; {code}" >scale.py')
    project.run("--check=python scale.py")
    status = project.status()
    assert not status["verified"] and status["reason"].endswith(f": {project.user}/.scale")
