import plistlib
import shutil
import subprocess
import sys

import pytest

from treadle.ui.ipc import units

AWKWARD = '/my "own" $HOME/100%h\\\nit\'s'
ESCAPED = '/my \\"own\\" $HOME/100%%h\\\\\\x0ait\'s'


def test_a_path_stays_text_in_a_systemd_unit():
    text = units.systemd_unit("treadle", [AWKWARD], {"TREADLE_HOME": AWKWARD}).content.decode()
    assert f'ExecStart=:/bin/sh "-c" "exec \\"$@\\"" "sh" "{ESCAPED}"\n' in text
    assert f'Environment="TREADLE_HOME={ESCAPED}"\n' in text


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_with_the_unit(tmp_path):
    path = tmp_path / "treadle.service"
    path.write_bytes(units.systemd_unit("treadle", [AWKWARD], {"TREADLE_HOME": AWKWARD}).content)
    verified = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, check=True)
    assert b"treadle.service" not in verified.stderr


def test_a_launchd_agent_leaves_its_agents_running():
    agent = plistlib.loads(units.launchd_agent("t", [AWKWARD], {"TREADLE_HOME": "/a <&>"}).content)
    assert agent["AbandonProcessGroup"]
    assert agent["ProgramArguments"] == [AWKWARD]
    assert agent["EnvironmentVariables"] == {"TREADLE_HOME": "/a <&>"}


@pytest.mark.skipif(sys.platform != "linux", reason="this is systemd's side")
def test_install_writes_a_unit_without_the_shells_secrets(project):
    said = project.treadle("daemon", "install", "--max-running", "9", env={"KEY": "secret"}).out
    (path,) = (project.user / "config/systemd/user").iterdir()
    assert f"enable --now {path.stem}" in said
    text = path.read_text()
    assert "KillMode=process" in text
    assert '"daemon" "run" "--max-running=9"' in text
    assert "KEY=" not in text
