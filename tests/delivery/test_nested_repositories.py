"""Work in a folder with its own `git init`, or in a submodule."""

import pytest

from tests.delivery.support import (
    AT_LIMIT,
    COMMIT_ALL,
    changed,
    collect_garbage,
    passes_in_a_clone,
    run_rejected,
    run_verified,
    shell,
    turns,
    workspace,
)

SETUP = "--setup=git submodule --quiet update --init"


@pytest.fixture
def vendored(project):
    project.git("config", "--global", "protocol.file.allow", "always")
    script = f"git init -q library; cd library; echo old >code; {COMMIT_ALL}"
    assert shell(project, script, project.notes) == 0
    project.git("submodule", "--quiet", "add", str(project.notes / "library"), "vendor")
    project.commit({})
    return project


@pytest.mark.parametrize("then", ["true", COMMIT_ALL], ids=["no commit", "a commit"])
def test_a_folder_with_its_own_repository_is_delivered_as_plain_files(project, then):
    turns(project, f"git init -q site; cd site; echo hello >page; {then}")
    run_verified(project, "--worktree", "--check", "grep -q hello site/page")
    assert changed(project) == {"site/page"}
    assert passes_in_a_clone(project, "grep -q hello site/page")


@pytest.mark.parametrize("then", ["true", COMMIT_ALL], ids=["no commit", "a commit"])
def test_work_in_a_submodule_is_rejected_and_kept(vendored, then):
    turns(vendored, f"cd vendor; echo new >code; {then}")
    correction = run_rejected(vendored, "--worktree", SETUP, "--check=grep -q new */code")
    assert "vendor" in correction and "submodule" in correction
    assert collect_garbage(vendored) == "kept"
    assert (workspace(vendored) / "vendor/code").read_text() == "new\n"


def test_a_submodule_that_the_agent_leaves_alone_stops_nothing(vendored):
    turns(vendored, "echo done >README")
    run_verified(vendored, "--worktree", SETUP, "--check=grep -q old vendor/code")
    assert changed(vendored) == {"README"}


@pytest.mark.parametrize("folder", ["site", "vendor"])
def test_steady_work_in_either_is_progress(vendored, folder):
    vendored.agent(f"git init -q {folder}; echo $TREADLE_TURN >>{folder}/code; claim NEXT")
    vendored.run("--worktree", SETUP, "--max-iterations=7", code=AT_LIMIT)
