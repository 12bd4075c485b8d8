"""What a reply claims, and what Treadle makes of it."""

from tests.support.project import NAME


def test_a_false_claim_is_rejected_and_the_cause_is_in_the_next_prompt(project):
    project.commit({"check.sh": "seq 50000; test -e fixed || { echo 'Error: 2 != 3'; exit 1; }"})
    project.agent('[ "$TREADLE_TURN" = 2 ] && touch fixed; claim COMPLETE')
    run = project.run("--check", "sh check.sh")
    _, correction = project.prompts()
    assert "Error: 2 != 3" in correction and "Mend it" in correction
    assert len(correction) < 20_000
    assert "COMPLETE rejected" in run.out
    status = project.status()
    assert (status["outcome"], status["verified"], status["turns"]) == ("complete", True, 2)
    assert not project.processes()


def test_an_agent_that_echoes_its_prompt_claims_nothing_and_is_stuck_after_five_nudges(project):
    project.agent('cat "$PROMPT"')
    project.run(code=13)
    assert len(project.prompts()) == 6
    assert not project.events("ClaimAccepted")


def test_a_tag_in_the_middle_of_a_sentence_is_no_claim(project):
    project.agent("echo 'Tests fail, so I will not say `<promise>COMPLETE</promise>`'")
    project.run("--max-turns", "2", code=10)
    assert "did not end with a tag" in project.prompts()[1]


def test_a_last_turn_that_changes_nothing_is_complete_and_not_stuck(project):
    project.agent('[ "$TREADLE_TURN" -lt 5 ] && touch work && claim NEXT || claim COMPLETE')
    assert "Complete and verified" in project.run("--check", "true").out


def test_without_checks_complete_is_shown_as_unverified(project):
    assert "unverified" in project.run().out
    assert project.status()["verified"] is False


def test_converge_needs_no_tag_and_has_no_cap_on_corrections(project):
    project.agent('echo "$TREADLE_TURN" >count; echo Done.')
    project.run("--loop", "converge", "--check", "grep -x 8 count")
    assert len(project.prompts()) == 8
    assert len(project.events("SessionOpened")) == 1


def test_an_agent_that_gives_up_ends_the_track_as_stopped(project):
    project.agent("echo 'The API is gone.'; claim STOP")
    run = project.run(code=30)
    assert "the agent gave up. The API is gone." in run.out
    assert f"treadle resume {NAME}" in run.out


def test_background_work_goes_on_during_a_wait(project):
    project.agent("""
        if [ "$TREADLE_TURN" = 1 ]; then (gate build; touch built) & claim WAIT
        else touch "$NOTES/build.open"; until [ -e built ]; do sleep 0.02; done; claim COMPLETE; fi
    """)
    project.run("--wait-timeout", "0.1s", "--check", "test -e built")
    assert "The wait is over" in project.prompts()[1]


def test_an_agent_is_told_its_track_iteration_and_turn(project):
    project.agent("""
        echo "$TREADLE_TRACK $TREADLE_ITERATION $TREADLE_TURN" >>seen
        case $TREADLE_TURN in 1) echo Hm.;; 2) claim NEXT;; *) claim COMPLETE;; esac
    """)
    project.run("--name", "job")
    assert (project.root / "seen").read_text() == "job 1 1\njob 1 2\njob 2 3\n"
