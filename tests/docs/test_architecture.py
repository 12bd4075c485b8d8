"""What docs/architecture.md says of the code is so."""

import re
import shlex
import shutil

import pytest

from tests.support import acp_agent
from tests.support.project import NAME, TASK, write_script
from tests.support.web import Web
from tests.ui.ipc.conftest import Wire
from tests.ui.mcp.caller import calling
from tools.diagrams import Transition, draw, drift, transitions
from tools.generate import ARCHITECTURE, ROOT
from tools.simulator.run import Run

PAGE = ARCHITECTURE.read_text()
SOURCE = ROOT / "src/treadle"
EXAMPLE = re.compile(
    r"```python\n# (\S+)\n([^`]+)```\s+In `(\S+)`, add to `(\w+)`: `([^`]+)`",
)
APPENDED = re.compile(r"```python\n# At the end of (\S+)\n([^`]+)```")
INSERTED = re.compile(r"In `(\S+)`, after `([^`]+)`, add:\s`([^`]+)`")


def test_an_agent_a_plan_format_and_a_kind_of_check_each_take_a_file_and_a_line(project, tmp_path):
    copy = shutil.copytree(SOURCE, tmp_path / "source/treadle")
    for file, code, registry, table, line in EXAMPLE.findall(PAGE):
        (copy / file).write_text(code)
        text = (copy / registry).read_text()
        (copy / registry).write_text(re.sub(rf"(?m)^{table} = .$", rf"\g<0>\n    {line}", text))
    write_script(project.bin / "quill", f"exec python {shlex.quote(acp_agent.__file__)}")
    project.commit(
        {"plan.todo": "x Begin\nFinish\n", "treadle.toml": '[checks.built]\nexists = "built"\n'}
    )
    project.agent(
        "printf 'x Begin\\nx Finish\\n' >plan.todo\n"
        '[ "$(wc -l <"$NOTES/agents")" -eq 1 ] || touch built\n'
        "claim COMPLETE"
    )
    project.environment["PYTHONPATH"] = str(copy.parent)

    project.treadle("run", TASK, "--agent=quill", "--no-review", "--plan=plan.todo")

    status = project.status()
    assert (status["agent"], status["items"]["done"], status["verified"]) == ("quill", 2, True)
    assert "built is missing" in project.prompts()[1]


def apply(project, tmp_path, *titles):
    """Has the project use a copy of the source with these examples, each of at most three files."""
    copy = shutil.copytree(SOURCE, tmp_path / "source/treadle")
    for title in titles:
        example = re.split(r"\n(?:\*\*|##)", PAGE.partition(f"**{title}**")[2])[0]
        appended, inserted = APPENDED.findall(example), INSERTED.findall(example)
        assert 1 <= len(appended + inserted) <= 3
        for file, code in appended:
            (copy / file).write_text(f"{(copy / file).read_text()}\n\n{code}")
        for file, place, line in inserted:
            text = (copy / file).read_text()
            found = re.search(rf"(?m)^( *).*{re.escape(place)}.*\n", text)
            (copy / file).write_text(
                f"{text[: found.end()]}{found[1]}{line}\n{text[found.end() :]}"
            )
    project.environment["PYTHONPATH"] = str(copy.parent)


def test_an_inbox_kind_and_a_step_before_the_verdict_take_two_files_each(project, tmp_path):
    apply(project, tmp_path, "An inbox kind", "A step between a claim and its verdict")
    project.agent("echo 'total = 2 ' >totals.py; claim COMPLETE")

    project.run("--check=true", code=40)
    [item] = project.inbox()
    assert (item["kind"], "totals.py:1" in item["evidence"]) == ("whitespace", True)
    project.treadle("approve", item["id"])
    project.treadle("resume", NAME)

    assert (project.status()["outcome"], project.status()["verified"]) == ("complete", False)


async def test_a_command_takes_three_files_for_all_four_ways_in(project, tmp_path):
    apply(project, tmp_path, "A command")
    project.agent("gate busy; claim COMPLETE")
    project.detach()
    project.reached("busy")

    assert project.treadle("remind", NAME).out == f"Reminded {NAME}.\n"
    assert Wire(project).ask("Remind", track=NAME)["changed"]
    web, path = Web(project).sign_in(), f"/tracks/{NAME}"
    assert f"{path}/remind" in web.get(path).text
    assert web.post(f"{path}/remind").status_code == 303
    async with calling(project, "--allow-write") as agent:
        queue = (await agent.call("remind", name=NAME))["track"]["queue"]

    assert [prompt["text"] for prompt in queue] == [f"Remember your task: {TASK}"] * 4


@pytest.mark.parametrize(
    "actor", sorted(SOURCE.glob("actors/*/actor.py")), ids=lambda f: f.parent.name
)
def test_every_large_actor_has_the_same_files(actor):
    files = {path.stem for path in actor.parent.iterdir()}
    assert files >= {"events", "state", "evolve", "messages", "decide", "pending"}


def test_moments_in_public_json_are_named_alike():
    fields = "".join(path.read_text() for path in SOURCE.glob("views/*.py"))
    moments = set(re.findall(r"(?m)^    (\w+): datetime", fields))
    assert {name for name in moments if not name.endswith("_at")} == {"time"}


def test_a_diagram_that_lacks_a_transition_or_keeps_an_old_one_has_drifted():
    logs = [Run(0).log] * 10
    made = transitions(logs[0])
    turn = Transition("track", "Ready", "Working", "TurnStarted")
    old = Transition("track", "Paused", "Working", "TurnStarted")
    renamed = turn._replace(event="TurnBegan")

    assert drift(draw("", made, {old}), logs) == []
    assert drift(draw("", made - {turn}, ()), logs) == [turn]
    assert drift(draw("", made | {old}, {renamed}), logs) == [old, renamed]
