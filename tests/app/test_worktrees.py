"""A request that chooses its own branch and base, as no flag can."""

import pytest

from tests.support.project import NAME, TASK
from treadle.adapters.home import Home
from treadle.app.starting.request import StartRequest
from treadle.app.starting.start import start_or_continue
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError


def test_a_request_can_name_a_free_branch_and_start_from_any_commit(project, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])
    loose = project.git("commit-tree", "HEAD^{tree}", "-m", "On no branch")
    flags = {"agent_command": "agent", "worktree": True, "base": loose}
    request = StartRequest(TASK, None, flags, project.root, project.environment, base_branch="main")
    with Tracks.open(Home(project.home)) as tracks:
        for refused in ("main", "main/sub", "a..b"):
            with pytest.raises(TreadleError, match="is taken or not valid"):
                start_or_continue(tracks, request._replace(branch=refused))
        start_or_continue(tracks, request._replace(branch="issue/7"))
        assert tracks.get(NAME).assignment.worktree.base_branch == "main"
    project.treadle("resume", NAME)
    assert project.git("rev-parse", "issue/7") == loose
