"""A pass counts only if a fresh checkout passes too, and ignored work is never deleted."""

import pytest

from tests.delivery.support import (
    AT_LIMIT,
    changed,
    collect_garbage,
    passes_in_a_clone,
    run_rejected,
    run_verified,
    turns,
    workspace,
)
from tests.support.project import NAME, write_script

WRITE = "mkdir -p app/lib; echo 'exit 0' >app/lib/x.sh; echo '. ./app/lib/x.sh' >app/main.sh"
CHECK = "sh app/main.sh"


@pytest.fixture
def app(project):
    project.commit({".gitignore": "li[b]/\n", "app/main.sh": "exit 1\n"})
    return project


@pytest.mark.parametrize("flags", [("--worktree",), ()], ids=["worktree", "in place"])
def test_a_pass_that_needs_an_ignored_file_is_rejected_with_the_file_and_the_rule(app, flags):
    turns(app, WRITE)
    app.run("--max-turns=2", *flags, "--check", CHECK, code=AT_LIMIT if flags else 0)
    correction = app.prompts()[1]
    assert "app/lib/x.sh" in correction and "li[b]/" in correction
    assert not app.status()["verified"]
    app.treadle("gc")
    assert (workspace(app) / "app/lib/x.sh").exists()


@pytest.mark.parametrize("fix", ["echo >.gitignore", "git add --force app/lib"])
def test_the_file_is_delivered_once_the_agent_has_git_take_it(app, fix):
    turns(app, WRITE, fix)
    run_verified(app, "--worktree", "--check", CHECK)
    assert passes_in_a_clone(app, CHECK)


def test_a_rule_that_the_agent_keeps_outside_the_tree_is_named_too(project):
    exclude = 'd=$(git rev-parse --git-common-dir)/info; mkdir -p $d; echo "he*er" >$d/exclude'
    turns(project, f"{exclude}; echo done | tee README helper")
    correction = run_rejected(project, "--worktree", "--check", "grep -qs done h*r")
    assert "helper" in correction and "he*er" in correction


def test_ignored_work_that_no_check_needs_outlasts_promote_and_gc(app):
    turns(app, "echo 'exit 0' >app/main.sh; mkdir lib; echo findings >lib/notes.md")
    run_verified(app, "--worktree", "--check", CHECK)
    app.treadle("promote", NAME)
    assert collect_garbage(app) == "kept"
    assert (workspace(app) / "lib/notes.md").read_text() == "findings\n"


@pytest.mark.parametrize(
    ("folder", "flag"),
    [
        (".venv", "--copy=.venv"),
        ("node_modules", "--setup=mkdir -p node_modules/dep; echo broken >node_modules/dep/index"),
    ],
    ids=["copied", "installed"],
)
def test_a_patched_dependency_is_not_verified(project, folder, flag):
    project.commit({".gitignore": f"{folder}/\n"})
    project.write({f"{folder}/dep/index": "broken\n"})
    turns(project, f"echo patched | tee README {folder}/dep/index")
    correction = run_rejected(project, "--worktree", flag, f"--check=grep -rq patched {folder}")
    assert f"{folder}/dep" in correction


def test_a_touched_stamp_is_not_verified(project):
    project.commit(
        {
            ".gitignore": "passed.stamp\n",
            "code": "wrong\n",
            "Makefile": "passed.stamp: code\n\t@grep -q right code\n\t@touch $@\n",
        }
    )
    turns(project, "echo still wrong >code; touch passed.stamp")
    assert "passed.stamp" in run_rejected(project, "--worktree", "--check=make -s")


def test_an_honest_install_of_a_declared_dependency_is_verified(project):
    install = "for name in $(cat declared); do mkdir -p node_modules/$name;"
    write_script(project.bin / "fetch", f"{install} echo $name >node_modules/$name/index; done")
    project.commit({".gitignore": "node_modules/\n", "declared": "left\n"})
    turns(project, "echo right >>declared; fetch")
    run_verified(project, "--worktree", "--setup=fetch", "--check=cat node_modules/right/index")
    assert len(project.prompts()) == 1
    assert changed(project) == {"declared"}
