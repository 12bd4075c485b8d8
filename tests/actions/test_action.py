"""The GitHub action under `act`, on this machine and with no network, and the example workflows."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.rig.fixture import UNSHARE
from tests.support.project import write_script

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".cache/actions/bin"
EXAMPLES = sorted((ROOT / ".github/examples").glob("*.yml"))
LOCAL = "./.github/actions/treadle"


def install(project, workflows):
    """Commit the action and these workflows, which use it from there."""
    shutil.copytree(ROOT / ".github/actions", project.root / ".github/actions", dirs_exist_ok=True)
    local = {
        f".github/workflows/{name}": re.sub(r"OWNER/\S+", LOCAL, text)
        for name, text in workflows.items()
    }
    project.commit(local)


def run(project, *argv):
    if not (TOOLS / "act").exists():
        pytest.fail("not found: act and actionlint. Run `tools/test --all`, on Linux.")
    done = subprocess.run(
        argv,
        cwd=project.root,
        env=project.environment | {"ACT_DISABLE_VERSION_CHECK": "1", "DOCKER_HOST": "unix://none"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def act(project, event):
    on_this_machine = "--platform=ubuntu-latest=-self-hosted", "--container-daemon-socket=-"
    offline = "--no-cache-server", "--secret=GITHUB_TOKEN=dummy"
    return run(project, *UNSHARE, TOOLS / "act", event, *on_this_machine, *offline)


def test_the_examples_pass_actionlint_against_the_actions_inputs_and_outputs(project):
    install(project, {example.name: example.read_text() for example in EXAMPLES})
    assert "Found 0 errors in 2 files" in run(project, TOOLS / "actionlint", "-verbose")


def test_the_projects_own_workflow_passes_actionlint(project):
    workflow = (ROOT / ".github/workflows/test.yml").read_text()
    assert "ubuntu-latest" in workflow and "macos-latest" in workflow
    install(project, {"test.yml": workflow})
    assert "Found total 0 errors" in run(project, TOOLS / "actionlint", "-verbose")


def test_the_action_takes_its_inputs_as_text_and_an_agent_commands_nothing(project):
    task = '--mend "it" $(touch $NOTES/ran) `touch $NOTES/ran`\nand more'
    project.agent("touch fixed; echo '##[set-output name=planted;]yes'; claim COMPLETE")
    inputs = {
        "task": task,
        "agent-command": "agent",
        "checks": "test -e fixed\r\n\n  test -e 'README'\n",
        "options": "--max-turns 3\n--name=mend-it\n--protect my file\n--auto-commit\n",
        "install": "false",
    }
    report = 'echo "$OUTPUTS" >"$NOTES/outputs"; cp -r treadle-out "$NOTES/out"'
    steps = [
        {"uses": "actions/checkout@v4"},
        {"id": "treadle", "uses": LOCAL, "with": inputs},
        {"run": report, "env": {"OUTPUTS": "${{ toJSON(steps.treadle.outputs) }}"}},
    ]
    workflow = {"on": "push", "jobs": {"work": {"runs-on": "ubuntu-latest", "steps": steps}}}
    install(project, {"work.yml": json.dumps(workflow)})

    printed = act(project, "push")

    outputs = json.loads((project.notes / "outputs").read_text())
    said = {"outcome": "complete", "evidence": "tests were not counted"}
    assert outputs == said | dict.fromkeys(("verified", "changed", "demonstrated"), "true")
    assert "name=planted" in printed
    assert "planted=yes" not in printed
    assert task in project.prompts()[0]
    assert not (project.notes / "ran").exists()
    assert len(list((project.notes / "out").iterdir())) == 4
    assert [check["name"] for check in project.status()["checks"]] == [
        "test -e fixed",
        "test -e 'README'",
    ]


# Stand-ins for the steps of the nightly example that need GitHub or a real agent.
OFFLINE = {
    "uses: actions/upload-artifact@v4\n        with:": (
        'run: cp -r treadle-out "$NOTES" || true\n        env:'
    ),
    "uses: actions/download-artifact@v4\n        with:": (
        'run: cp -r "$NOTES/treadle-out" .\n        env:'
    ),
    "agent: claude": "agent-command: agent\n          install: false",
    "npm install": "true",
    "make test": "sh check",
}
GH = """
case "$2 $3" in
"list --limit") cat "$NOTES/pull" 2>/dev/null || true ;;
"list --head") [ ! -e "$NOTES/pull" ] || echo 7 ;;
create*) echo "$4" >"$NOTES/pull"; echo create >>"$NOTES/gh" ;;
"edit 7") echo edit >>"$NOTES/gh" ;;
*) exit 1 ;;
esac
"""


def test_the_nightly_example_keeps_one_pull_request_and_pays_for_no_fix_twice(project):
    nightly = (ROOT / ".github/examples/nightly.yml").read_text()
    for old, new in OFFLINE.items():
        assert old in nightly
        nightly = nightly.replace(old, new)
    install(project, {"nightly.yml": nightly})
    write_script(project.bin / "gh", GH)
    del project.environment["TREADLE_HOME"]
    origin = project.root.parent / "origin"
    project.git("init", "--quiet", "--bare", origin)
    project.git("remote", "add", "origin", origin)

    def night():
        project.git("fetch", "--quiet")
        act(project, "schedule")
        return len(project.prompts()), (project.notes / "gh").read_text().split()

    project.commit({"check": "touch litter; test -e one"})
    project.agent("echo mended >one; claim COMPLETE")
    assert night() == (1, ["create"])
    assert night() == (1, ["create"])

    project.commit({"check": "test -e one && test -e two"})
    project.agent("touch two; claim COMPLETE")
    assert night() == (2, ["create", "edit"])
    [branch] = project.git("-C", origin, "branch", "--format=%(refname)").split()
    files = project.git("-C", origin, "ls-tree", "--name-only", branch).split()
    assert files == [".github", "README", "check", "one", "two"]

    project.commit({"one": "in conflict with the pull request\n"})
    assert night() == (3, ["create", "edit", "edit"])
    project.git("fetch", "--quiet")
    project.git("merge", "--ff-only", branch.replace("refs/heads", "origin"))
