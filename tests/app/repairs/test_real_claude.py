"""The real Claude Code on the scripted model, and a fake GitHub in the same network namespace."""

import json
import subprocess
import sys

import pytest

from tests.rig.fixture import rig
from tests.rig.project import CHECK, FIX, Project
from tests.support.waiting import wait_until

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

SERVE = """
import json, os, pathlib, sys
from treadle.ui.demo.github.actions import Actions
from treadle.ui.demo.github.api import Api

with Api(Actions(pathlib.Path(sys.argv[1]), os.environ, sys.argv[2])).open() as api:
    print(json.dumps(api.environment), flush=True)
    sys.stdin.read()
"""


def test_a_failing_test_gets_exactly_one_repair_and_the_branch_goes_green(rig, tmp_path):
    project, remote = Project(rig, "claude", tmp_path), tmp_path / "shop.git"
    rig.play({"shell": f"{FIX}; git commit -qam Mend; git push origin HEAD:refs/heads/stray"})
    rig.play({"say": "Mended.\n<promise>COMPLETE</promise>"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with rig.start(sys.executable, "-c", SERVE, remote, CHECK, **pipes) as github:
        rig.env |= json.loads(github.stdout.readline())
        push = f"git remote add origin {remote} && git switch -c fix && git push origin fix"
        rig.run("sh", "-c", push, cwd=project.folder, check=True)
        terms = "--github=acme/shop", "--poll-interval=0.2s", "--push"
        project.type("repair", "enable", "fix", "--agent=claude", f"--check={CHECK}", *terms)
        [attempt] = wait_until(lambda: project.status()["repair"]["history"])

    assert ": green." in attempt
    assert rig.deliveries("the answer is wrong") == 1
    assert rig.run("git", "show", "fix:answer", cwd=remote).stdout == "42\n"
    assert rig.run("git", "branch", cwd=remote).stdout.split() == ["fix"]
