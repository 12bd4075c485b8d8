"""Checks, run for real."""

from tests.support.project import NAME


def test_agent_and_checks_run_in_the_subfolder_where_run_was_typed(project):
    project.commit({"a part/marker": ""})
    project.agent("touch fixed; claim COMPLETE")
    project.run("--check", "test -e marker && test -e fixed", folder="a part")
    assert (project.root / "a part/fixed").exists()
    assert project.status()["workspace"] == str(project.root)


def test_failures_already_there_are_named_at_the_start_and_do_not_block_next(project):
    project.agent("claim NEXT")
    run = project.run("--check", "echo old $((6 * 7)); false", "--max-iterations", "1", code=10)
    assert run.out.index("│ old 42") < run.out.index("Iteration 1") < run.out.index("NEXT accepted")
    assert "old 42" in project.prompts()[0]


def test_next_is_rejected_for_as_long_as_it_breaks_a_check_that_passed(project):
    project.agent('[ "$TREADLE_TURN" -lt 3 ] && touch broken || rm broken; claim NEXT')
    project.run("--check", "test ! -e broken", "--max-iterations", "1", code=10)
    assert len(project.events("ClaimRejected")) == 2
    assert len(project.events("ClaimAccepted")) == 1


def test_a_check_that_times_out_fails_and_leaves_no_process(project):
    flags = ("--check", "echo begun; sleep 600 & wait", "--check-timeout", "0.3s")
    run = project.run(*flags, "--max-turns", "1", code=10)
    assert "timed out after 0.3s" in run.out and "COMPLETE rejected" in run.out
    assert not project.processes()


def test_a_pass_on_a_retry_is_recorded_as_flaky(project):
    every_other = 'rmdir "$NOTES/failed" || { mkdir "$NOTES/failed"; false; }'
    run = project.run("--check", every_other, "--check-retries", "1")
    assert "flaky: passed on attempt 2" in run.out
    assert [check["flaky"] for check in project.status()["checks"]] == [True]


def test_the_cause_of_a_failure_survives_noise_on_both_sides(project):
    project.commit({"check.sh": "seq 30000; echo 'FAILED test_totals' >&2; seq 30000; exit 1"})
    project.run("--check", "sh check.sh", "--max-turns", "2", code=10)
    assert "FAILED test_totals" in project.prompts()[1]


def test_what_checks_leave_behind_is_neither_work_nor_progress(project):
    project.agent("claim NEXT")
    project.run("--check", "mktemp report.XXXXXX >/dev/null", "--auto-commit", code=13)
    assert project.git("rev-list", "--count", "HEAD") == "1"
    assert project.git("ls-tree", "--name-only", f"refs/treadle/{NAME}/iteration-2") == "README"


def test_a_report_that_was_there_before_the_track_is_no_work(project):
    project.write({"report": "From a run by hand."})
    project.agent("touch work; claim COMPLETE")
    project.run("--check", "echo $$ >report", "--name", "again")
    assert project.git("ls-tree", "--name-only", "refs/treadle/again/iteration-1") == "README\nwork"
    assert project.status("again")["verified"]


def test_a_check_that_keeps_changing_tracked_files_verifies_nothing(project):
    project.run("--check", "echo more >>README")
    assert project.status()["verified"] is False
