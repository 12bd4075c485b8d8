import os
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from tests.adapters.git.repository import Repository
from tests.support.waiting import wait_until
from treadle.adapters.git import branch, ledger, trees
from treadle.adapters.git.git import Git, GitError


@pytest.fixture
def workspace(repo):
    return repo.workspace()


@pytest.fixture
def unprivileged():
    """A repository whose git obeys file permissions, which root's would not."""
    with tempfile.TemporaryDirectory() as name:
        if os.geteuid():
            yield Repository.create(Path(name))
            return
        os.chown(name, 65534, -1)
        os.setresuid(65534, 65534, 0)
        try:
            yield Repository.create(Path(name))
        finally:
            os.setresuid(0, 0, 0)


def commit(workspace, message="Work"):
    tree, head, _ = workspace.snapshot()
    return workspace.commit(tree, message, head).commit


def written_by(author, repo, workspace, files):
    """Give the names in the snapshot that follows."""
    workspace.ledger.timeline.hand_to(author)
    for name, content in files.items():
        repo.write(name, content)
    return repo.names(workspace.snapshot().tree)


# Snapshots


def test_a_snapshot_holds_uncommitted_work_and_leaves_the_users_state_alone(repo, workspace):
    repo.write("gone.py")
    repo.commit()
    (repo.root / "gone.py").unlink()
    repo.write("app.py", "staged")
    repo.git("add", "app.py")
    repo.write("app.py", "edited")
    repo.write("new/file.py")
    before = (repo.root / ".git/index").read_bytes(), repo.git("for-each-ref")
    tree, head, _ = workspace.snapshot()
    assert repo.names(tree) == {"app.py", "new/file.py"}
    assert repo.show(tree, "app.py") == "edited"
    assert head == repo.git("rev-parse", "HEAD")
    assert ((repo.root / ".git/index").read_bytes(), repo.git("for-each-ref")) == before


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_a_file_leaves_the_snapshots_once_it_is_ignored(repo, workspace, rules):
    repo.write("build/out")
    assert "build/out" in repo.names(workspace.snapshot().tree)
    repo.write(rules, "build/\napp.py")
    assert repo.names(workspace.snapshot().tree) - {rules} == {"app.py"}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("seeded", [False, True])
def test_flags_in_the_users_index_hide_nothing(repo, workspace, flag, seeded):
    if seeded:
        workspace.snapshot()
    repo.git("update-index", flag, "app.py")
    repo.write("app.py", "hidden")
    assert repo.show(workspace.snapshot().tree, "app.py") == "hidden"


def test_an_edit_of_the_same_size_in_the_same_instant_is_seen(repo, workspace):
    for number in range(100, 115):
        repo.write("app.py", str(number))
        assert repo.show(workspace.snapshot().tree, "app.py") == str(number)


def test_what_a_dead_host_left_is_in_nobodys_way_and_is_tidied_in_time(repo, monkeypatch):
    first = repo.workspace().snapshot()
    for name in ["index.lock", "draft-dead", "draft-dead.lock"]:
        (repo.scratch / name).touch()
    repo.write(".git/index.lock")
    assert repo.workspace().snapshot() == first
    assert len(list(repo.scratch.glob("draft-dead*"))) == 2
    monkeypatch.setattr(trees, "ABANDONED_SECONDS", -1)
    repo.workspace().snapshot()
    assert not list(repo.scratch.glob("draft-dead*"))


def test_snapshots_survive_a_torn_private_index_and_pruned_objects(repo, workspace):
    draft = repo.write("draft.txt", "unkept")
    os.utime(draft, (1, 1))
    first = workspace.snapshot()
    workspace.index.path.write_bytes(b"torn")
    assert workspace.snapshot() == first
    repo.git("gc", "--quiet", "--prune=now")
    repo.write("app.py", "two")
    assert repo.show(workspace.snapshot().tree, "draft.txt") == "unkept"


def test_a_repository_without_an_index_or_with_a_split_one_works(repo):
    tree = repo.git("rev-parse", "HEAD^{tree}")
    repo.git("update-index", "--split-index")
    assert repo.workspace().snapshot().tree == tree
    (repo.root / ".git/index").unlink()
    assert repo.workspace().snapshot().tree == tree


def test_files_outside_a_sparse_checkout_are_not_taken_for_deleted(repo, workspace):
    repo.write("near/a")
    repo.write("far/b")
    repo.commit()
    repo.git("sparse-checkout", "set", "near")
    tree = workspace.snapshot().tree
    assert repo.names(tree) == {"app.py", "near/a", "far/b"}
    assert workspace.snapshot().tree == tree


def test_a_folder_with_a_tracked_but_ignored_file_may_become_a_link(repo, workspace):
    placeholder = repo.write("data/.keep")
    repo.commit()
    repo.write(".git/info/exclude", "data/*")
    placeholder.parent.rename(repo.home / "disk")
    placeholder.parent.symlink_to(repo.home / "disk")
    assert repo.names(workspace.snapshot().tree) == {"app.py", "data"}


def test_a_linked_worktree_has_its_own_snapshots(repo):
    repo.git("worktree", "add", "-b", "side", "../linked")
    linked = Repository(repo.home / "linked", repo.home)
    linked.write("side.py")
    linked.commit()
    expected = (*linked.git("rev-parse", "HEAD^{tree}", "HEAD").split(), {})
    assert linked.workspace().snapshot() == expected


def test_a_submodule_counts_by_its_commit(repo, workspace):
    library = Repository.create(repo.home, "library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    before = workspace.snapshot().tree
    inner = Repository(repo.root / "lib", repo.home)
    inner.write("more.py")
    inner.commit()
    after = workspace.snapshot().tree
    assert after != before
    assert repo.git("rev-parse", f"{after}:lib") == inner.git("rev-parse", "HEAD")


def test_work_that_git_cannot_store_is_an_error_not_a_stale_tree(unprivileged):
    workspace = unprivileged.workspace()
    workspace.snapshot()
    unprivileged.write("app.py", "two")
    for folder in (unprivileged.root / ".git/objects").glob("**/"):
        folder.chmod(0o555)
    with pytest.raises(GitError, match="insufficient permission"):
        workspace.snapshot()


def test_an_unusable_scratch_folder_is_named(repo, workspace):
    repo.scratch.touch()
    with pytest.raises(GitError, match=f"cannot keep snapshots in {repo.scratch}"):
        workspace.snapshot()


def test_an_ignored_file_is_work_for_as_long_as_git_tracks_it(repo, workspace):
    repo.write(".git/info/exclude", "*.o")
    repo.write("a.o")
    assert repo.names(workspace.snapshot().tree) == {"app.py"}
    repo.git("add", "--force", "a.o")
    repo.write("a.o", "edited")
    assert repo.show(workspace.snapshot().tree, "a.o") == "edited"
    repo.git("reset")
    assert repo.names(workspace.snapshot().tree) == {"app.py"}


def test_a_file_that_cannot_be_read_is_left_as_it_was(unprivileged):
    unprivileged.write("locked", mode=0)
    unprivileged.write("work.py")
    unprivileged.write("app.py", "unreadable", mode=0)
    tree = unprivileged.workspace().snapshot().tree
    assert unprivileged.names(tree) == {"app.py", "work.py"}
    assert unprivileged.show(tree, "app.py") == "one"


@pytest.mark.parametrize("after_work", [False, True])
def test_a_filter_goes_with_the_attributes_that_named_it(repo, workspace, after_work):
    repo.git("config", "filter.large.clean", "echo pointer")
    repo.write(".gitattributes", "*.csv filter=large\n")
    repo.write("data.csv", "old")
    repo.commit()
    workspace.snapshot()
    (repo.root / ".gitattributes").unlink()
    repo.write("data.csv", "real")
    assert (
        repo.show(workspace.take(rewrite=False, after_work=after_work).tree, "data.csv") == "real"
    )


def test_a_change_takes_three_processes_and_none_takes_one(repo, workspace, monkeypatch):
    repo.write("app.py", "first")
    workspace.snapshot()
    repo.write("app.py", "two")
    started, start = [], Git.start
    monkeypatch.setattr(Git, "start", lambda *a, **k: started.append(a) or start(*a, **k))
    workspace.git.point("refs/treadle/fix/iteration-1", workspace.snapshot().tree)
    assert len(started) == 3
    workspace.snapshot()
    assert len(started) == 4


# Whose files are


def test_odd_names_are_known_to_the_next_host_and_match_only_themselves(repo, workspace):
    odd = ["*", "[a]", "a?p.py", ":(top)x", "!x", "#x", "-x", "a\nb", "end ", "é", "\\xff", "\\"]
    if sys.platform == "linux":  # Elsewhere a name must be UTF-8.
        odd += [os.fsdecode(b"\xff"), os.fsdecode(b"\\\xfe/in")]
    assert written_by("check", repo, workspace, dict.fromkeys(odd, "made")) == {"app.py"}
    files = dict.fromkeys(["a", *odd], "made")
    assert written_by("agent", repo, repo.workspace(), files) == {"app.py", "a"}
    files = dict.fromkeys(odd, "changed")
    assert written_by("agent", repo, repo.workspace(), files) == {"app.py", "a", *odd}


def test_a_file_stays_the_agents_when_a_check_rewrites_it(repo, workspace):
    written_by("agent", repo, workspace, {"new.py": "x=1"})
    assert "new.py" in written_by("check", repo, repo.workspace(), {"new.py": "x = 1"})


def test_what_an_older_log_lists_as_made_by_checks_stays_out(repo):
    for name in ["report.xml", "cache/x", "src/report.xml"]:
        repo.write(name)
    tree = repo.workspace(check_artifacts=["report.xml", "cache/"]).snapshot().tree
    assert repo.names(tree) == {"app.py", "src/report.xml"}


def test_new_files_past_the_bounds_are_work_only_once_they_are_added(repo, workspace, monkeypatch):
    monkeypatch.setattr(ledger, "MAX_FILE", 10)
    monkeypatch.setattr(ledger, "MAX_NEW", 15)
    files = {"small": "1", "medium": "8" * 8, "too-many": "9" * 9, "large": "x" * 11}
    assert written_by("agent", repo, workspace, files) == {"app.py", "small", "medium"}
    repo.git("add", "large")
    assert "large" in repo.names(workspace.snapshot().tree)


def test_an_edit_that_is_undone_and_a_file_that_is_deleted_leave_no_trace(repo, workspace):
    doomed = repo.write("doomed")
    workspace.snapshot()
    repo.write("app.py", "two")
    assert repo.show(workspace.snapshot().tree, "app.py") == "two"
    repo.write("app.py", "one")
    doomed.unlink()
    assert workspace.snapshot().tree == repo.git("rev-parse", "HEAD^{tree}")


# Keeping and committing


def test_a_kept_tree_outlives_garbage_collection(repo, workspace):
    draft = repo.write("draft.txt", "precious")
    tree = workspace.snapshot().tree
    for _ in range(2):
        workspace.git.point("refs/treadle/fix/start", tree)
    draft.unlink()
    repo.git("gc", "--quiet", "--prune=now")
    assert repo.show("refs/treadle/fix/start", "draft.txt") == "precious"


def test_a_commit_holds_the_snapshots_tree_and_is_made_once(repo, workspace):
    repo.write("new.py")
    tree, head, _ = workspace.snapshot()
    repo.write("later.py")
    made, _ = workspace.commit(tree, "# Iteration 1 ✓", head)
    assert workspace.commit(tree, "# Iteration 1 ✓", head) == (None, True)
    assert repo.git("log", "-1", "--format=%H %T %s") == f"{made} {tree} # Iteration 1 ✓"
    assert repo.git("status", "--short") == "?? later.py"


def test_a_commit_does_not_undo_one_that_came_in_between(repo, workspace):
    repo.write("app.py", "two")
    tree, head, _ = workspace.snapshot()
    repo.write("mine.py")
    repo.git("add", "mine.py")
    repo.git("commit", "--message=Mine")
    assert not workspace.commit(tree, "Work", head).exact
    assert (repo.names("HEAD"), repo.show("HEAD", "app.py")) == ({"app.py", "mine.py"}, "two")


def test_no_hook_or_monitor_runs(repo, workspace):
    script = f"#!/bin/sh\ntouch '{repo.home}/ran'\nexit 1\n"
    for hook in ["pre-commit", "post-commit", "reference-transaction", "post-index-change"]:
        program = str(repo.write(f".git/hooks/{hook}", script, mode=0o755))
    repo.git("config", "core.fsmonitor", program)
    repo.write("app.py", "two")
    workspace.git.point("refs/treadle/fix/start", workspace.snapshot().tree)
    assert commit(workspace)
    assert not (repo.home / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "variables", "author"),
    [
        ("", {}, "Treadle <treadle@localhost>"),
        ("[user]\nname = Me\nemail = me@example.com", {}, "Me <me@example.com>"),
        ("[user]\nname = Me", {}, "Me <treadle@localhost>"),
        ("", {"GIT_AUTHOR_NAME": "Me", "EMAIL": "me@example.com"}, "Me <me@example.com>"),
    ],
)
def test_treadle_signs_its_name_only_where_git_has_none(repo, settings, variables, author):
    repo.write("../.gitconfig", settings)
    repo.write("app.py", "two")
    commit(repo.workspace(**variables))
    assert repo.git("log", "-1", "--format=%an <%ae>") == author


def test_a_commit_waits_for_another_git_but_never_takes_its_lock(repo, workspace, monkeypatch):
    lock = repo.write(".git/index.lock")
    repo.write("app.py", "two")
    with monkeypatch.context() as patch, pytest.raises(GitError, match=r"index\.lock"):
        patch.setattr(branch, "LOCK_SECONDS", 0)
        commit(workspace)
    assert lock.exists()
    threading.Timer(0.05, lock.unlink).start()
    assert commit(workspace) == repo.git("rev-parse", "HEAD")


# What a check leaves


def noted_after(repo, workspace, files):
    """Give the files that are known to be a check's, once it has written these."""
    timeline = workspace.ledger.timeline
    workspace.snapshot()
    scanned = timeline.now()
    wait_until(lambda: timeline.now() > scanned)
    began = timeline.now()
    timeline.hand_to("check")
    for name, content in files.items():
        repo.write(name, content)
    workspace.scanner.note_untracked(began)
    outside = workspace.ledger.entries.outside
    return {path: note.stamp[0] for path, note in outside.items() if note.author == "check"}


@pytest.mark.parametrize("folder", ["", "src/deep/", "empty/", "logs/", "new/er/", "moved/in/"])
def test_a_checks_new_file_is_noted_wherever_it_lies(repo, workspace, folder):
    repo.write(".gitignore", "*.log\n")
    repo.write("src/deep/a.py")
    repo.commit()
    repo.write("logs/old.log")
    (repo.root / "empty").mkdir()
    (repo.root / "moved").mkdir()
    assert noted_after(repo, workspace, {}) == {}
    (repo.root / "moved/in").mkdir()
    assert noted_after(repo, workspace, {f"{folder}report": "1"}) == {f"{folder}report": 1}
    assert noted_after(repo, workspace, {f"{folder}report": "22"}) == {f"{folder}report": 2}


def test_git_lists_nothing_after_a_check_that_writes_only_where_it_is_ignored(
    repo, workspace, monkeypatch
):
    repo.write(".gitignore", "build/\n")
    repo.commit()
    repo.write("build/first")
    noted_after(repo, workspace, {})
    monkeypatch.setattr(workspace, "snapshot", lambda: None)
    monkeypatch.setattr(Git, "start", lambda *_, **__: pytest.fail("git was run"))
    assert noted_after(repo, workspace, {"build/second": "2"}) == {}
