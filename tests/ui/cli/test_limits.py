"""Every track ends, and a restart of its host gives it no more room."""

import pytest

from tests.support.project import NAME

PROGRESS = 'echo "$TREADLE_TURN" >work; [ "$TREADLE_TURN" = 2 ] && gate second; claim NEXT'


@pytest.mark.parametrize("limit", ["iterations", "turns"])
def test_a_count_survives_a_kill_and_the_summary_says_how_to_raise_it(project, limit):
    project.agent(PROGRESS)
    host = project.start_run(f"--max-{limit}", "3")
    project.reached("second")
    host.kill()
    project.open("second")
    advice = project.run(code=10).out.rpartition("Next: treadle ")[2].split()
    assert project.status()["outcome"] == f"max_{limit}"
    project.treadle("resume", NAME, code=10)
    assert len(project.prompts()) == 3
    project.treadle(*advice, code=10)
    assert len(project.prompts()) == 6


def test_time_spent_before_a_kill_stays_spent_and_the_limit_is_enforced_mid_turn(project):
    project.agent('[ "$TREADLE_TURN" = 1 ] && { sleep 0.5; claim NEXT; exit; }; gate forever')
    host = project.start_run("--max-time", "2s")
    project.reached("forever")
    host.kill()
    project.run(code=12)
    first, second = project.events("PromptIssued")
    assert first["bounds"]["seconds"] == 2 and second["bounds"]["seconds"] <= 1.5
    assert not project.processes()


def test_a_wait_keeps_its_wake_time_across_a_kill(project):
    project.agent('[ "$TREADLE_TURN" = 1 ] && exit 1; claim COMPLETE')
    host = project.start_run("--retry-delay", "1h")
    project.recorded("WaitStarted")
    before = project.status()
    host.kill()
    second = project.start_run()
    second.shows("took over")
    assert before["state"] == "waiting" and project.status()["wake_at"] == before["wake_at"]
    project.treadle("resume", NAME)
    second.wait()


def test_corrections_are_counted_across_a_kill(project):
    project.agent('[ "$TREADLE_TURN" = 4 ] && gate fourth; claim COMPLETE')
    host = project.start_run("--check", "false")
    project.reached("fourth")
    host.kill()
    project.open("fourth")
    project.run(code=13)
    assert len(project.prompts()) == 6 and "correction 5/5" in project.prompts()[-1]


def test_the_same_reply_with_a_new_commit_each_time_is_not_stuck(project):
    project.agent("echo more >>README; git commit -qam More; claim NEXT")
    project.run("--max-iterations", "8", code=10)
    assert project.git("rev-list", "--count", "HEAD") == "9"


def test_an_agent_that_always_dies_is_tried_a_few_times_and_its_error_is_shown(project):
    project.agent("echo 'no licence key' >&2; exit 1")
    project.run("--retry-delay", "0", code=20)
    assert "no licence key" in project.status()["reason"]
    assert len(project.prompts()) == 12
