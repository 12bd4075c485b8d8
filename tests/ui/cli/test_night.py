"""A run left overnight is still working in the morning, or waits for a reason that it states."""

import re
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.project import NAME, write_script

FIRST = '[ "$TREADLE_TURN" = 1 ]'


def limited_once(words, then="claim COMPLETE"):
    """An agent that meets its limit the first time that it is run, on any track."""
    return f'mkdir "$NOTES/met" 2>/dev/null && {{ echo "{words}"; exit 1; }}; {then}'


def judged(project, judge, work="touch work; claim COMPLETE"):
    project.commit({"treadle.toml": '[checks]\nreview = {judge = "Is it tidy?", role = "final"}'})
    project.agent(f'if [ "$TREADLE_JUDGE" ]; then {judge}; else {work}; fi')


def test_a_usage_limit_keeps_its_wake_time_charges_nothing_and_yields_to_resume(project):
    project.agent(limited_once("You've hit your usage limit. Try again in 2 hours 5 minutes."))
    host = project.start_run("--max-turns", "1", "--max-time", "1m")
    host.shows("for the usage limit to reset")
    before = project.status()
    host.kill()
    second = project.start_run()
    second.shows("took over")
    after = project.status()
    wait = datetime.fromisoformat(before["wake_at"]).timestamp() - time.time()
    assert after["wake_at"] == before["wake_at"] and wait == pytest.approx(7500, abs=120)
    assert [after[key] for key in ("state", "turns", "errors", "seconds")] == ["waiting", 0, 0, 0]
    project.treadle("resume", NAME)
    second.wait()
    assert len(project.prompts()) == 2


@pytest.mark.heavy
def test_work_goes_on_by_itself_at_the_reset(project):
    project.agent(limited_once("Tank empty for 1s"))
    project.run("--limit-pattern", r"tank empty for (?P<reset>\w+)", "--retry-delay", "1h")
    assert [wait["reason"] for wait in project.events("WaitStarted")] == ["usage_limit"]


@pytest.mark.heavy
def test_every_track_on_the_agent_waits_and_a_long_wait_is_in_the_inbox(project):
    project.agent(limited_once(f"Claude AI usage limit reached|{int(time.time()) + 86400}"))
    names = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
    for count, name in enumerate(names, 1):
        project.git("worktree", "add", "--quiet", f"../{name}")
        project.start_run("--name", name, folder=f"../{name}")
        project.recorded("WaitStarted", count)
    assert len({project.status(name)["wake_at"] for name in names}) == 1
    assert {item["kind"] for item in project.inbox()} == {"long_wait"}
    assert len(project.prompts()) == 1
    project.treadle("resume", "two")
    project.wait_until(lambda: project.events("TrackEnded") or project.events("WaitStarted")[10:])
    assert project.status("two")["outcome"] == "complete"
    with project.database() as log:
        kinds = log.execute("SELECT type FROM events WHERE stream LIKE 'quota/%' ORDER BY position")
        assert kinds.fetchall()[-1] == ("LimitLifted",)


@pytest.mark.heavy
def test_a_limit_with_no_reset_asks_a_person(project):
    project.agent(limited_once("Your workspace is out of credits."))
    project.run(code=40)
    [item] = project.inbox()
    assert (item["kind"], item["evidence"]) == ("usage_limit", "Your workspace is out of credits.")
    project.treadle("approve", item["id"])
    project.run()


@pytest.mark.heavy
def test_a_good_turn_that_speaks_of_limits_causes_no_wait(project):
    project.agent("echo 'On HTTP 429 we print: usage limit reached, resets 5pm.'; claim COMPLETE")
    project.run()
    assert not project.events("WaitStarted")


def test_the_fallback_agent_goes_on_with_the_whole_task(project):
    project.agent(limited_once("You've hit your limit · resets 5pm (Europe/Paris)"))
    project.agent(
        "test -e fixed && claim COMPLETE || { touch fixed; claim BLOCKED; }", name="spare"
    )
    options = ("--fallback-agent", "command:spare", "--check", "test -e fixed")
    host = project.run(*options, code=40)
    assert "Switching to spare" in host.out and "Mend it" in project.prompts()[1]
    project.treadle("dismiss", f"{NAME}.1")
    assert "keeps its recorded settings" not in project.run(*options).err
    assert len(project.events("AgentSwitched")) == 1


@pytest.mark.heavy
@pytest.mark.parametrize("words", ["Usage limit reached. Try again in 1s", "Tank empty for 1s"])
def test_a_judge_that_meets_a_limit_gives_no_verdict_and_is_asked_again_at_the_reset(
    project, words
):
    judged(project, limited_once(words, then="echo PASS"))
    project.run("--limit-pattern", r"tank empty for (?P<reset>\w+)")
    assert [wait["reason"] for wait in project.events("WaitStarted")] == ["usage_limit"]
    assert project.status()["verified"] and not project.events("ClaimRejected")


def test_a_judge_is_not_run_under_a_limit_that_another_track_has_met(project):
    limit = f"Claude AI usage limit reached|{int(time.time()) + 3600}"
    work = f'[ "$TREADLE_TRACK" = other ] && echo "{limit}" && exit 1; gate busy; claim COMPLETE'
    judged(project, "echo PASS", work)
    project.start_run()
    project.reached("busy")
    project.start_run("--worktree", "--name", "other")
    project.recorded("LimitMet")
    project.open("busy")
    project.wait_until(lambda: project.status()["state"] != "running")
    assert (project.status()["state"], len(project.prompts())) == ("waiting", 2)


def test_a_silent_judge_is_ended_before_the_checks_timeout(project):
    judged(project, "gate never")
    project.run("--silence-timeout", "1s", "--check-timeout", "8s", "--max-turns", "1", code=10)
    [finished] = project.events("CheckFinished")
    assert "--silence-timeout" in finished["result"]["output"]


@pytest.mark.heavy
def test_the_ladder_has_five_retries_one_fresh_session_and_a_resumable_end(project):
    project.agent(
        '[ -e "$NOTES/mended" ] || { echo "API Error: 529" >&2; exit 1; }; claim COMPLETE'
    )
    host = project.run("--retry-delay", "0.01s", code=20)
    delays = [round(100 * (w["until"] - w["since"])) for w in project.events("WaitStarted")]
    assert delays == [1, 2, 3, 4, 5, 5, 1, 2, 3, 4, 5]
    assert host.out.count("fresh session") == 1 and "API Error: 529" in project.status()["reason"]
    (project.notes / "mended").touch()
    project.treadle("resume", NAME)


@pytest.mark.heavy
def test_a_countdown_is_shown_and_a_persons_word_cancels_it(project):
    project.agent(f"{FIRST} && exit 1; claim COMPLETE")
    host = project.start_run("--retry-delay", "50s", terminal=True)
    host.shows("waiting to retry 1/5")
    project.wait_until(lambda: len(set(re.findall(r"\b4\ds\b", host.out))) > 1)
    project.treadle("resume", NAME)
    host.wait()
    assert project.status()["seconds"] < 45


@pytest.mark.heavy
def test_a_good_turn_clears_the_error_and_an_error_gives_the_nudges_back(project):
    project.agent('case "$TREADLE_TURN" in 5) exit 1;; 10) claim COMPLETE;; *) echo Hm;; esac')
    project.run("--retry-delay", "0")
    status = project.status()
    assert status["errors"] == 1 and "exited" not in (status["reason"] or "")


@pytest.mark.heavy
def test_a_silent_turn_is_ended_and_a_slow_one_that_speaks_is_not(project):
    talk = "for n in 1 2 3 4 5 6 7; do echo $n >&2; sleep 0.2; done"
    project.agent(f"{FIRST} && gate forever; {talk}; claim COMPLETE")
    host = project.run("--silence-timeout", "1s", "--retry-delay", "0")
    assert "silent for 1s" in host.out
    assert len(project.prompts()) == 2 and not project.processes()


def test_a_wait_stays_parked_across_a_kill_and_ends_when_the_background_work_does(project):
    project.agent(f"{FIRST} && {{ (gate build; touch built) & claim WAIT; exit; }}; claim COMPLETE")
    host = project.start_run("--check", "test -e built")
    project.recorded("ListeningStarted")
    host.kill()
    second = project.start_run()
    second.shows("took over")
    assert project.status()["state"] == "waiting" and len(project.prompts()) == 1
    project.open("build")
    second.wait()
    assert len(project.prompts()) == 2 and project.status()["errors"] == 0


@pytest.mark.heavy
def test_a_wait_with_no_result_is_rechecked_a_bounded_number_of_times(project):
    project.agent("claim WAIT")
    project.run("--wait-timeout", "0.01s", code=13)
    assert len(project.prompts()) == 11


def test_a_blocked_item_is_set_aside_while_the_rest_of_the_plan_goes_on(project):
    project.commit({"PLAN.md": "- [ ] Pick a port\n- [ ] Write the docs\n"})
    project.agent("""\
tick() { sed "s/\\[ \\] $1/[x] $1/" PLAN.md >"$NOTES/plan"; cp "$NOTES/plan" PLAN.md; }
case "$TREADLE_TURN" in
1) touch half-done; echo 'Which port?'; claim BLOCKED;;
2) touch docs; tick Write; claim NEXT;;
*) touch port; tick Pick; claim COMPLETE;;
esac""")
    project.run("--plan", "PLAN.md", "--worktree", code=40)
    [item], worktree = project.inbox(), Path(project.status()["workspace"])
    assert "Which port?" in item["summary"] and (worktree / "docs").exists()
    assert not (worktree / "half-done").exists()
    assert "half-done" in project.git("ls-tree", f"refs/treadle/{NAME}/blocked-1")
    project.treadle("answer", item["id"], "Use 8080")
    project.run("--plan", "PLAN.md")
    assert "Use 8080" in project.prompts()[2]


@pytest.mark.heavy
def test_a_host_that_waits_for_a_reset_keeps_the_machine_awake_until_it_dies(project):
    write_script(project.bin / "caffeinate", 'shift; cd "$NOTES"; touch held; "$@"; rm held')
    project.agent(limited_once("Usage limit reached. Try again in 1 hour."))
    held = project.notes / "held"
    host = project.start_run()
    project.wait_until(held.exists)
    host.kill()
    assert project.wait_until(lambda: not held.exists() and not project.processes())
