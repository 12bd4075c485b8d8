"""Approaches and corrections that wait for a person."""

from tests.actors.story import Story
from tests.support.project import NAME
from treadle.actors.checks import Check, Command
from treadle.actors.inbox import Action
from treadle.actors.track.limits import MAX_CORRECTIONS
from treadle.actors.track.messages import Resume
from treadle.actors.track.values import ChangedTestFiles
from treadle.actors.turns import Ending

DRAFTER = """
    grep -q 'has approved' "$PROMPT" && { touch fixed; claim COMPLETE; exit; }
    seq 50; echo "Approach $TREADLE_TURN"
"""
MENDER = 'grep -q "Touch it" "$PROMPT" && touch fixed; claim COMPLETE'
FIXED = ("--check", "test -e fixed")


def asked(terminal, number):
    """Wait until this item is on the screen, and the terminal is listening."""
    terminal.shows(f"{NAME}.{number} (")


def test_an_approach_is_revised_and_approved_from_the_inbox(project):
    project.agent(DRAFTER)
    project.run("--plan-first", *FIXED, code=40)
    project.treadle("answer", f"{NAME}.1", "Be briefer.")
    project.run(code=40)
    assert "Be briefer." in project.prompts()[1]

    assert "settled already" in project.treadle("approve", f"{NAME}.1").out
    assert [item["id"] for item in project.inbox()] == [f"{NAME}.2"]
    project.treadle("approve", f"{NAME}.2")
    project.run()
    assert "Approach 2" in project.prompts()[2]
    assert project.status()["verified"]


def test_an_approach_is_not_shown_until_the_tree_is_as_it_was(project):
    project.agent('[ "$TREADLE_TURN" = 1 ] && touch early || rm early; echo Approach')
    project.run("--plan-first", code=40)
    assert "files were changed before the approach was approved" in project.prompts()[1]
    project.treadle("reject", f"{NAME}.1")
    project.run("--name", NAME, code=30)


def test_a_terminal_shows_the_whole_approach_and_outlives_a_refused_revision(project):
    project.agent(DRAFTER)
    terminal = project.start_run("--plan-first", "--max-plan-iterations", "0", terminal=True)
    asked(terminal, 1)
    terminal.type("answer Again.\n")
    terminal.shows("no revisions left")
    assert "Approach 1" in terminal.out.partition(f"{NAME}.1 (")[2]
    terminal.type("approve\n")
    terminal.wait()


def test_a_correction_is_sent_only_as_a_person_allows(project):
    project.agent(MENDER)
    project.run("--interaction", "confirm", *FIXED, code=40)
    [item] = project.inbox()
    assert [choice["action"] for choice in item["choices"]] == ["approve", "answer", "reject"]
    project.treadle("approve", item["id"])
    project.run(code=40)
    project.treadle("answer", f"{NAME}.2", "Touch it.")
    project.run()
    _, approved, edited = project.prompts()
    assert item["evidence"] in approved
    assert "did not accept" not in edited


def test_an_approval_typed_twice_does_not_settle_the_next_item(project):
    project.agent(MENDER)
    terminal = project.start_run("--interaction", "confirm", *FIXED, terminal=True)
    asked(terminal, 1)
    terminal.type("check true\napprove\napprove\n")
    asked(terminal, 2)
    terminal.type("reject\n")
    terminal.wait(30)
    assert [event["action"] for event in project.events("ItemSettled")] == ["approve", "reject"]


def test_tweak_offers_the_checks_in_the_inbox(project):
    project.run("--interaction", "tweak", "--check", "false", code=40)
    assert f"treadle resume {NAME} --check CMD" in project.treadle("inbox").out
    project.treadle("resume", NAME, "--check", "true")
    assert len(project.prompts()) == 1


def test_tweak_takes_a_check_on_the_terminal_once_it_can_run(project):
    terminal = project.start_run("--interaction", "tweak", "--check", "false", terminal=True)
    asked(terminal, 1)
    terminal.type("check no-such-program\ncheck false\ncheck test -e README\n")
    out = terminal.wait().out
    assert '"no-such-program" was not found' in out
    assert "that is the check already" in out
    assert "✓ test -e README" in out
    assert len(project.prompts()) == 1


def only(command):
    return Resume({"checks": (Check(command, Command(command)),)})


def test_corrections_that_were_never_sent_are_not_counted():
    commands = [f"check-{number}" for number in range(2 * MAX_CORRECTIONS)]
    story = Story(commands[:1], dict.fromkeys(commands, "failed"), interaction="tweak")
    story.claim("COMPLETE")
    for command in commands[1:]:
        story.when(only(command))
    story.settle(Action.APPROVE)
    assert "(correction 1/5)" in story.prompt


def test_a_warning_about_changed_tests_that_was_never_sent_is_still_owed():
    story = Story(["old"], interaction="tweak")
    story.changed_files = ChangedTestFiles(("test_totals.py",), "a diff")
    story.failing_when_swapped = {"old": "failed", "new": "failed"}
    story.claim("COMPLETE")
    story.when(only("new"))
    assert story.status.inbox[0].kind == "feedback"


def test_changing_the_checks_does_not_revive_a_claim_of_an_earlier_turn():
    diagnose = Check("diagnose", Command("diagnose"), "recovery")
    story = Story(["tests", diagnose], {"tests": "failed"}, interaction="tweak")
    story.claim("COMPLETE")
    story.settle(Action.APPROVE)
    while story.turn:
        story.reply("No tag.")
    story.when(only("passes"))
    assert story.status.state == "needs_you"


def test_waiting_for_a_person_is_not_charged():
    story = Story(plan_first=True, max_time=60)
    story.reply("An approach.", edit=False, seconds=5)
    story.now += 86_400
    story.settle(Action.APPROVE)
    assert story.turn.controls.seconds == 55


def test_an_agent_that_is_lost_during_an_approval_is_no_success():
    story = Story(["tests"], plan_first=True)
    story.reply("An approach.\n<promise>COMPLETE</promise>", edit=False)
    assert (story.track.session.running, story.status.state) == (False, "needs_you")
    story.settle(Action.APPROVE)
    story.end_turn(Ending.FATAL)
    assert (story.status.outcome, story.status.verified) == ("agent_error", False)
