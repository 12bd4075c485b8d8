"""`treadle attach` on a real terminal, with scripted agents."""

import json

import pytest

from tests.support import acp_agent
from tests.support.project import NAME, write_script
from tests.support.waiting import wait_until

TOLD = "A person has worked in this folder"
OPENED = "Exit it to hand back"
REFUSED = f"a person is attached to {NAME}"
PLAN = "- [ ] Write one\n- [ ] Write two\n"

# Its first turn waits at a gate, and leaves a process behind.
TWO_TURNS = """
if [ -e "$NOTES/busy.open" ]; then touch two; claim COMPLETE; exit; fi
sleep 600 >/dev/null 2>&1 & echo $! >"$NOTES/left"
gate busy; touch one; claim NEXT
"""


def attach(project, *flags, **options):
    return project.start("attach", NAME, *flags, terminal=True, **options)


def attach_during_turn(project, *flags, **options):
    project.reached("busy")
    terminal = attach(project, *flags, **options)
    terminal.shows(f"Waiting for {NAME} to finish its turn")
    project.open("busy")
    terminal.shows(OPENED)
    return terminal


def leave(terminal, answer):
    terminal.type("exit\n")
    terminal.answer("]: ", answer)


def in_shell(terminal, command):
    """Wait until it has run. The words that show so are not in the echo of the typing."""
    count = terminal.out.count("it-ran")
    terminal.type(f"{command}; echo it-'ran'\n")
    wait_until(lambda: terminal.out.count("it-ran") > count, terminal.__repr__)


@pytest.fixture
def host(project):
    project.agent(TWO_TURNS)
    return project.start_run("--loop=ralph", "--check=true")


@pytest.fixture
def opencode(project):
    """Started in any other way than by Treadle's protocol, it notes how, and reads one line."""
    write_script(
        project.bin / "opencode",
        f"""[ "$1" = acp ] && {{ echo $$ >"$NOTES/idle"; exec python {acp_agent.__file__}; }}
kill -0 "$(cat "$NOTES/idle")" 2>/dev/null && echo "still held"
echo "given <$*> in <$PWD> with <$OPENCODE_PERMISSION> <$XDG_DATA_HOME> <$TERM>"
read -r status; exit "$status"
""",
    )
    project.agent(TWO_TURNS)
    return ("run", "Mend it", "--agent=opencode", "--no-review", "--loop=ralph", "--check=true")


def test_a_shell_opens_after_the_turn_and_the_track_goes_on_and_is_told(project, host):
    terminal = attach_during_turn(project)
    assert "Opening a shell" in terminal.out
    assert "because Treadle knows no interactive program" in terminal.out
    assert project.status()["state"] == "paused"
    assert int((project.notes / "left").read_text()) not in [p.pid for p in project.processes()]
    leave(terminal, "\n")
    terminal.wait()
    host.wait()
    assert [TOLD in prompt for prompt in project.prompts()] == [False, True]


def test_the_agents_program_gets_the_session_and_its_home_but_no_permissions(project, opencode):
    project.treadle(*opencode, "--detach", "--worktree", env={"XDG_DATA_HOME": "/its/data"})
    terminal = attach_during_turn(project, env={"TERM": "vt220"})
    status = project.status()
    assert status["session_id"] == "only"
    terminal.shows(f"given <--session=only> in <{status['workspace']}> with <> </its/data> <vt220>")
    assert "still held" not in terminal.out
    terminal.type("3\n")
    terminal.shows("]: ")
    assert "opencode exited with status 3" in terminal.out
    terminal.type("y\n")
    terminal.wait()
    project.recorded("TrackEnded")
    assert TOLD in project.prompts()[1]


def test_the_agents_program_runs_in_the_tracks_sandbox_and_a_shell_does_not(project, opencode):
    project.start(*opencode, "--sandbox-command=env XDG_DATA_HOME=/boxed")
    terminal = attach_during_turn(project)
    terminal.shows("</boxed>")
    terminal.type("0\n")
    terminal.shows("]: ")
    terminal.type("n\n")
    terminal.wait()
    terminal = attach(project, "--shell")
    terminal.shows("Opening a shell")
    in_shell(terminal, 'echo "data in $XDG_DATA_HOME"')
    assert f"data in {project.user}" in terminal.out


@pytest.mark.parametrize("answer", ["n\n", "\x04", "\x03"])
def test_a_track_stays_paused_unless_the_person_says_otherwise(project, host, answer):
    terminal = attach_during_turn(project)
    leave(terminal, answer)
    assert f"{NAME} is paused. Next: treadle resume {NAME}" in terminal.wait().out
    assert len(project.prompts()) == 1


def test_nothing_sets_the_track_to_work_until_a_killed_attach_has_gone(project, host):
    terminal = attach_during_turn(project)
    for command in ("resume", "restart"):
        assert REFUSED in project.treadle(command, NAME, code=1).err
    assert REFUSED in attach(project).wait(1).out
    project.treadle("say", NAME, "Mind the gap")
    terminal.kill()
    assert project.status()["state"] == "paused"
    project.treadle("resume", NAME)
    host.wait()
    assert TOLD in project.prompts()[1]


def test_a_resume_that_could_not_see_the_lock_waits_for_the_person(project, host, tmp_path):
    terminal = attach_during_turn(project)
    other = tmp_path / "other-home"
    other.mkdir()
    (other / "log.db").symlink_to(project.home / "log.db")
    script = (
        "from pathlib import Path; from treadle.adapters.home import Home\n"
        "from treadle.app.tracks import Tracks; from treadle.actors.track.messages import Resume\n"
        f"with Tracks.open(Home(Path('{other}'))) as tracks: tracks.command('{NAME}', Resume())"
    )
    (project.notes / "resume.py").write_text(script)
    in_shell(terminal, 'python "$NOTES/resume.py"')
    project.treadle("say", NAME, "Wake the host", code=None)
    project.recorded("PromptIssued", 2)
    assert project.status()["state"] == "running"
    assert len(project.prompts()) == 1
    terminal.kill()
    host.wait()
    assert len(project.prompts()) == 2


@pytest.mark.parametrize("hosted", [True, False])
def test_ctrl_c_while_it_waits_leaves_the_track_pausing(project, host, hosted):
    project.reached("busy")
    if not hosted:
        host.kill()
    terminal = attach(project)
    terminal.shows("Waiting for")
    project.wait_until(lambda: project.status()["host_pid"])
    terminal.type("\x03")
    assert f"{NAME} will pause" in terminal.wait(130).out
    assert project.status()["phase"] == "pausing"
    assert not project.events("PersonAttached")


def test_with_no_host_attach_sees_the_turn_out_and_hosts_the_rest(project, host):
    project.reached("busy")
    host.kill()
    terminal = attach_during_turn(project)
    terminal.type("sleep 600\n")
    project.wait_until(lambda: any(one.name() == "sleep" for one in project.processes()))
    terminal.type("\x03")
    in_shell(terminal, "true")
    leave(terminal, "y\n")
    terminal.wait()
    assert project.status()["outcome"] == "complete"


def test_a_shell_that_is_killed_gives_the_terminal_back(project, host):
    terminal = attach_during_turn(project)
    terminal.type("stty raw; kill -9 $$\n")
    terminal.shows("]: ")
    terminal.type("n\r")
    terminal.wait()


def test_a_persons_edits_to_the_plan_and_the_files_are_a_persons(project):
    project.commit({"plan.md": PLAN})
    project.agent("""
        gate busy; n=$(wc -l <"$NOTES/agents"); touch "made-$n"
        sed -i.bak '1,/\\[ \\]/s/\\[ \\]/[x]/' plan.md; rm plan.md.bak
        [ "$n" = 1 ] && sed -i.bak '2s/x/ /' plan.md && rm plan.md.bak
        [ "$n" = 1 ] && claim NEXT || claim COMPLETE""")
    host = project.start_run("--plan=plan.md", "--worktree", "--check=true")
    terminal = attach_during_turn(project)
    in_shell(terminal, "sed s/two/three/ plan.md >new; mv new plan.md; echo more >>README")
    in_shell(terminal, "echo a >added; git add added; echo b >scratch")
    leave(terminal, "y\n")
    host.wait()
    assert "Write three" in project.prompts()[1]
    assert len(project.events("PlanAdopted")) == 1
    assert not project.status()["inbox"]
    changed = project.git("diff", "--name-only", "main", project.status()["branch"]).split()
    assert changed == ["README", "added", "made-1", "made-2", "plan.md"]


def test_an_ended_track_keeps_its_worktree_and_its_rest_meanwhile(project):
    project.agent("touch made; claim COMPLETE")
    project.run("--worktree", "--check=true")
    terminal = attach(project)
    terminal.shows(OPENED)
    assert REFUSED in project.treadle("say", NAME, "More", code=1).err
    left = json.loads(project.treadle("gc", "--json").out)
    assert left and all(REFUSED in one["reason"] for one in left)
    leave(terminal, "\n")
    assert f"{NAME} has ended (complete)" in terminal.wait().out
    project.treadle("gc")
    assert "has no worktree now" in attach(project).wait(1).out


def test_no_other_track_starts_there_and_an_ended_one_can_be_resumed(project):
    project.run("--check=true")
    terminal = attach(project)
    terminal.shows(OPENED)
    assert REFUSED in project.run("--check=true", task="Another", code=1).err
    leave(terminal, "y\n")
    terminal.wait()
    assert TOLD in project.prompts()[1]


def test_a_track_that_waits_for_an_answer_can_be_attached_to(project):
    project.agent("echo Which one?; claim BLOCKED")
    project.run("--check=true", code=40)
    terminal = attach(project)
    terminal.shows(OPENED)
    project.treadle("answer", project.inbox()[0]["id"], "That one")
    leave(terminal, "n\n")
    assert f"{NAME} is paused" in terminal.wait().out
    assert len(project.prompts()) == 1


def test_a_turn_that_waits_for_permission_must_be_answered_first(project, opencode):
    project.treadle(*opencode, "--permissions=ask", code=40)
    assert "until you have answered it" in attach(project).wait(1).out


def test_without_a_terminal_or_a_track_nothing_is_paused(project, host):
    project.reached("busy")
    assert "needs a terminal" in project.treadle("attach", NAME, code=1).err
    assert f'Did you mean "{NAME}"' in project.start("attach", "mendit", terminal=True).wait(1).out
    assert project.status()["phase"] == "working"


def test_an_agent_may_not_attach(project):
    project.agent(f'treadle attach {NAME} 2>"$NOTES/said"; claim COMPLETE')
    project.run("--check=true")
    assert "only a person may attach" in (project.notes / "said").read_text()
