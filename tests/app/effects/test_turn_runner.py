"""Permissions, reminders, silence, limits and background work, with a shell script as the agent.

The script prints signals as Python, and notes each line that it reads in the file `heard`.
"""

import os
import time

import pytest
import trio
from msgspec.structs import replace

from tests.support.waiting import wait_until
from treadle.actors.agent import Agent
from treadle.actors.quota import LimitMet
from treadle.actors.session import AwaitBackground, RunTurn
from treadle.actors.turns import Ending, PromptDelivery, Reminder, TurnControls, TurnRequest
from treadle.adapters.agents import dialect as d
from treadle.adapters.agents.command import CommandAgent
from treadle.adapters.home import Home
from treadle.adapters.sandbox import SandboxPaths
from treadle.app.effects.context import EffectContext
from treadle.app.effects.turns import turn_runner
from treadle.app.effects.turns import turn_runner as background
from treadle.engine.jobs.launcher import open_launcher

SECRET = "hunter2-hunter2-hunter2"
PRELUDE = """\
hear() { read -r line && echo "$line" >>heard; }
ask() { echo "ask('$1', '$2')"; }
hear; echo 'Received(True)'
"""


def ask(name, what):
    return d.Asks(
        name, what, *(d.Send(f"{w}-{name}", f"{w} {name}\n".encode()) for w in ("allow", "deny"))
    )


class Scripted(d.Dialect):
    def argv(self):
        return ["/bin/sh", "-c", f"{PRELUDE}{self.turn.agent.command}\nwhile hear; do :; done"]

    def begin(self):
        return [] if self.turn.underway else [d.Send(d.PROMPT, b"prompt\n")]

    def hear(self, line):
        return [eval(line, vars(d) | {"ask": ask})]

    def steer(self, name, text):
        return [d.Send(name, f"{text}\n".encode())]

    def is_background_result(self, line):
        return line.startswith(b"Tools")


class Bench:
    def __init__(self, folder, launcher):
        self.folder, self.limit, self.reports = folder, None, []
        environment = {"PATH": os.defpath, "SOME_API_KEY": SECRET}
        sandbox_paths = SandboxPaths(folder, Home(folder))
        self.context = EffectContext(
            folder / "spool", launcher, environment, sandbox_paths, lambda _: self.limit
        )

    def turn(self, script, name="scripted", permissions="allow", blocked=(), **request):
        agent = Agent(name, script, permissions=permissions, blocked_tools=blocked)
        request = TurnRequest("fix", "fix-1", 1, 1, 1, agent, str(self.folder), "Mend", **request)
        return RunTurn("turn-1", request, TurnControls(1, 60), False, None, None, ())

    async def run_turn(self, effect, until=lambda _: False):
        """Gives None if a report satisfies `until`, at which the host dies."""

        async def report(_, progress):
            self.reports.append(progress)
            if until(progress):
                host.cancel()
                await trio.lowlevel.checkpoint()

        with trio.CancelScope() as host:
            return await turn_runner.run_turn(self.context, effect, report)

    async def result(self, effect):
        """The result, which a host that adopts the finished turn must give too."""
        first, again = [(await self.run_turn(effect)).finish.result for _ in range(2)]
        assert replace(again, seconds=0) == replace(first, seconds=0)
        return first

    def heard(self):
        return (self.folder / "heard").read_text().splitlines()


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    kinds = {"scripted": Scripted, "command": CommandAgent}
    monkeypatch.setattr(turn_runner, "dialect_for", lambda agent: kinds[agent.name])
    monkeypatch.setattr(turn_runner, "REPORT_SECONDS", 0.01)
    monkeypatch.setattr(turn_runner, "BACKGROUND_POLL_SECONDS", 0.01)
    async with open_launcher() as launcher:
        bench = Bench(tmp_path, launcher)
        yield bench
        for name in ("turn-1", "turn-2"):
            await bench.context.job(name).end()


DONE = "echo 'Replied(\"done\")'"


@pytest.mark.parametrize(
    ("policy", "answers"),
    [
        ("allow", ["allow 1", "allow 2", "deny 3"]),
        ("deny", ["deny 1", "allow 2", "deny 3"]),
    ],
)
async def test_a_request_is_answered_by_the_policy_a_grant_or_the_block_list(
    bench, policy, answers
):
    script = f"ask 1 'Webs: x'; hear; ask 2 'Bash: make'; hear; ask 3 'Web: x'; hear; {DONE}"
    effect = bench.turn(
        script, permissions=policy, blocked=("Web",), granted=("Bash: make", "Web: x")
    )
    assert (await bench.result(effect)).denied[-1] == "Web: x"
    assert bench.heard() == ["prompt", *answers]


async def test_a_wait_for_a_person_is_neither_charged_nor_added_to_the_turns_time(bench):
    effect = bench.turn("ask 1 'Bash: a'", permissions="ask")
    job = bench.context.job("turn-1")
    await bench.run_turn(effect, until=lambda progress: progress.asking)
    asked = job.elapsed()
    await trio.to_thread.run_sync(wait_until, lambda: job.elapsed() > asked + 1)

    result = await bench.result(
        replace(effect, controls=TurnControls(2, asked, answers=(("1", True),)))
    )

    assert (result.ending, job.exit().cause) == (Ending.INTERRUPTED, "deadline")
    assert asked <= result.seconds < job.elapsed() - 1


async def test_questions_wait_their_turn_and_each_gets_one_answer_across_hosts(bench):
    script = (
        f"ask 1 'Bash: a'; ask 2 'Bash: b'; echo \"Activity('text', 'hm')\"; hear; hear; {DONE}"
    )
    effect = bench.turn(script, permissions="ask")
    await bench.run_turn(effect, until=lambda progress: progress.asking and progress.activity)
    effect = replace(effect, controls=TurnControls(2, 60, answers=(("1", False),)))
    await bench.run_turn(effect, until=lambda progress: progress.asking)
    assert [report.asking.what for report in bench.reports[-2:]] == ["Bash: a", "Bash: b"]

    effect = replace(effect, controls=TurnControls(3, 60, answers=(("1", False), ("2", True))))
    ran = await bench.run_turn(effect)

    assert bench.heard() == ["prompt", "deny 1", "allow 2"]
    assert [step.text for step in ran.progress.activity] == ["hm", "denied: Bash: a"]
    assert ran.finish.result.denied == ("Bash: a",)


async def test_denials_are_redacted_and_bounded_and_cost_is_counted(bench):
    script = f"""for n in $(seq 30); do echo "Denied('Bash: $n $SOME_API_KEY' + ' x' * 5000)"; done
        echo 'UsageReport(7, 0.25)'; {DONE}"""
    result = await bench.result(bench.turn(script))
    assert len(result.denied) == 20 and max(map(len, result.denied)) < 1100
    assert SECRET not in "".join(result.denied) and (result.tokens, result.cost) == (7, 0.25)


REMINDERS = tuple(Reminder(percent, f"at {percent}") for percent in (75, 80, 85))


async def test_reminders_go_out_once_each_lowest_first_across_hosts(bench):
    script = "echo 'Context(90)'; hear; until [ -e go ]; do sleep 0.01; done; "
    effect = bench.turn(f"{script}echo 'Context(91)'; hear; {DONE}", reminders=REMINDERS)
    effect = replace(effect, reminded=75)
    await bench.run_turn(effect, until=lambda progress: progress.reminded == 80)
    await trio.to_thread.run_sync(wait_until, lambda: "at 80" in bench.heard())
    (bench.folder / "go").touch()
    assert (await bench.run_turn(effect)).progress.reminded == 85
    assert bench.heard() == ["prompt", "at 80", "at 85"]


async def test_no_reminder_is_sent_to_a_turn_that_is_over(bench):
    effect = bench.turn("printf '%s\\n' 'Context(90)' 'Replied(\"done\")'", reminders=REMINDERS)
    assert (await bench.run_turn(effect)).progress.reminded == 0


async def test_silence_fails_the_turn_for_whichever_host_records_it(bench):
    result = await bench.result(bench.turn("true", silence=0.2))
    assert result.ending is Ending.FAILED and "silent for" in result.text
    assert not bench.context.job("turn-1").alive()


async def test_a_running_tool_or_an_open_question_is_not_silence(bench):
    script = "echo 'Tools(1)'; sleep 0.7; ask 1 'Bash: a'; echo 'Tools(0)'; sleep 0.7; " + DONE
    result = await bench.result(bench.turn(script, permissions="ask", silence=0.5))
    assert result.ending is Ending.REPLIED


@pytest.mark.parametrize(
    ("failed", "ending", "reset"),
    [
        ("Failed('no', limited=True, reset=4e9)", Ending.LIMITED, 4e9),
        ("Failed('no', limited=True)", Ending.LIMITED, None),
        ("Failed('Your workspace is out of credits.', fatal=True)", Ending.LIMITED, None),
        ("Failed('no', limited=True, reset=1e9)", Ending.FAILED, None),
        ("Failed('API Error: 529')", Ending.FAILED, None),
        ("Replied('Claude AI usage limit reached')", Ending.REPLIED, None),
    ],
)
async def test_only_a_failed_turn_can_meet_a_limit(bench, failed, ending, reset):
    result = await bench.result(bench.turn(f'echo "{failed}"'))
    assert (result.ending, result.quota_reset) == (ending, reset)


async def test_a_reset_counts_from_the_end_of_the_turn_on_either_stream(bench):
    script = "echo 'Usage limit reached. Try again in 1 hour.'; echo 'Bye' >&2; exit 1"
    result = await bench.result(bench.turn(script, "command"))
    assert result.text == "Usage limit reached. Try again in 1 hour."
    assert result.quota_reset == pytest.approx(time.time() + 3600, abs=30)


async def test_a_shared_limit_holds_a_prompt_back_even_if_it_is_lifted_before_the_record(bench):
    bench.limit = limit = LimitMet(time.time() + 60, "no quota")
    effect = bench.turn("touch ran", "command")
    await bench.run_turn(effect)
    bench.limit = None
    result = await bench.result(effect)
    assert (result.ending, result.delivery) == (Ending.LIMITED, PromptDelivery.UNSENT)
    assert result.quota_reset == limit.until and not (bench.folder / "ran").exists()


async def test_a_shared_limit_does_not_touch_a_turn_that_has_begun(bench):
    effect = bench.turn(f"until [ -e go ]; do sleep 0.01; done; {DONE}")
    await bench.run_turn(effect, until=lambda progress: progress.delivered)
    bench.limit = LimitMet(time.time() + 60, "no quota")
    (bench.folder / "go").touch()
    assert (await bench.result(effect)).ending is Ending.REPLIED


async def parked(bench, script):
    """The turn that follows background work, and whether the agent began it."""
    first = bench.turn(f"echo 'Replied(\"\", background=True)'; {script}")
    finish = (await bench.run_turn(first)).finish
    assert finish.result.background
    (bench.folder / "go").touch()
    kept = finish.conversation, finish.process, finish.jobs
    waiting = AwaitBackground("turn-1/background", first.request, *kept)
    background_result = await background.await_background(bench.context, waiting)
    request = replace(first.request, step_id=2, underway=True)
    return RunTurn(
        "turn-2", request, TurnControls(1, 60), False, *kept
    ), background_result.agent_began_turn


async def test_a_turn_that_the_agent_begins_is_conducted_without_a_prompt(bench):
    script = f"until [ -e go ]; do sleep 0.01; done; echo 'Tools(0)'; {DONE}"
    effect, speaking = await parked(bench, script)
    result = await bench.result(effect)
    await bench.context.job("turn-1").end()
    assert speaking and result.text == (await bench.result(effect)).text == "done"
    assert bench.heard() == ["prompt"]


async def test_an_agent_that_died_while_parked_is_launched_and_prompted(bench):
    effect, speaking = await parked(bench, "until [ -e go ]; do sleep 0.01; done; rm go; exit")
    await bench.run_turn(effect)
    assert not speaking and bench.heard() == ["prompt", "prompt"]
