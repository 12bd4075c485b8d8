"""Repair of a branch whose pull request conflicts with its base."""

import pytest

from tests.app.repairs.branch import NAME


@pytest.fixture(autouse=True)
def conflicted(project, github, branch):
    project.git("switch", "--quiet", "main")
    github.push({"shared": "theirs\n"})
    project.git("switch", "--quiet", "fix")
    github.push({"shared": "ours\n", "ci.sh": "true"})
    github.open_pull("fix")


def test_a_fix_that_passes_is_not_green(branch):
    red = branch.break_ci()
    branch.enable("--push")
    assert branch.results() == ["failed"]
    assert branch.tip != red
    assert "conflicts with the base" in branch.item()["summary"]


def test_a_person_is_told_once_though_nothing_is_red(project, branch):
    branch.enable("--push")
    item = branch.item()
    assert item["summary"].startswith("fix conflicts with the base")
    project.treadle("dismiss", item["id"])
    branch.polled()
    assert project.status(NAME)["inbox"] == []
    assert not project.events("AttemptOpened")
