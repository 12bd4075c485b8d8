"""A watch's pull request that conflicts with its base: a real daemon, real git, the fake GitHub."""

import pytest

from tests.app.watches.test_watching import CI
from tests.app.watches.watching import BRANCH, Watching
from tests.support.pushing import freshly_cloned, use_lfs

AGENT = """
[ "$TREADLE_TRACK" != busy ] || gate busy
if grep -q "^<<<<<<<" shared; then echo both >shared; else echo ours >shared; fi
claim COMPLETE"""


@pytest.fixture
def watch(project, github):
    watching = Watching(project, github)
    project.agent(AGENT)
    return watching


def ready(watch, github, *flags):
    github.finished(github.push({"shared": "old\n", "tests/test_old.sh": "true\n"}))
    github.actions.event = "pull_request"
    watch.issue()
    watch.start("--push", *flags)
    assert "is green" in watch.item("pull_request")["summary"]
    return github.tip(BRANCH)


def move_base(project, github, files):
    """As on GitHub itself, so that no branch in the watch's clone has the commit."""
    project.git("switch", "--quiet", "--detach", github.tip("main"))
    project.commit(files)
    project.git("push", "--quiet", github.remote, "HEAD:main")
    project.git("switch", "--quiet", "main")
    return github.tip("main")


def conflict_is_resolved(project, github, watch, *, kills=False):
    check = "sh tests/test_old.sh && ! grep -q old shared"
    ours = ready(watch, github, "--check", check, "--protect", "locked")
    changes = {"shared": "theirs\n", "tests/test_old.sh": "test -e locked\n", "locked": ""}
    base = move_base(project, github, changes)
    for event in ("ConflictRoundStarted", "MergeStarted", "MergeApplied") if kills else ():
        project.recorded(event)
        project.kill_daemon()
        project.start_daemon()

    item, tip = watch.item("pull_request", 2), github.tip(BRANCH)
    assert item["subject"].startswith(f"green/{tip}")
    shown = github.actions.git.run("log", "-1", "--format=%P %s", tip).stdout.decode()
    assert shown.strip() == f"{ours} {base} Merge main into {BRANCH}"
    assert github.actions.git.run("show", f"{tip}:shared").stdout == b"both\n"
    assert github.actions.git.run("diff", "--name-only", base, tip).stdout == b"shared\n"
    assert not watch.pull(2).draft
    assert not project.events("ClaimRejected")
    assert not project.events("PersonNotified")
    assert not watch.items("fault")


@pytest.mark.parametrize("kills", [False, pytest.param(True, marks=pytest.mark.heavy)])
def test_the_agent_merges_a_base_that_has_moved(project, github, watch, kills):
    conflict_is_resolved(project, github, watch, kills=kills)
    _, merging = project.prompts()
    assert "Sum them." in merging
    assert "The conflicts include:\n\n    shared\n" in merging


def test_a_status_does_not_make_a_conflict_ready_and_a_person_may_allow_a_round(
    project, github, watch
):
    github.set_status(ready(watch, github, "--max-rounds", "0"), "cla", "success")
    github.computes_mergeability = False
    move_base(project, github, {"shared": "theirs\n"})
    project.recorded("IssueItemWithdrawn")
    assert watch.status()["board"][0]["detail"] == "PR #2, checking for conflicts"

    github.computes_mergeability = True
    item = watch.item("unresolved")
    assert "conflicts with main" in item["summary"]
    assert (len(watch.items("pull_request")), len(project.prompts())) == (1, 1)
    project.treadle("approve", item["id"])
    assert not github.conflicts(watch.pull(2))


@pytest.mark.heavy
def test_markers_an_abort_and_a_rebase_are_each_rejected(project, github, watch):
    ours = ready(watch, github)
    project.agent(f"""
base=$(git rev-parse refs/treadle/$TREADLE_TRACK/merged)
if grep -q "correction.*markers are left" "$PROMPT"; then git merge --abort
elif grep -q "correction.*was abandoned" "$PROMPT"; then git rebase -Xtheirs $base
elif grep -q "correction.*must not be rewritten" "$PROMPT"; then
    git reset --hard {ours}; git merge $base || echo both >shared; git commit -am Resolve
fi
claim COMPLETE""")
    base = move_base(project, github, {"shared": "theirs\n"})
    watch.pull(2)
    assert len(project.events("ClaimRejected")) == 3
    for correction in project.prompts()[2:]:
        assert "it is yours to finish" in correction
        assert "finish or abort" not in correction
    assert project.git("log", "-1", "--format=%P", github.tip(BRANCH)).split() == [ours, base]


@pytest.mark.heavy
def test_a_merge_that_turns_red_is_repaired_and_may_conflict_again(project, github, watch):
    ready(watch, github, "--check", "test -s shared", "--protect", "ci.sh")
    project.agent(
        f'grep -q "fixed is missing" "$PROMPT" && touch fixed && claim COMPLETE ||\n{{ {AGENT}; }}'
    )
    move_base(project, github, {"shared": "theirs\n", "ci.sh": CI})
    assert "is green" in watch.item("pull_request", 2)["summary"]
    base = move_base(project, github, {"shared": "again\n"})
    assert "is green" in watch.item("pull_request", 3)["summary"]
    changed = github.actions.git.run("diff", "--name-only", base, github.tip(BRANCH)).stdout
    assert changed.split() == [b"fixed", b"shared"]
    assert not project.events("ClaimRejected")
    assert not watch.pull(3).draft


@pytest.mark.heavy
def test_markers_in_a_large_files_pointer_are_not_pushed_as_the_file(project, github, watch):
    github.script("success", "success", "success", "success")  # It could not get large files.
    use_lfs(project)
    project.agent("echo ours >old.bin; claim COMPLETE")
    ready(watch, github)
    project.agent("""
if grep -q "correction 3" "$PROMPT"; then echo both >old.bin
elif grep -q "correction 2" "$PROMPT"; then git commit -m Merge
elif grep -q "correction 1" "$PROMPT"; then git add old.bin
fi
claim COMPLETE""")
    move_base(project, github, {"old.bin": "theirs\n"})
    watch.pull(2)
    assert freshly_cloned(project, github.remote, BRANCH, "old.bin") == "both\n"
    assert len(project.events("ClaimRejected")) == 3
