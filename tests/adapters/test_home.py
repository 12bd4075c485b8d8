"""A state folder with a space in its path, as on macOS."""

import shutil
from pathlib import Path

import pytest

from tests.support.project import NAME
from treadle.adapters.home import Home

NOTE_PATHS = 'echo "$PWD:$PATH:$PYTHONPATH:$NODE_OPTIONS" | tr -d "\\n" >>"$NOTES/paths"'


@pytest.fixture
def mac(project):
    project.home = project.user / "Library/Application Support/treadle"
    project.environment["TREADLE_HOME"] = str(project.home)
    project.agent(f"{NOTE_PATHS}; touch fixed; claim COMPLETE")
    return project


def test_no_build_sees_the_space(mac):
    mac.run("--worktree", "--check", f"{NOTE_PATHS}; test -e fixed")
    mac.commit({"other": "Main has moved.\n"})
    mac.treadle("promote", NAME)
    paths = (mac.notes / "paths").read_text()
    assert ".merge" in paths and "/spool/" in paths
    assert "Application Support" not in paths
    assert Home(mac.home).work.stat().st_mode & 0o777 == 0o700
    workspace = Path(mac.status()["workspace"])
    mac.treadle("gc")
    assert not workspace.exists()


def test_doctor_says_when_no_folder_without_a_space_is_left(mac):
    assert "breaks make" not in mac.treadle("doctor", code=None).out
    mac.environment["HOME"] = str(mac.home.parent)
    mac.home.mkdir(parents=True)
    assert f"make {mac.home}/work a link" in mac.treadle("doctor", code=None).out
    (mac.home / "work").symlink_to(mac.notes)
    assert "breaks make" not in mac.treadle("doctor", code=None).out


def test_neither_folder_is_work_in_a_repository_of_dotfiles(mac):
    mac.commit({".gitconfig": (mac.user / ".gitconfig").read_text()})
    mac.home = mac.root / "Library/Application Support/treadle"
    mac.environment |= {"HOME": str(mac.root), "TREADLE_HOME": str(mac.home)}
    mac.run("--auto-commit", "--check", "test -e fixed")
    assert mac.status()["verified"] and len(mac.prompts()) == 1
    assert mac.git("ls-files").split() == [".gitconfig", "README", "fixed"]


def test_an_agent_there_is_still_not_a_person(mac):
    mac.agent('treadle gc 2>"$NOTES/said"; claim COMPLETE')
    mac.run("--worktree")
    assert "only a person may" in (mac.notes / "said").read_text()


def test_a_track_that_was_stored_under_the_space_goes_on_there(mac):
    (mac.user / ".local").touch()  # With nowhere else, it is laid out as earlier releases did.
    mac.run("--worktree", "--check", "test -e fixed")
    (mac.user / ".local").unlink()
    old = Path(mac.status()["workspace"])
    assert old.parent == mac.home / "worktrees"
    mac.treadle("promote", NAME)
    assert (mac.root / "fixed").exists()
    home = Home(mac.home)
    assert home.spool(old.name).parent == mac.home / "spool"
    assert " " not in str(home.spool("new"))
    mac.treadle("gc")
    assert not old.exists()


def test_the_other_folder_is_made_again_if_it_is_deleted(mac):
    mac.treadle("inbox")
    shutil.rmtree(mac.user / ".local")
    mac.run("--worktree")
    assert " " not in mac.status()["workspace"]
