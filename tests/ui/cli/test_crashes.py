"""Kill it anywhere: nothing is lost, and nothing is done twice."""

import random
import shutil
import time

import pytest

from tests.support.project import NAME

FIVE_TURNS = """
    mkdir "$NOTES/alone" || touch "$NOTES/overlap"
    echo "$TREADLE_TURN" >>work
    {}
    rmdir "$NOTES/alone"
    [ "$TREADLE_TURN" = 5 ] && claim COMPLETE || claim NEXT
"""


def assert_five_turns_each_taken_once(project):
    assert (project.root / "work").read_text().split() == list("12345")
    assert len(project.prompts()) == 5
    assert not (project.notes / "overlap").exists()
    status = project.status()
    assert (status["iteration"], status["turns"], status["errors"]) == (5, 5, 0)
    assert status["verified"]
    project.wait_until(lambda: not project.processes())


def test_a_host_killed_in_turn_three_is_replaced_by_typing_the_same_command(project):
    project.agent(FIVE_TURNS.format('[ "$TREADLE_TURN" = 3 ] && gate third'))
    first = project.start_run("--check", "true")
    project.reached("third")
    first.kill()
    assert project.status()["host_pid"] is None
    second = project.start_run("--check", "true")
    second.shows(f"took over from host {first.pid}")
    project.open("third")
    second.wait()
    assert_five_turns_each_taken_once(project)


MORE_SEEDS = [pytest.param(n, marks=[pytest.mark.heavy, pytest.mark.long]) for n in range(2, 6)]


@pytest.mark.parametrize("seed", [0, 1, *MORE_SEEDS])
def test_hosts_and_their_groups_are_killed_at_random_instants(project, seed):
    project.agent(FIVE_TURNS.format("sleep 0.03"))
    chance = random.Random(seed)
    span = 0.05  # It grows, so that even a slow machine gets through.
    while not project.events("TrackEnded"):
        span *= 1.4
        hosts = len(project.events("Acquired"))
        host = project.start_run("--name", NAME, "--check", "sleep 0.01", "--auto-commit")
        if chance.random() < 0.7:  # Otherwise it may die while it starts.
            project.recorded("Acquired", hosts + 1)
        time.sleep(chance.uniform(0, span))
        host.kill(group=chance.random() < 0.5)
        assert not host.err
    assert_five_turns_each_taken_once(project)
    assert project.git("rev-list", "--count", "HEAD") == "6"
    assert project.git("status", "--porcelain") == ""


def test_a_turn_that_finishes_with_no_host_counts_once(project):
    project.agent("gate busy; claim COMPLETE")
    host = project.start_run()
    project.reached("busy")
    host.kill(group=True)
    project.open("busy")
    project.wait_until(lambda: not project.processes())
    assert "<promise>COMPLETE</promise>" in project.run().out
    assert len(project.prompts()) == 1


def test_a_check_outlives_its_host_and_is_not_run_again(project):
    project.agent("touch fixed; claim COMPLETE")
    check = 'echo ran >>"$NOTES/checks"; test -e fixed && touch cache && gate check'
    host = project.start_run("--check", check)
    project.reached("check")
    host.kill(group=True)
    second = project.start_run("--check", check)
    second.shows("took over")
    project.open("check")
    assert "Complete and verified" in second.wait().out
    assert (project.notes / "checks").read_text() == "ran\nran\n"
    assert project.git("ls-tree", "--name-only", f"refs/treadle/{NAME}/iteration-1").split() == [
        "README",
        "fixed",
    ]


def test_when_host_and_agent_both_die_the_agent_goes_on_against_the_old_baseline(project):
    project.agent("""
        case $TREADLE_TURN in
        1) touch broken; gate busy;;
        2) claim NEXT;;
        *) rm broken; claim COMPLETE;;
        esac
    """)
    project.start_run("--check", "test ! -e broken")
    project.reached("busy")
    project.end_processes()
    project.run("--check", "test ! -e broken")
    _, go_on, correction = project.prompts()
    assert "go on from" in go_on
    assert "passed before this iteration" in correction
    assert len(project.events("SessionOpened")) == 1


def test_a_turn_that_nobody_adopts_ends_at_its_deadline(project):
    project.agent("gate forever")
    host = project.start_run("--max-time", "1.5s")
    project.reached("forever")
    host.kill()
    project.wait_until(lambda: not project.processes())
    project.run(code=12)
    assert len(project.prompts()) == 1


def test_of_runs_started_at_once_one_hosts_and_the_others_are_refused(project):
    project.agent("gate busy; claim COMPLETE")
    runs = [project.start_run() for _ in range(3)]
    project.wait_until(lambda: sum(run.code is None for run in runs) == 1)
    project.open("busy")
    assert sorted(run.wait(None).code for run in runs) == [0, 1, 1]
    refusals = ("is already running in process", "has just taken the track")  # By who came when.
    assert all(any(one in run.err for one in refusals) for run in runs if run.code)
    assert len(project.prompts()) == len(project.events("TrackStarted")) == 1


def test_the_track_goes_on_when_the_agent_cleans_its_task_file_away(project):
    project.write({"TASK.md": "Mend it\n"})
    project.agent("git clean -qfdx; gate busy; claim COMPLETE")
    host = project.start_run(task="@TASK.md")
    project.reached("busy")
    host.kill()
    project.open("busy")
    assert f"Continuing {NAME}" in project.run(task="@TASK.md").out


def test_once_ended_a_named_run_reports_and_an_unnamed_one_starts_afresh(project):
    project.agent("claim STOP")
    project.run(code=30)
    assert "stopped" in project.run("--name", NAME, code=30).out
    assert len(project.prompts()) == 1
    assert f"{NAME}-2" in project.run(code=30).out


@pytest.fixture
def doubt(project):
    """A prompt was handed over, and then every process and the record of the turn were lost."""
    project.agent('[ "$TREADLE_TURN" = 1 ] && gate busy; claim COMPLETE')
    project.start_run()
    project.recorded("PromptDelivered")
    project.reached("busy")
    project.end_processes()
    shutil.rmtree(project.home / "spool")
    assert f"treadle approve {NAME}.1" in project.run(code=40).out
    assert len(project.prompts()) == 1
    return f"{NAME}.1"


def test_a_delivery_that_cannot_be_known_is_sent_again_only_on_approval(project, doubt):
    [item] = project.inbox()
    assert (item["id"], item["track"], item["kind"]) == (doubt, NAME, "delivery")
    assert project.status()["state"] == "needs_you"
    project.treadle("resume", NAME, code=40)
    assert f"treadle resume {NAME}" in project.treadle("approve", doubt).out
    assert "already" in project.treadle("approve", doubt).out
    project.run()
    first, second = project.prompts()
    assert first == second


@pytest.mark.parametrize(
    ("action", "words", "sent"),
    [("dismiss", [], "go on from"), ("answer", ["Begin with the docs."], "Begin with the docs.")],
)
def test_a_doubtful_prompt_can_give_way_to_another(project, doubt, action, words, sent):
    project.treadle(action, doubt, *words)
    project.treadle("resume", NAME)
    _, second = project.prompts()
    assert sent in second


def test_rejecting_a_doubtful_prompt_stops_the_track(project, doubt):
    project.treadle("reject", doubt)
    assert project.status()["outcome"] == "stopped"
    assert project.inbox() == []
