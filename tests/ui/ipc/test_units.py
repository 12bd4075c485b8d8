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
    assert agent["ProgramArguments"] == [AWKWARD, "--exist-ok"]
    assert agent["ProcessType"] == "Interactive"
    assert agent["EnvironmentVariables"] == {"TREADLE_HOME": "/a <&>"}


def test_launchd_does_not_restart_a_daemon_that_finds_another(project):
    unit = units.launchd_agent("t", ["daemon", "run"], {"TREADLE_HOME": str(project.home)})
    agent = plistlib.loads(unit.content)
    assert agent["KeepAlive"] == {"SuccessfulExit": False}
    project.start_daemon()
    assert "already" in project.treadle(*agent["ProgramArguments"], code=0).err


def test_the_daemon_raises_macoss_limit_on_open_files():
    code = (
        "import resource as r; from treadle.app.daemon import allow_open_files\n"
        "r.setrlimit(r.RLIMIT_NOFILE, (256, 1000)); allow_open_files()\n"
        "print(*r.getrlimit(r.RLIMIT_NOFILE))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"1000 1000\n"


@pytest.mark.skipif(sys.platform != "linux", reason="this is systemd's side")
def test_install_writes_a_unit_without_the_shells_secrets(project):
    said = project.treadle("daemon", "install", "--max-running", "9", env={"KEY": "secret"}).out
    (path,) = (project.user / "config/systemd/user").iterdir()
    assert f"enable --now {path.stem}" in said
    text = path.read_text()
    assert "KillMode=process" in text
    assert '"daemon" "run" "--max-running=9"' in text
    assert "KEY=" not in text
