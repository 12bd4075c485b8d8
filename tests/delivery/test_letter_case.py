"""A repository on a file system that ignores letter case, as git knows it by `core.ignoreCase`."""

import pytest

from tests.support.project import NAME
from treadle.adapters.git.guard import Guard, conventions
from treadle.adapters.git.repository import Repository


@pytest.fixture
def mac(project):
    project.git("config", "core.ignoreCase", "true")
    return project


def test_two_tracks_cannot_share_their_refs(mac):
    mac.run("--name", "Mend-It")
    assert "only in letter case" in mac.run("--name", NAME, code=1).err
    mac.run(task="Mend it!")
    assert mac.status(f"{NAME}-2")["outcome"] == "complete"


@pytest.mark.parametrize("ignored", [True, False])
def test_a_branch_in_another_case_is_taken(project, ignored):
    project.git("config", "core.ignoreCase", str(ignored))
    project.git("branch", "treadle/Fix")
    git = Repository(project.root, project.environment)
    assert git.can_branch("treadle/fix") == git.can_branch("Treadle") != ignored


@pytest.mark.parametrize(("ignored", "found"), [(True, (".ENV", "Deploy/run")), (False, ())])
def test_another_case_does_not_get_past_protect(project, ignored, found):
    project.git("config", "core.ignoreCase", str(ignored))
    project.commit({".gitignore": ".ENV\n"})
    guard = Guard(Repository(project.root, project.environment), "", project.notes / "guard")
    origin, globs = project.git("rev-parse", "HEAD^{tree}"), ["deploy/", ".env"]
    guard.protected(None, origin, globs)
    project.commit({"Deploy/run": "new\n", ".ENV": "new\n"})
    assert guard.protected(origin, project.git("rev-parse", "HEAD^{tree}"), globs) == found


def test_a_runners_settings_are_known_in_any_case_but_a_tests_name_is_not():
    assert "PYTEST.INI" in conventions.RUNNER_SETTINGS
    assert "Ruff.toml" in conventions.LINTERS["ruff"]
    assert "src/Latest.java" not in conventions.TESTS
