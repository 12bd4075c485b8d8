"""What a person sees and types on a terminal, and what a pipe gets in its place."""

import re
import signal

import pytest

from tests.support.project import NAME
from treadle.ui.cli.output.terminal import ERASE

CTRL_C = "\x03"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
BLOCKED = """
    grep -q 'A person answers' "$PROMPT" && claim COMPLETE || { echo 'Which one?'; claim BLOCKED; }
"""


@pytest.fixture
def terminal(project):
    project.agent("echo Reading.; gate busy; claim NEXT")
    terminal = project.start_run("--check", "false", terminal=True)
    project.reached("busy")
    return terminal


def test_a_live_status_stands_under_the_agents_activity(terminal):
    terminal.shows("Reading.")
    terminal.type(CTRL_C)
    terminal.shows("stopping")
    after = COLOUR.sub("", terminal.out).partition("Reading.")[2]
    assert re.search(r"(working|stopping) · \d+s · Ctrl-C stops", after)
    assert "iteration 1/100 · turn 1/300 · ✗ false" in after
    assert COLOUR.search(terminal.out)


def left_on_screen(out):
    """Without each status that was erased before more was written."""
    status = r"\x1b\[\?7l[^\n]*\n[^\n]*?\x1b\[A\r"
    return re.sub(f"(?:{status})?{re.escape(ERASE)}", "", COLOUR.sub("", out))


@pytest.mark.parametrize("stopped", [False, True], ids=["complete", "stopped"])
def test_each_step_is_shown_once_and_the_live_status_goes_while_errors_stay(project, stopped):
    project.agent("""
        case $TREADLE_TURN in
            1) echo overloaded >&2; exit 1;;
            2) claim NEXT;;
            *) gate busy; claim COMPLETE;;
        esac
    """)
    terminal = project.start_run("--retry-delay", "0", terminal=True)
    project.reached("busy")
    terminal.shows("turn 3/300")
    project.treadle("stop", NAME, "--now") if stopped else project.open("busy")
    screen = left_on_screen(terminal.wait(30 if stopped else 0).out)
    steps = ("Iteration 1", "Turn 1", "overloaded", "NEXT accepted", "Iteration 2")
    told = screen.partition(f"{NAME}: {'Ended' if stopped else 'Complete'}")[0]
    assert [told.count(step) for step in steps] == [1] * len(steps)
    assert screen.count("Ended as stopped" if stopped else "Complete but unverified") == 1
    assert "Ctrl-C stops" in terminal.out and "Ctrl-C stops" not in screen


def test_status_counts_the_time_of_a_first_turn(project, terminal):
    project.wait_until(
        lambda: re.search(r"· [1-9]\d*s of 12h", project.treadle("status", NAME).out)
    )


def test_the_first_ctrl_c_lets_the_turn_finish(project, terminal):
    terminal.type(CTRL_C)
    terminal.shows("Ctrl-C stops now")
    project.open("busy")
    assert "NEXT accepted" in terminal.wait(30).out
    assert terminal.out.rstrip().endswith(f"Next: treadle resume {NAME}")


def test_the_second_ctrl_c_stops_now(project, terminal):
    terminal.type(CTRL_C)
    terminal.shows("Stopping when")
    terminal.type(CTRL_C)
    assert "The turn was interrupted" in terminal.wait(30).out
    assert not project.processes()


def test_a_closed_terminal_is_a_crash(project, terminal):
    terminal.close()
    terminal.wait(None)
    status = project.status()
    assert (status["state"], status["host_pid"]) == ("running", None)
    project.open("busy")
    assert "NEXT accepted" in project.treadle("resume", NAME, "--max-turns", "1", code=10).out
    assert len(project.prompts()) == 1


def test_a_question_is_asked_on_the_terminal_until_the_answer_makes_sense(project):
    project.agent(BLOCKED)
    terminal = project.start_run(terminal=True)
    terminal.shows("Type one of")
    terminal.type("approve\nanswer\nAnswer The caf\udce9 one.\n")
    terminal.wait()
    assert "The caf\ufffd one." in project.prompts()[1]


def test_a_question_on_the_terminal_can_be_settled_from_another(project):
    project.agent(BLOCKED)
    terminal = project.start_run(terminal=True)
    terminal.shows("Type one of")
    project.treadle("dismiss", f"{NAME}.1")
    assert f"Settled {NAME}.1: dismiss" in terminal.wait().out


def test_ctrl_c_at_a_question_stops_the_track(project):
    project.agent(BLOCKED)
    terminal = project.start_run(terminal=True)
    terminal.shows("Type one of")
    terminal.type(CTRL_C)
    terminal.wait(30)
    assert project.inbox() == []


def test_no_color_is_honoured_and_long_activity_is_wrapped_within_its_margin(project):
    project.agent("seq -s ' ' 100 130; claim COMPLETE")
    out = project.run(terminal=True, env={"NO_COLOR": "1"}).out
    assert not COLOUR.search(out)
    assert "116 117\r\n    │ 118 119" in out


def test_a_narrow_status_leaves_out_whole_parts(project):
    project.agent("gate forever")
    terminal = project.start_run("--check", "true", terminal=True, env={"COLUMNS": "36"})
    terminal.shows("turn 1/300\x1b")
    assert "turn 1/300 ·" not in terminal.out


def test_a_dumb_terminal_gets_no_control_codes(project):
    assert "\x1b" not in project.run(terminal=True, env={"TERM": "dumb"}).out


def test_secrets_and_control_codes_reach_neither_the_screen_the_log_nor_a_prompt(project):
    secret = "correct-horse-battery-staple"
    leak = r'printf "\033]0;title\007\033[2Jkey %s\n" "$DEPLOY_TOKEN"'
    project.agent(f"""
        {leak}
        case $TREADLE_TURN in 1) {leak} >&2; exit 1;; 2) claim COMPLETE;; *) claim BLOCKED;; esac
    """)
    project.commit({"check.sh": f"{leak}; exit 1"})
    flags = ("--check", "sh check.sh", "--retry-delay", "0")
    run = project.run(*flags, env={"DEPLOY_TOKEN": secret}, code=40)
    for text in (run.out, project.treadle("log", NAME, "--json").out, "".join(project.prompts())):
        assert "key " in text
        assert not re.search(rf"{secret}|title|\x1b|\\u001b", text)
    assert not any(secret.encode() in file.read_bytes() for file in project.home.glob("log.db*"))


def test_sigterm_is_a_crash_too(project):
    project.agent("gate busy; claim COMPLETE")
    host = project.start_run()
    project.reached("busy")
    host.signal(signal.SIGTERM)
    host.wait(-signal.SIGTERM)
    project.open("busy")
    project.run()
    assert len(project.prompts()) == 1
