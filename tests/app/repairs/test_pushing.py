"""Pushes that real repositories accept, or a refusal before any prompt."""

import pytest

from tests.app.repairs.branch import MEND
from tests.support.pushing import freshly_cloned, sign_commits, signatures, use_lfs


def refused(project, branch, cause):
    """By `enable` and by `doctor`."""
    assert cause in branch.enable("--push", code=1).err
    assert cause in project.treadle("doctor", "--github", branch.github.name, code=1).out
    return project.events("TrackStarted") == []


def test_a_read_only_token_is_found_though_its_owner_may_push(project, github, branch):
    branch.break_ci()
    project.git("remote", "set-url", "origin", github.git_url)
    github.limit_token()
    assert refused(project, branch, "Write access to repository not granted")
    assert "approving a fix will not push it" in branch.enable().err
    *findings, _ = project.treadle("doctor", "--github", github.name, code=1).out.splitlines()
    assert all(line[0] in "✓✗· " for line in findings)  # Git's own lines are indented.


def test_a_token_that_becomes_read_only_costs_no_turn(project, github, branch):
    github.hold()
    branch.break_ci()
    project.git("remote", "set-url", "origin", github.git_url)
    branch.enable("--push")
    github.limit_token()
    github.release()
    item = branch.item()
    assert "would fail" in item["summary"] and project.prompts() == []
    github.restore()
    project.treadle("approve", item["id"])
    assert branch.results() == ["green"]


def test_a_secret_in_the_refusal_of_a_push_is_not_stored(project, github, branch):
    branch.break_ci()
    project.agent(f"gate busy; {MEND}")
    branch.enable("--push")
    project.reached("busy")
    github.refuse_pushes(f"{github.token} may not push today")
    project.open("busy")
    assert "may not push today" in str(branch.item())
    with project.database() as database:
        assert github.token not in str(database.execute("SELECT data FROM events").fetchall())


def test_a_ruleset_that_requires_signatures_is_found(project, github, branch):
    branch.break_ci()
    github.add_rule("fix", "required_signatures")
    assert refused(project, branch, "requires signed commits")


@pytest.mark.heavy
def test_a_missing_key_is_not_blamed_on_the_push(project, branch):
    branch.break_ci()
    sign_commits(project)
    (project.user / "key").unlink()
    said = branch.enable("--push", code=1).err
    assert "user.signingKey" in said
    assert "leave out --push" not in said


@pytest.mark.heavy
def test_with_a_key_an_apps_fix_is_signed_by_its_committer(project, github, branch):
    red, app = branch.break_ci(), github.install_app()
    github.protect_pushes("fix", signatures=True)
    assert refused(project, branch, "requires signed commits")
    sign_commits(project)
    given = {"TREADLE_APP_ID": str(app.id), "TREADLE_APP_PRIVATE_KEY_FILE": str(app.key)}
    branch.enable("--push", env=given)
    assert branch.results() == ["green"]
    assert signatures(project, f"{red}..{branch.tip}") == "G"
    assert project.git("log", "-1", "--format=%an, %cn", branch.tip) == "mender[bot], Tester"


@pytest.mark.heavy
def test_a_fresh_clone_has_the_large_file_of_a_fix(project, github, branch):
    github.script("failure", "success")  # Its own checkout could not get the large files.
    use_lfs(project)
    branch.break_ci()
    project.agent("echo new >new.bin; touch fixed; claim COMPLETE")
    branch.enable("--push")
    project.wait_until(lambda: branch.tip != branch.red)
    assert project.git("show", f"{branch.tip}:new.bin").startswith("version ")
    assert freshly_cloned(project, github.remote, "fix", "new.bin") == "new\n"
