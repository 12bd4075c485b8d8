"""The project's PATH holds no real agent, so only these stand-ins are ever run."""

import pytest

from tests.support.project import write_script
from tests.support.waiting import wait_until
from treadle.app.first_use import doctor
from treadle.app.settings import config


@pytest.fixture
def faults(project, monkeypatch):
    for name, value in project.environment.items():
        monkeypatch.setenv(name, value)
    write_script(project.bin / "claude", "echo 1.2.3")

    def faults(folder=project.root):
        findings = doctor.examine(folder, project.environment)
        return {one.subject: one.message for one in findings if one.state == "fault"}

    return faults


def test_a_sound_set_up_has_no_fault_and_the_doctor_leaves_nothing_behind(project, faults):
    assert faults() == {}
    assert not project.home.exists()


def test_every_fault_is_found_in_one_visit_and_comes_with_its_fix(project, faults):
    write_script(project.bin / "codex", "echo broken >&2; exit 1")
    project.write({"treadle.toml": 'checks = ["absent"]', ".treadle/extensions/a.md": "Text."})
    project.home.mkdir()
    (project.home / "log.db").write_text("not a database" * 100)
    found = faults()
    assert found.keys() == {"codex", "checks", "extensions", "log"}
    assert "broken" in found["codex"] and "install it again" in found["codex"]
    assert "Install it" in found["checks"] and "move it aside" in found["log"]


def test_a_bad_settings_file_is_one_fault(project, faults):
    project.write({"treadle.toml": "max_iteration = 3"})
    found = faults()
    assert found.keys() == {"settings"} and 'Did you mean "max_iterations"' in found["settings"]


def test_no_agent_no_repository_and_no_state_folder_are_faults(project, faults):
    (project.bin / "claude").unlink()
    project.home.touch()
    found = faults(project.notes)
    assert found.keys() == {"agent", "git", "state"}
    assert "git init" in found["git"] and "TREADLE_HOME" in found["state"]


def test_a_sandbox_that_is_configured_must_start(project, faults):
    users = config.user_folder() / "treadle.toml"
    users.parent.mkdir(parents=True)
    users.write_text('sandbox_command = "env"')
    assert faults() == {}
    users.write_text('sandbox_command = "false"')
    assert "cannot start" in faults()["sandbox"]


def test_an_agent_that_hangs_is_a_fault_and_is_ended(project, faults, monkeypatch):
    monkeypatch.setattr(doctor, "VERSION_SECONDS", 0.3)
    write_script(project.bin / "codex", "sleep 600 & wait")
    assert "did not end within" in faults()["codex"]
    wait_until(lambda: not project.processes())
