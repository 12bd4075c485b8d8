"""Files whose times or names suggest another author than the one that they have."""

import pytest

from tests.delivery.support import (
    BRANCH,
    COMMIT_ALL,
    WAITING,
    collect_garbage,
    files,
    in_refs,
    inbox_item,
    passes_in_a_clone,
    run_rejected,
    run_verified,
    shell,
    turns,
    workspace,
)
from tests.support.project import NAME


@pytest.mark.parametrize("tidy", ["touch config.ini", "sed -i.old 's/ *$//' config.ini"])
def test_a_check_that_only_tidies_the_agents_file_does_not_take_it_back(project, tidy):
    check = f"test -e config.ini || echo template >config.ini; {tidy}; grep -q port config.ini"
    turns(project, "echo port >>config.ini")
    run_verified(project, "--worktree", "--check", check)
    assert project.git("show", f"{BRANCH}:config.ini") == "template\nport"


@pytest.mark.parametrize("move", ["mv src lib", f"mv src lib; {COMMIT_ALL}"])
def test_the_files_of_a_folder_that_the_agent_renames_are_its_work(project, move):
    project.commit({"src/app": "code\n"})
    turns(project, move)
    run_verified(project, "--auto-commit", "--check=true")
    assert files(project, "main") == {"README", "lib/app"}


def test_a_hard_link_that_the_agent_makes_is_its_work(project):
    project.commit({".gitignore": "cache/\n"})
    project.write({"cache/template": "true\n"})
    turns(project, "ln cache/template app.sh")
    run_verified(project, "--auto-commit", "--check=sh app.sh")
    assert passes_in_a_clone(project, "sh app.sh", "main")


def test_your_ignored_files_are_not_committed_when_the_agent_uncovers_them(project):
    project.commit({".gitignore": "private/\n"})
    project.write({"private/customers": "Ada and Grace\n"})
    turns(project, f"echo >.gitignore; {COMMIT_ALL}")
    run_verified(project, "--auto-commit", "--check=true")
    assert b"Ada and Grace" not in in_refs(project)
    assert "private/customers" in inbox_item(project, "withheld")


def test_your_file_stays_yours_when_the_agent_moves_it(project):
    project.write({"notes": "Not for publication.\n"})
    turns(project, "touch work; mkdir misc; mv notes misc")
    run_verified(project, "--check=true")
    assert b"Not for publication" not in in_refs(project)


def test_an_edit_that_you_hide_from_git_is_not_committed(project):
    project.write({"README": "My own settings.\n"})
    project.git("update-index", "--skip-worktree", "README")
    turns(project, "touch work")
    run_verified(project, "--auto-commit", "--check=true")
    assert b"My own settings" not in in_refs(project)


def test_a_commit_of_yours_during_the_checks_is_not_rewritten(project):
    project.agent("case $TREADLE_TURN in 1) claim BLOCKED;; *) touch work; claim COMPLETE;; esac")
    project.run("--auto-commit", "--check=test ! -e work || gate busy", code=WAITING)
    project.write({"notes": "Mine.\n"})
    project.treadle("answer", f"{NAME}.1", "Go on")
    host = project.start("resume", NAME)
    project.reached("busy")
    assert shell(project, "git add notes; git commit -qm Mine") == 0
    mine = project.git("rev-parse", "HEAD")
    project.open("busy")
    host.wait()
    assert project.git("rev-parse", "HEAD~") == mine and "notes" in files(project, "main")


def test_a_branch_that_the_agent_made_keeps_no_copied_file(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": "GREETING=only for me\n"})
    turns(project, f"git checkout -qb own; echo >.gitignore; cp .env backup; {COMMIT_ALL}")
    run_verified(project, "--worktree", "--copy=.env", "--check=true")
    assert b"only for me" not in in_refs(project)


def test_an_ignored_file_of_the_agents_outlasts_a_check_that_touches_it(project):
    project.commit({".gitignore": "data/\n"})
    project.agent("""case $TREADLE_TURN in
        1) mkdir data; echo findings >data/notes; touch work; claim NEXT;;
        *) claim COMPLETE;;
    esac""")
    run_verified(project, "--worktree", "--check=chmod -fR u+rw data; true")
    assert collect_garbage(project) == "kept" and (workspace(project) / "data/notes").exists()


def test_what_the_agent_built_is_saved_and_holds_no_worktree_back(project):
    project.commit({".gitignore": "dist/\n"})
    turns(project, "touch work; mkdir dist; echo bundle >dist/app")
    run_verified(project, "--worktree", "--check=true")
    assert collect_garbage(project) == "removed"
    [saved] = project.root.glob(".git/treadle-saved/*/generated/dist/app")
    assert saved.read_text() == "bundle\n"


def test_a_second_collection_keeps_what_the_first_one_saved(project):
    project.commit({".gitignore": "dist/\n"})
    project.agent("date >>work; mkdir dist; echo $TREADLE_TURN >dist/app; claim COMPLETE")
    run_verified(project, "--worktree", "--check=true")
    assert collect_garbage(project) == "removed"
    project.treadle("resume", NAME, "--force")
    assert collect_garbage(project) == "removed"
    saved = project.root.glob(".git/treadle-saved/*/generated*/dist/app")
    assert {path.read_text() for path in saved} == {"1\n", "2\n"}


def test_your_empty_folder_is_lent_though_the_agent_has_written_in_it(project):
    project.commit({".gitignore": "logs/\n"})
    (project.root / "logs").mkdir()
    turns(project, "touch work logs/agent")
    run_verified(project, "--auto-commit", "--check=date >logs/check")
    assert len(project.prompts()) == 1


def test_your_file_is_lent_though_the_agent_has_touched_and_staged_it(project):
    project.commit({".gitignore": "lib/\n"})
    project.write({"strict": "Check the library too.\n"})
    turns(project, "touch work strict; git add -A; mkdir lib; touch lib/x")
    project.run("--check=test ! -e strict || test -e lib/x")
    assert "lib/x" in project.prompts()[1] and not project.status()["verified"]


def test_an_agent_that_writes_to_your_database_has_only_used_it(project):
    project.commit({".gitignore": "dev.db\n"})
    project.write({"dev.db": b"\0rows\n"})
    turns(project, "touch work; echo more >>dev.db")
    run_verified(project, "--auto-commit", "--check=grep -q rows dev.db")


def test_a_build_folder_is_no_cache_if_the_checks_never_build_there(project):
    project.commit({".gitignore": "target/\n"})
    turns(project, "touch work; mkdir target; touch target/CACHEDIR.TAG; echo true >target/app")
    assert "target/app" in run_rejected(project, "--worktree", "--check=cat target/app")


def test_a_pass_on_what_checks_made_of_a_deleted_file_is_rejected(project):
    project.commit({".gitignore": "out/\n", "src/main": "", "src/util": ""})
    turns(project, "git mv src/util src/other")
    check = "--check=mkdir -p out; cp src/* out; cat out/util"
    assert "out/util" in run_rejected(project, "--auto-commit", check)


def test_a_page_about_conflicts_may_show_their_markers(project):
    project.commit({"git.md": "# Conflicts\n"})
    turns(project, "printf '<<<<<<< HEAD\\na\\n=======\\nb\\n>>>>>>> main\\n' >>git.md")
    run_verified(project, "--worktree", "--check=true")
