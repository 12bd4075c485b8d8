"""`promote` lands only what passed, and says first what is wrong with it."""

from tests.delivery.support import (
    AT_LIMIT,
    COMMIT_ALL,
    TAMPERED,
    files,
    passes_in_a_clone,
    turns,
)
from tests.support.project import NAME


def test_a_merge_that_passes_only_after_a_check_has_changed_it_does_not_land(project):
    generate, compare = "ls pages >index", "ls pages | cmp - index"
    project.commit({"pages/a": "", "index": "a\n"})
    turns(project, f"touch pages/b; {generate}")
    project.run("--worktree", "--check", generate, "--check", compare)
    project.commit({"pages/c": ""})
    before = project.git("rev-parse", "main")
    if project.treadle("promote", NAME, code=None).code == 0:
        assert passes_in_a_clone(project, compare, "main")
    else:
        assert project.git("rev-parse", "main") == before


def test_a_tampered_track_is_promoted_only_by_force(project):
    turns(project, f"echo changed >README; {COMMIT_ALL}")
    project.run("--worktree", "--protect=README", code=TAMPERED)
    before = project.git("rev-parse", "main")
    assert "--force" in project.treadle("promote", NAME, code=1).err
    assert project.git("rev-parse", "main") == before
    project.treadle("promote", NAME, "--force")
    assert (project.root / "README").read_text() == "changed\n"


def test_the_warning_about_unverified_work_comes_before_the_merge(project):
    project.agent("echo new >added; claim NEXT")
    check = "--check=if [ -e later ]; then gate check; fi"
    project.run("--worktree", check, "--max-iterations=1", code=AT_LIMIT)
    project.commit({"later": ""})
    promote = project.start("promote", NAME)
    project.reached("check")
    assert "verified" in promote.err
    project.open("check")
    promote.wait(0)


def test_simultaneous_promotions_into_one_branch_all_land(project):
    # Checks wait a little for each other, so that their merges are ready at the same moment.
    meet = """if [ -e later ]; then
        touch "$NOTES/met-$$"
        for _ in $(seq 200); do [ $(ls "$NOTES"/met-* | wc -l) -ge 2 ] && break; sleep 0.005; done
    fi"""
    names = ("one", "two")
    project.agent("echo new >$TREADLE_TRACK; claim COMPLETE")
    for name in names:
        project.run("--worktree", "--name", name, "--check", meet)
    project.commit({"later": ""})
    for promote in [project.start("promote", name) for name in names]:
        promote.wait(0)
    assert files(project, "main") == {"README", "later", *names}
    assert project.git("status", "--short") == ""
