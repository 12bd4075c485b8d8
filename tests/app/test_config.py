"""Settings: a flag beats the repository's file, which beats the user's."""

import pytest

from tests.support.project import NAME
from treadle.app.settings.config import overlay, read_file, tightening
from treadle.errors import TreadleError


def test_a_flag_beats_the_repositorys_file_which_beats_the_users(project):
    users = project.user / "config/treadle/treadle.toml"
    users.parent.mkdir(parents=True)
    users.write_text('max_iterations = 1\nmax_turns = 1\nmax_time = "1 hour"\n')
    project.commit({"treadle.toml": "max_iterations = 2\nmax_turns = 2\n", "part/file": ""})
    project.run("--max-iterations", "3", folder="part")
    limits = {"iterations": 3, "turns": 2, "seconds": 3600, "tokens": None, "cost": None}
    assert project.status()["limits"] == limits


def test_an_agent_that_edits_the_file_does_not_change_its_tracks_settings(project):
    project.commit({"treadle.toml": 'agent_command = "agent"\ncheck = "false"\nmax_turns = 1\n'})
    project.agent("echo 'check = \"true\"' >treadle.toml; claim COMPLETE")
    project.treadle("run", "Mend it", code=10)
    project.treadle("resume", NAME, "--max-turns", "2", code=10)
    assert len(project.events("ClaimRejected")) == 2


def test_choosing_a_command_drops_what_was_meant_for_a_model():
    merged = overlay({"agent": "claude", "model": "opus", "max_tokens": 9}, {"agent_command": "x"})
    assert {key for key, value in merged.items() if value} == {"agent", "agent_command"}


def read(tmp_path, content):
    (tmp_path / "treadle.toml").write_bytes(content)
    return read_file(tmp_path / "treadle.toml", personal=False)


def test_a_file_reads_the_same_however_it_was_saved_or_typed(tmp_path):
    clean = read(tmp_path, b'checks = ["make"]\nmax_turns = 5\nloop = "converge"\n')
    typed = b'\xef\xbb\xbf# Mine\r\n\r\nCheck = "make"\r\nmax-turns = "5"\r\nloop = "Converge"'
    assert read(tmp_path, typed) == clean


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"loop = ralph", "line 1"),
        (b"max_turns = true", '"max_turns": it must be a whole number'),
        (b'auto_commit = "no"', "true or false"),
        (b'check = "a"\nchecks = ["b"]', "set twice"),
        (b"[treadle]\nmax_turns = 1", "no section"),
        ("max_turns = 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, said):
    with pytest.raises(TreadleError, match=said):
        read(tmp_path, content)


def test_the_repositorys_file_can_tighten_the_users_safeguards_and_not_loosen_them(tmp_path):
    users = {"protect": ("spec/**",), "permissions": "ask"}
    tighter = tightening(users, {"protect": ("!spec/a.md",), "permissions": "deny"}, tmp_path)
    assert tighter == {"protect": ("!spec/a.md", "spec/**"), "permissions": "deny"}
    with pytest.raises(TreadleError, match="cannot loosen"):
        tightening(users, {"permissions": "allow"}, tmp_path)
