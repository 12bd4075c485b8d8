"""`agent run`, as a front end built for ynh meets it."""

import json
import shlex
import signal
import subprocess

import psutil
import pytest

from tests.support import acp_agent
from tests.support.commands import TREADLE
from tests.support.project import NAME, TASK, write_script
from treadle.ui.cli.ynh_driver import MAX_LINE_BYTES

FIXED = ("--check", "test -e fixed")
RUN = ("agent", "run", "--task", TASK, "--agent-command", "agent")
PLANNER = """
    grep -q 'has approved' "$PROMPT" || { echo "Plan $TREADLE_TURN"; exit; }
    grep -q 'Touch it' "$PROMPT" && touch fixed; echo Done
"""


class FrontEnd:
    def __init__(self, project, *flags):
        self._project, self._path = project, project.notes / "trajectory"
        self.complaints = project.notes / "complaints"
        with self._path.open("wb") as out, self.complaints.open("wb") as err:
            self.process = spawn(project, *flags, stdout=out, stderr=err)

    def events(self, kind=None):
        events = map(json.loads, self._path.read_text().split("\n")[:-1])
        return [event for event in events if kind in (None, event["type"])]

    def gate(self, number):
        self._project.wait_until(lambda: len(self.events("turn_approval_required")) >= number)
        return self.events("turn_approval_required")[number - 1]

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, action, **fields):
        self.write(json.dumps({"action": action, **fields}).encode() + b"\n")

    def ends(self, code):
        with self.process:
            self._project.wait_until(lambda: self.process.poll() is not None)
        assert self.process.returncode == code, self.complaints.read_text()
        last = self.events()[-1]
        assert (last["type"], last["data"]["exit_code"]) == ("session_end", code)
        return last["data"]


def spawn(project, *flags, **streams):
    argv = [*TREADLE, *RUN, "--emit-jsonl", "-", *flags]
    return subprocess.Popen(
        argv, cwd=project.root, env=project.environment, stdin=subprocess.PIPE, **streams
    )


def test_a_run_plans_acts_commits_and_converges_on_its_last_turn(project):
    project.agent("""
        case $TREADLE_TURN in 1) echo '<plan>';; 2) touch tried;; 3) touch fixed;; esac
    """)
    project.write({"run.jsonl": "An older run.\n"})
    flags = ("--max-turns", "2", "--auto-commit", "--emit-jsonl", "run.jsonl")
    checks = ("--check", "true", *FIXED, "--convergence-sensor", "true")
    project.treadle(*RUN, *flags, *checks)

    events = [json.loads(line) for line in (project.root / "run.jsonl").read_text().splitlines()]
    act = ["turn_start", "assistant_message", "sensor_run", "sensor_result"]
    assert [(event["type"], event.get("turn")) for event in events] == [
        *((kind, None) for kind in ("session_start", "plan", "assistant_message")),
        *((kind, 1) for kind in (*act, "feedback_sent")),
        *((kind, 2) for kind in (*act, *act[2:], "converged", "session_end")),
    ]
    assert events[2]["data"] == "<plan>"
    assert (events[6]["data"]["exit_code"], events[6]["data"]["passed"]) == (1, False)
    assert events[7]["data"] in project.prompts()[2]
    assert events[-3]["data"]["role"] == "convergence-verifier"
    assert list(events[-1]) == ["timestamp", "type", "turn", "data"]
    assert events[-1]["data"] == {"exit_code": 0, "total_turns": 2}
    assert project.git("log", "-2", "--format=%s") == "agent: turn 2\nagent: turn 1"
    assert project.git("ls-files").split() == ["README", "fixed", "tried"]
    assert project.status()["verified"]
    replayed = json.loads(project.treadle("replay", "run.jsonl", "--json").out)
    assert (replayed["outcome"], replayed["turns"]) == ("complete", 2)


def test_the_items_of_a_plan_run_in_parallel(project):
    project.commit({"PLAN.md": "- [ ] Make one\n- [ ] Make two\n"})
    project.agent('touch "made-$TREADLE_PLAN_ITEM"; claim COMPLETE')
    front = FrontEnd(
        project, "--no-plan", "--plan", "PLAN.md", "--parallel", "2", "--check", "true"
    )
    front.ends(0)
    assert project.git("ls-tree", "--name-only", f"treadle/{NAME}").split()[-2:] == [
        "made-1",
        "made-2",
    ]
    assert project.status()["verified"]


def test_a_front_end_revises_the_plan_and_replaces_feedback(project):
    project.agent(PLANNER)
    front = FrontEnd(project, "--interactive", "--max-plan-iterations", "1", *FIXED)
    assert "turn" not in front.gate(1)
    front.send("replace_feedback", feedback="Be briefer.")
    assert front.gate(2)["data"] == {"synthesized_feedback": "Plan 2"}
    front.send("replace_feedback", feedback="One revision too many.")
    assert front.gate(3)["data"] == {"synthesized_feedback": "Plan 2"}
    front.send("approve_plan")
    assert front.gate(4)["turn"] == 1
    front.send("reject_plan")
    front.send("replace_feedback", feedback="Touch it.")
    assert front.ends(0)["total_turns"] == 2
    assert [event["data"] for event in front.events("feedback_sent")] == ["Touch it."]


def test_a_second_answer_does_not_reopen_its_gate(project):
    project.agent("grep -q 'Touch it' \"$PROMPT\" && touch fixed; echo Done")
    front = FrontEnd(project, "--interactive", "--no-plan", *FIXED)
    front.gate(1)
    front.write(b'{"action":"replace_feedback","content":"Touch it."}\n{"action":"approve_turn"}\n')
    front.ends(0)
    assert len(front.events("turn_approval_required")) == 1


def test_a_profile_gets_a_warning_and_the_run_goes_on(project):
    run = project.treadle(*RUN, "--no-plan", "--check", "true", "--profile", "ci")
    assert "--profile is ignored" in run.err


def test_tokens_are_those_of_act_turns_without_cache_reads(project):
    project.agent("echo Turn $$")
    write_script(project.bin / "copilot", f"exec python {shlex.quote(acp_agent.__file__)}")
    flags = ("--agent=copilot", "--permissions=allow", "--max-tokens=200", "--emit-jsonl=-")
    run = project.treadle("agent", "run", "--task", TASK, *flags, *FIXED, code=11)
    exceeded, end = (json.loads(line)["data"] for line in run.out.splitlines()[-2:])
    assert exceeded["budget"] == "tokens"
    assert (end["total_turns"], end["total_tokens"]) == (2, 220)


def test_early_bad_and_oversized_messages_answer_nothing(project):
    project.agent("gate busy; echo Plan")
    front = FrontEnd(project, "--interactive", *FIXED)
    project.reached("busy")
    front.write(b"\n[\n\xff\n7\n" + b"x" * 2 * MAX_LINE_BYTES + b"\n")
    front.send("approve_plan")
    project.wait_until(lambda: "no approval was asked" in front.complaints.read_text())
    project.open("busy")
    front.gate(1)
    front.process.stdin.close()
    front.ends(30)
    assert len(project.prompts()) == 1


@pytest.mark.parametrize("how", ["message", "signal"])
def test_an_interrupt_ends_the_agent_in_mid_turn(project, how):
    project.agent("gate busy")
    front = FrontEnd(project, "--no-plan", *FIXED)
    project.reached("busy")
    front.send("interrupt") if how == "message" else front.process.send_signal(signal.SIGTERM)
    front.ends(30)
    assert not psutil.pid_exists(project.agent_pids()[0])


def test_the_wall_clock_runs_at_a_gate(project):
    front = FrontEnd(project, "--interactive", "--no-plan", "--max-wall", "2s", *FIXED)
    front.ends(12)
    assert front.events("budget_exceeded")[0]["data"]["budget"] == "wall_clock"
    assert project.status()["outcome"] == "max_time"


def test_a_killed_run_goes_on_and_writes_its_whole_trajectory_again(project):
    project.agent("gate busy; touch fixed")
    with FrontEnd(project, "--no-plan", *FIXED).process as first:
        project.reached("busy")
        first.kill()
    project.open("busy")
    front = FrontEnd(project, "--no-plan", *FIXED)
    front.ends(0)
    assert len(front.events("session_start")) == len(project.prompts()) == 1


def test_an_approval_does_not_waive_the_guard(project):
    project.commit({"tests/test_it.sh": "exit 1\n"})
    project.agent("echo true >tests/test_it.sh")
    front = FrontEnd(project, "--no-plan", "--interactive", "--check", "sh tests/test_it.sh")
    front.gate(1)
    front.send("approve_turn")
    assert "send the work back" in front.gate(2)["data"]["synthesized_feedback"]
    front.send("approve_turn")
    assert front.gate(3)["turn"] == 3
    front.send("interrupt")
    front.ends(30)


def test_a_question_that_nobody_is_asked_ends_the_run(project):
    project.agent("echo 'Which database?'; claim BLOCKED")
    front = FrontEnd(project, "--no-plan", *FIXED)
    assert "Which database?" in front.ends(13)["reason"]


def test_a_front_end_that_has_gone_stops_the_track(project):
    project.agent("gate busy")
    with spawn(project, *FIXED, stdout=subprocess.PIPE) as process:
        process.stdout.close()
        project.wait_until(lambda: process.poll() is not None)
    assert process.returncode == 30
    assert project.status()["outcome"] == "stopped"


def test_a_task_on_stdin_is_worked_on_in_another_folder_inside_srt(project):
    write_script(project.bin / "srt", 'cp "$2" "$NOTES/rules"; shift 3; exec "$@"')
    flags = ("--task", "-", "--worktree", str(project.root), "--sandbox", "srt", "--name", NAME)
    done = subprocess.run(
        [*TREADLE, *RUN, *flags, "--no-plan", "--max-turns", "1", *FIXED],
        cwd=project.user,
        env=project.environment,
        input=b"\xef\xbb\xbfFrom\r\nstdin\r\n",
        capture_output=True,
    )
    assert (done.returncode, done.stdout) == (10, b""), done.stderr
    assert "From\nstdin" in project.prompts()[0]
    assert "*.anthropic.com" in (project.notes / "rules").read_text()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--sandbox", "str"), "none or srt"),
        (("--detach",), "--detach"),
        (("--emit-jsonl", "README", *FIXED), "git tracks"),
        (("--emit-jsonl", "README.old"), "--check"),
    ],
)
def test_bad_usage_exits_1_and_loses_nothing(project, flags, cause):
    project.write({"README.old": "Kept.\n"})
    assert cause in project.treadle(*RUN, *flags, code=1).err
    assert all(path.read_text() for path in project.root.glob("README*"))
