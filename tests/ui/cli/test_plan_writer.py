"""`treadle plan`."""

import json
import shlex

import pytest
from msgspec.structs import replace

from treadle.adapters.home import Home
from treadle.app.starting.plan_track import CHECK
from treadle.app.tracks import Tracks
from treadle.engine.log.upcasts import upcast
from treadle.ui.cli.commands.run import run_command

PLAN = ("plan", "Add CSV export", "--agent-command", "agent")
NAME = "plan-add-csv-export"

WRITE = """
    mkdir -p .ralph; echo Plan >.ralph/plan.md; echo Rules >.ralph/prompt.md; : >.ralph/progress.md
    cp "$NOTES/items-$TREADLE_TURN" .ralph/items.json
"""


def manifest(count=2, passes=False, gate="true"):
    common = {"category": "feature", "steps": ["look"], "passes": passes, "regression_notes": ""}
    items = [common | {"description": f"Part {number}"} for number in range(count)]
    terms = {"verification_gates": [{"name": "tests", "command": gate}]}
    return json.dumps({"version": 1, "items": items, "runtime_contract": terms})


@pytest.fixture
def drafts(project):
    """Have the agent write these manifests, one a turn, and never give a tag."""

    def drafts(*manifests, then=""):
        for turn, text in enumerate(manifests, 1):
            (project.notes / f"items-{turn}").write_text(text)
        project.agent(WRITE + then)

    return drafts


def test_faults_are_corrected_and_the_printed_command_runs_the_bundle(project, drafts):
    drafts("{", manifest(passes=True), manifest(gate="no-such-program"), manifest())
    command = project.treadle(*PLAN).out.splitlines()[-1]
    assert command == "treadle run @.ralph/prompt.md --agent-command agent --max-iterations 7"
    _, malformed, ticked, missing = project.prompts()
    assert ".ralph/items.json: " in malformed
    assert '"passes" is true in item 1, 2' in ticked
    assert '"no-such-program" was not found' in missing
    assert project.git("status", "--short") == "?? .ralph/"

    project.agent('sed -i.old "s/false/true/g" .ralph/items.json; claim COMPLETE')
    assert "Complete and verified" in project.treadle(*shlex.split(command)[1:]).out


def test_the_settings_for_doing_the_work_do_not_apply_to_planning_it(project, drafts):
    settings = 'checks = ["false"]\nplan = "absent.md"\nauto_commit = true\nplan_first = true'
    project.commit({"treadle.toml": f'{settings}\nagent_command = "agent"', ".gitignore": "*.pyc"})
    head = project.git("rev-parse", "HEAD")
    drafts(manifest(count=200), then="touch cached.pyc")
    out = project.treadle("plan", "Add CSV export").out
    assert out.endswith("--max-iterations 300 --max-turns 900\n")
    assert project.git("rev-parse", "HEAD") == head


@pytest.mark.parametrize(
    ("setting", "flag"),
    [
        ('permissions = "deny"', "--permissions"),
        ('block_tools = ["Bash"]', "--block-tool"),
        ("max_cost = 1", "--max-cost"),
    ],
)
def test_a_safeguard_binds_the_planner_too(project, drafts, setting, flag):
    project.commit({"treadle.toml": f'agent_command = "agent"\n{setting}'})
    drafts(manifest())
    assert f"cannot honour {flag}" in project.treadle("plan", "Add CSV export", code=1).err


def test_the_printed_command_carries_the_safeguards(project, drafts):
    drafts(manifest())
    project.treadle(*PLAN)
    with Tracks.open(Home(project.home)) as tracks:
        track = tracks.get(NAME)
    settings = replace(track.settings, permissions="deny", block_tools=("Bash",))
    command = run_command(replace(track, settings=settings), project.root)
    assert command.endswith("--permissions deny --block-tool Bash")


def test_a_change_anywhere_else_in_the_repository_must_be_undone(project, drafts):
    project.commit({"app/main.py": ""})
    stray = '[ "$TREADLE_TURN" = 1 ] && touch ../stray || rm ../stray'
    drafts(manifest(), manifest(), then=stray)
    project.treadle(*PLAN, folder="app")
    assert "protected files were changed: stray" in project.prompts()[1]
    assert project.git("status", "--short") == "?? app/.ralph/"


def test_no_part_of_an_existing_bundle_is_overwritten(project):
    project.write({".ralph/progress.md": "Weeks of notes."})
    assert "progress.md exists" in project.treadle(*PLAN, code=1).err
    assert project.prompts() == []


@pytest.mark.parametrize("again", [PLAN, ("resume",)])
def test_it_survives_a_kill_with_the_bundle_half_written(project, drafts, again):
    drafts(manifest(), then="gate busy")
    host = project.start(*PLAN)
    project.reached("busy")
    host.kill()
    project.open("busy")
    assert "treadle run @.ralph/prompt.md" in project.treadle(*again).out
    assert len(project.prompts()) == 1
    assert project.status(NAME)["verified"]


def test_the_check_that_the_first_release_stored_is_read_as_todays():
    python = CHECK.command.partition(" -P -m ")[0]
    stored = json.dumps({"command": f"{python} -P -m treadle.service.starting.planning"})
    assert json.loads(upcast(stored.encode())) == {"command": CHECK.command}
