"""Snapshots and commits, as a track makes them."""

from tests.support.project import NAME

TWO_ITERATIONS = """
    touch "part-$TREADLE_ITERATION"; [ "$TREADLE_ITERATION" = 1 ] && claim NEXT || claim COMPLETE
"""


def files_at(project, ref):
    return project.git("ls-tree", "--name-only", ref).split()


def test_the_start_and_each_iteration_are_kept_without_touching_index_branch_or_stash(project):
    project.write({"README": "Stashed.\n"})
    project.git("stash", "--quiet")
    project.write({"staged": "", "untracked": "", "README": "Edited.\n"})
    project.git("add", "staged")

    def users_state():
        return (project.root / ".git/index").read_bytes(), project.git("rev-parse", "HEAD", "stash")

    before = users_state()
    project.agent(TWO_ITERATIONS)
    project.run()
    assert users_state() == before
    refs = f"refs/treadle/{NAME}"
    assert project.git("show", f"{refs}/start:README") == "Edited."
    assert files_at(project, f"{refs}/start") == ["README", "staged"]
    assert files_at(project, f"{refs}/iteration-1") == ["README", "part-1", "staged"]
    assert "part-2" in files_at(project, f"{refs}/iteration-2")


def test_an_iteration_that_was_never_accepted_keeps_its_last_claim(project):
    project.agent("touch try-$TREADLE_TURN; claim COMPLETE")
    project.run("--check", "false", "--max-turns", "2", code=10)
    assert files_at(project, f"refs/treadle/{NAME}/iteration-1") == ["README", "try-1", "try-2"]


def test_auto_commit_commits_each_accepted_iteration(project):
    project.agent(TWO_ITERATIONS)
    project.run("--auto-commit", "--check", "touch cache")
    assert files_at(project, "HEAD~") == ["README", "part-1"]
    assert project.git("log", "-1", "--format=%s") == "Mend it (part 2)"
    assert project.git("status", "--porcelain") == "?? cache"


def test_auto_commit_leaves_rejected_work_uncommitted(project):
    project.agent("touch wrong; claim COMPLETE")
    project.run("--auto-commit", "--check", "false", "--max-turns", "1", code=10)
    assert project.git("status", "--porcelain") == "?? wrong"


def test_a_fault_in_git_waits_for_a_person_and_resume_tries_again(project):
    project.agent("mv .git $NOTES/git; claim COMPLETE")
    project.run(code=40)
    assert [item["kind"] for item in project.inbox()] == ["fault"]
    (project.notes / "git").rename(project.root / ".git")
    project.treadle("resume", NAME)
    assert len(project.prompts()) == 1


def test_a_state_folder_inside_the_workspace_is_not_work(project):
    project.agent(TWO_ITERATIONS)
    project.run("--auto-commit", env={"TREADLE_HOME": str(project.root / "state")})
    assert files_at(project, "HEAD") == ["README", "part-1", "part-2"]
