"""`status --watch`, `log --follow`, and the headings of the live display."""

import json
import re
import signal

import pytest

from tests.support.project import NAME
from tests.support.waiting import wait_until
from treadle.ui.cli.commands import status
from treadle.views.narration import Line

CTRL_C = "\x03"
CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
LONG_NAME = "move-the-billing-tables-to-the-new-schema-attempt-two"
LONG_TASK = "Move the billing tables to the new schema, " * 4


def rows(text):
    return CODES.sub("", text).splitlines()


def test_both_follow_a_track_within_80_columns(project):
    project.agent("seq -s ' ' 100 150; gate busy; touch fixed; claim COMPLETE")
    watch = project.start("status", "--watch", terminal=True)
    watch.shows("No tracks yet")
    check = "test -e fixed # " + "with a long remark " * 6
    project.start_run("--name", LONG_NAME, "--check", check, task=LONG_TASK)
    watch.shows("working")
    follow = project.start("log", LONG_NAME, "--follow", terminal=True)
    follow.shows("Turn 1")
    project.open("busy")
    assert "Complete and verified" in follow.wait().out
    watch.shows("complete, verified")
    watch.type(CTRL_C)
    watch.wait()
    assert max(map(len, rows(watch.out) + rows(follow.out))) <= 80
    last_frame = rows(watch.out.split(status.TOP)[-1])
    assert re.match(r"move-the-\S*…\S*-two +complete, verified", last_frame[1])


def test_a_pipe_is_told_of_a_dead_host_and_an_interrupt_is_quiet(project):
    project.agent("gate busy")
    host = project.start_run()
    project.reached("busy")
    table, objects = project.start("status", "-w"), project.start("status", NAME, "-w", "--json")
    follow = project.start("log", NAME, "--follow")
    table.shows("working")
    objects.shows(f'"host_pid":{host.pid}')
    follow.shows("Turn 1")
    host.kill()
    table.shows("not running")
    objects.shows('"host_pid":null')
    warning = f"treadle: {NAME} is not running. To continue: treadle resume {NAME}"
    wait_until(lambda: warning in follow.err)
    for command, code in [(table, 0), (objects, 0), (follow, 130)]:
        command.signal(signal.SIGINT)
        assert not command.wait(code).err.replace(warning, "").strip()
    assert "\x1b" not in table.out
    assert [json.loads(line)["host_pid"] for line in objects.out.splitlines()] == [host.pid, None]


def test_the_turn_that_an_answer_began_has_its_heading(project):
    project.agent("""
        grep -q Staging "$PROMPT" && echo Thanks. && claim COMPLETE || claim BLOCKED
    """)
    project.run(code=40)
    project.treadle("answer", f"{NAME}.1", "Staging.")
    out = project.treadle("resume", NAME).out
    assert re.search(r"^Iteration 1\n  Turn 2: .*\n    │ Thanks", out, re.MULTILINE), out
    assert out.count("Turn ") == 1


@pytest.mark.parametrize("where", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_the_baseline_checks_have_one_heading(project, where):
    project.agent("touch done; claim COMPLETE")
    out = project.run("--check", "test -e done", *where).out
    for shown in (out, project.treadle("log", NAME).out):
        assert shown.count("Checks at the start") == 1
        assert re.search(r"Checks at the start\n.*✗ test -e done", shown)


def test_a_frame_is_drawn_once_and_fits_the_screen(capsys, monkeypatch):
    monkeypatch.setenv("LINES", "5")
    status.draw([[Line("plain", f"track {number}") for number in range(9)]] * 3)
    [_, frame] = capsys.readouterr().out.split(status.TOP)
    assert rows(frame) == ["track 0", "track 1", "track 2", "… and 6 more lines"]
