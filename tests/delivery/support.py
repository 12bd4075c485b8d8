"""Scripted agents, and ways to look at what a track left behind."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.support.project import NAME

BRANCH = f"treadle/{NAME}"
AT_LIMIT, STUCK, TAMPERED, WAITING = 10, 13, 14, 40
COMMIT_ALL = "git add -A && git commit -qm Work"


def turns(project, *scripts):
    """The agent runs one script a turn, then nothing more. It always claims COMPLETE."""
    cases = "".join(f"{turn}) {script}\n;;\n" for turn, script in enumerate(scripts, 1))
    project.agent(f"case $TREADLE_TURN in\n{cases}esac\nclaim COMPLETE")


def run_verified(project, *flags):
    project.run("--max-turns=3", *flags)
    assert project.status()["verified"]


def run_rejected(project, *flags):
    """Give the correction that answers the first claim. The agent insists, in vain."""
    project.run("--max-turns=2", *flags, code=AT_LIMIT)
    assert not project.events("ClaimAccepted")
    return project.prompts()[1]


def shell(project, script, folder=None):
    """Run a script as the person, and give its exit code."""
    command = ["/bin/sh", "-ec", script]
    return subprocess.call(command, cwd=folder or project.root, env=project.environment)


def workspace(project):
    return Path(project.events("TrackStarted")[0]["assignment"]["workspace"])


def files(project, revision=BRANCH):
    return set(project.git("ls-tree", "-r", "--name-only", revision).splitlines())


def changed(project, base="main"):
    return set(project.git("diff", "--name-only", base, BRANCH).splitlines())


def passes_in_a_clone(project, check, branch=BRANCH):
    clone = tempfile.mkdtemp(dir=project.notes)
    project.git("clone", "--quiet", f"--branch={branch}", ".", clone)
    return shell(project, check, clone) == 0


def collect_garbage(project):
    """Run `gc`, and give what it did with the worktree."""
    found = json.loads(project.treadle("gc", "--json").out)
    (action,) = (one["action"] for one in found if one["kind"] == "worktree")
    return action


def in_refs(project):
    """The content of every object that `git push --mirror` would send."""
    script = (
        "git for-each-ref --format='%(objectname)'"
        " | git rev-list --objects --no-object-names --stdin | git cat-file --batch"
    )
    return subprocess.check_output(script, shell=True, cwd=project.root, env=project.environment)


def inbox_item(project, kind):
    """The text of all inbox items of this kind. There must be one."""
    items = [item for item in project.inbox() if item["kind"] == kind]
    assert items, f"no inbox item of kind {kind}"
    return "\n".join(f"{item['summary']}\n{item['evidence']}" for item in items)
