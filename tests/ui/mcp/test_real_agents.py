"""The lines in docs/guides/web.md, typed to the real programs."""

import json
import shlex
from pathlib import Path

import pytest

from tests.rig.fixture import ROOT, rig  # noqa: F401
from tests.rig.project import FIX, Project
from tests.support.project import SCRIPTS, write_script
from tests.support.waiting import PATIENCE_SECONDS

pytestmark = pytest.mark.heavy

TOOL = "mcp__treadle__treadle_tracks"


@pytest.fixture
def finished(rig, tmp_path):  # noqa: F811
    """A project with one verified track, in the usual state folder, and `treadle` on PATH."""
    project = Project(rig, "command", tmp_path)
    del rig.env["TREADLE_HOME"]
    write_script(tmp_path / "treadle", SCRIPTS["treadle"])
    rig.env["PATH"] += f":{tmp_path}"
    project.type(*project.run("--loop=converge", f"--agent-command={FIX}"))
    return project


def ask(project, *argv):
    done = project.rig.run(*argv, cwd=project.folder, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def register(project, program):
    lines = (ROOT / "docs/guides/web.md").read_text().splitlines()
    [line] = [line for line in lines if line.startswith(f"{program} mcp add")]
    ask(project, *shlex.split(line))


def test_claude_calls_treadle_tracks_and_gets_the_tracks(finished):
    register(finished, "claude")
    finished.rig.play({"tool": TOOL, "args": {"state": "ended"}}, {"say": "One has ended."})
    ask(finished, "claude", "--print", "What is running?", f"--allowedTools={TOOL}")
    [result] = finished.rig.requests()[-1]["tool_results"]
    page, _ = json.JSONDecoder().raw_decode(result)  # Claude Code may add a reminder.
    [track] = page["tracks"]
    assert (track["name"], track["verified"]) == ("fix", True)
    assert Path(track["workspace"]) == finished.folder


def test_codex_offers_the_tools_to_its_model(finished):
    register(finished, "codex")
    finished.rig.play({"say": "Hello."})
    ask(finished, "codex", "exec", "-c", "mcp_servers.treadle.required=true", "Hello")
    assert any("treadle" in tool for tool in finished.rig.requests()[-1]["tools"])
