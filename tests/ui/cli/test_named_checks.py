"""Named checks of each kind and role, from `treadle.toml` and from a harness."""

import json

import pytest

from tests.support.project import NAME

JUNIT = """\
test -e fixed || fault='<failure message="1 != 2"/>'
mkdir -p out/unit
echo "<testsuite><testcase name='test_totals'>$fault</testcase></testsuite>" >out/unit/a.xml
"""
MANIFEST = {
    "name": "kit",
    "hooks": {"on_stop": [{"command": "true"}]},
    "focuses": {"mend": {"prompt": "Mend it"}},
    "sensors": {"unit": {"source": {"command": "false"}, "output": {"format": "text"}}},
}


def finished(project):
    return [event["result"]["name"] for event in project.events("CheckFinished")]


def test_a_report_is_judged_by_its_content_though_its_command_succeeds(project):
    checks = '[checks.tests]\ncommand = "sh junit.sh"\n[checks.report]\nfiles = "out/**/*.xml"'
    project.commit({"junit.sh": JUNIT, "treadle.toml": checks})
    project.agent('[ "$TREADLE_TURN" = 1 ] || touch fixed; claim COMPLETE')
    project.run()
    assert "FAILED test_totals: 1 != 2" in project.prompts()[1]
    assert project.status()["verified"]


def test_a_final_judge_is_asked_only_once_the_rest_pass_and_its_reasons_reach_the_agent(project):
    checks = '[checks]\nreview = {judge = "Is it tidy?", role = "final"}\nunit = "test -e turn-2"'
    project.commit({"treadle.toml": checks})
    project.agent("""
        if [ "$TREADLE_JUDGE" != review ]; then touch "turn-$TREADLE_TURN"; claim COMPLETE
        elif [ -e turn-3 ]; then echo PASS
        else echo "It is a mess. FAIL"; fi""")
    project.run()
    assert finished(project) == ["unit", "unit", "unit", "review", "unit", "review"]
    _, _, asked, corrected, _ = project.prompts()
    assert "Mend it" in asked and "Is it tidy?" in asked and "It is a mess." in corrected
    command = asked.partition("run: git ")[2].splitlines()[0]
    assert project.git(*command.split(), "--name-only").split() == ["turn-1", "turn-2"]
    assert project.status()["verified"]


def test_a_recovery_check_runs_once_when_stuck_and_the_agent_reads_it(project):
    checks = '[checks]\nunit = "false"\nhint = {command = "echo $((6 * 7))", role = "recovery"}'
    project.commit({"treadle.toml": checks})
    project.run(code=13)
    assert finished(project).count("hint") == 1
    assert sum("    42" in prompt for prompt in project.prompts()) == 1


def test_a_harness_gives_the_task_instructions_and_checks_which_an_overlay_patches(project):
    project.commit({"kit/.harness.json": json.dumps(MANIFEST), "kit/AGENTS.md": "Be brief."})
    project.agent("touch work; claim COMPLETE")
    overlay = '{"unit": {"source": {"command": "true"}, "role": "convergence-verifier"}}'
    flags = ("--harness", "kit", "--focus", "mend", "--sensor-overlay", overlay)
    run = project.treadle("run", "--agent-command", "agent", *flags)
    assert "ignored: hooks" in run.err
    assert "Be brief." in project.prompts()[0] and "Mend it" in project.prompts()[0]
    assert finished(project) == ["unit"] and project.status()["verified"]


def test_an_overlay_gives_a_hook_another_role(project):
    project.commit({"treadle.toml": '[checks.h]\nhook = "pre-commit"', ".husky/pre-commit": "true"})
    project.run("--sensor-overlay", '{"h": {"role": "final"}}')
    assert project.events("TrackStarted")[0]["settings"]["checks"][0]["role"] == "final"


def test_a_person_changes_a_check_on_a_live_track_but_editing_the_file_does_not(project):
    project.commit({"treadle.toml": '[checks]\nunit = "false"'})
    project.agent("gate turn-$TREADLE_TURN; claim COMPLETE")
    host = project.start_run()
    project.reached("turn-1")
    project.write({"treadle.toml": '[checks]\nunit = "true"'})
    project.open("turn-1")
    project.reached("turn-2")
    project.treadle("resume", NAME, "--sensor-overlay", '{"unit": {"source": {"command": ": ok"}}}')
    project.open("turn-2")
    host.wait(0)
    assert len(project.events("ClaimRejected")) == 1
    assert ": ok" in json.dumps(project.events("SettingsChanged"))


@pytest.mark.parametrize(
    ("files", "flags", "code", "message"),
    [
        ({"treadle.toml": "[checks.unit]\ncmd = 'x'"}, (), 1, 'check "unit": unknown key "cmd"'),
        ({".harness.json": "{"}, ("--harness", "."), 1, ".harness.json: it is not valid JSON"),
        ({}, ("--sensor-overlay", "{"), 2, "not valid JSON"),
        ({}, ("--sensor-overlay", '{"unit": {}}'), 1, 'no check "unit"'),
    ],
)
def test_a_malformed_declaration_is_refused_before_any_prompt(project, files, flags, code, message):
    project.write(files)
    assert message in project.run(*flags, code=code).err
    assert not project.prompts()
