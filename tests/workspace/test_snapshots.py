import os
import sys
import tempfile
import threading
from pathlib import Path

import msgspec
import pytest

from tests.workspace.repository import Repository
from treadle.workspace import index, snapshots
from treadle.workspace.git import Git, GitError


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
    tree, head, branch = workspace.snapshot([])
    assert repo.names(tree) == {"app.py", "new/file.py"}
    assert repo.show(tree, "app.py") == "edited"
    assert (head, branch) == (repo.git("rev-parse", "HEAD"), "main")
    assert ((repo.root / ".git/index").read_bytes(), repo.git("for-each-ref")) == before


def test_head_and_branch_follow_the_agent(repo, workspace):
    commit = workspace.snapshot([]).head
    repo.git("checkout", "-b", "fix/it")
    assert workspace.snapshot([])[1:] == (commit, "fix/it")
    repo.git("pack-refs", "--all")
    assert workspace.snapshot([])[1:] == (commit, "fix/it")
    repo.git("checkout", "--detach")
    assert workspace.snapshot([])[1:] == (commit, None)
    repo.git("checkout", "--orphan", "blank")
    assert workspace.snapshot([])[1:] == (None, "blank")


def test_litter_is_left_out_on_top_of_every_kind_of_ignored_file(repo, workspace):
    repo.write("../.config/git/ignore", "*.swp")
    repo.write(".gitignore", "*.o\n!report.xml\nold/")
    for name in ["a.swp", "a.o", "report.xml", "cache/x", "old/x", "src/report.xml"]:
        repo.write(name)
    tree = workspace.snapshot(["report.xml", "cache/", "old/", "vanished"]).tree
    assert repo.names(tree) == {".gitignore", "app.py", "src/report.xml"}


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_a_file_leaves_the_snapshots_once_it_is_ignored(repo, workspace, rules):
    repo.write("build/out")
    assert "build/out" in repo.names(workspace.snapshot([]).tree)
    repo.write(rules, "build/\napp.py")
    assert repo.names(workspace.snapshot([]).tree) - {rules} == {"app.py"}


def test_an_excluded_file_is_work_for_as_long_as_git_tracks_it(repo, workspace):
    repo.write(".git/info/exclude", "*.o")
    for name in ["a.o", "out/kept", "out/junk"]:
        repo.write(name)
    assert repo.names(workspace.snapshot(["out/"]).tree) == {"app.py"}
    repo.git("add", "--force", "a.o", "out/kept")
    assert repo.names(workspace.snapshot(["out/"]).tree) == {"app.py", "a.o", "out/kept"}
    repo.write("out/kept", "edited")
    assert repo.show(workspace.snapshot(["out/"]).tree, "out/kept") == "edited"
    repo.git("reset")
    assert repo.names(workspace.snapshot(["out/"]).tree) == {"app.py"}


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("seeded", [False, True])
def test_flags_in_the_users_index_hide_nothing(repo, workspace, flag, seeded):
    if seeded:
        workspace.snapshot([])
    repo.git("update-index", flag, "app.py")
    repo.write("app.py", "hidden")
    assert repo.show(workspace.snapshot([]).tree, "app.py") == "hidden"


def test_an_edit_of_the_same_size_in_the_same_instant_is_seen(repo, workspace):
    for number in range(100, 115):
        repo.write("app.py", str(number))
        assert repo.show(workspace.snapshot([]).tree, "app.py") == str(number)


def test_what_a_dead_host_left_is_in_nobodys_way_and_is_tidied_in_time(repo, monkeypatch):
    first = repo.workspace().snapshot([])
    for name in ["index.lock", "draft-dead", "draft-dead.lock"]:
        (repo.scratch / name).touch()
    repo.write(".git/index.lock")
    assert repo.workspace().snapshot([]) == first
    assert len(list(repo.scratch.glob("draft-*"))) == 2
    monkeypatch.setattr(index, "ABANDONED_SECONDS", -1)
    repo.workspace().snapshot([])
    assert not list(repo.scratch.glob("draft-*"))


def test_snapshots_survive_a_torn_private_index_and_pruned_objects(repo, workspace):
    draft = repo.write("draft.txt", "unkept")
    os.utime(draft, (1, 1))
    first = workspace.snapshot([])
    (repo.scratch / "index").write_bytes(b"torn")
    assert workspace.snapshot([]) == first
    repo.git("gc", "--quiet", "--prune=now")
    assert repo.show(workspace.snapshot([]).tree, "draft.txt") == "unkept"


def test_a_repository_without_an_index_or_with_a_split_one_works(repo):
    tree = repo.git("rev-parse", "HEAD^{tree}")
    repo.git("update-index", "--split-index")
    assert repo.workspace().snapshot([]).tree == tree
    (repo.root / ".git/index").unlink()
    (repo.scratch / "index").unlink()
    assert repo.workspace().snapshot([]).tree == tree


def test_files_outside_a_sparse_checkout_are_not_taken_for_deleted(repo, workspace):
    repo.write("near/a")
    repo.write("far/b")
    repo.commit()
    repo.git("sparse-checkout", "set", "near")
    tree = workspace.snapshot([]).tree
    assert repo.names(tree) == {"app.py", "near/a", "far/b"}
    assert workspace.sweep([]) == ((), tree)


def test_an_empty_work_tree_has_a_snapshot_and_nothing_to_commit(repo, workspace):
    repo.git("rm", "app.py")
    repo.commit()
    for litter in ([], ["out/"]):
        assert repo.names(workspace.snapshot(litter).tree) == set()
        assert workspace.commit("Work", litter) is None


def test_a_folder_with_a_tracked_but_ignored_file_may_become_a_link(repo, workspace):
    placeholder = repo.write("data/.keep")
    repo.commit()
    repo.write(".git/info/exclude", "data/*")
    placeholder.parent.rename(repo.home / "disk")
    placeholder.parent.symlink_to(repo.home / "disk")
    assert repo.names(workspace.snapshot([]).tree) == {"app.py", "data"}


def test_a_linked_worktree_has_its_own_snapshots(repo):
    repo.git("worktree", "add", "-b", "side", "../linked")
    linked = Repository(repo.home / "linked", repo.home)
    linked.write("side.py")
    linked.commit()
    expected = (*linked.git("rev-parse", "HEAD^{tree}", "HEAD").split(), "side")
    assert linked.workspace().snapshot([]) == expected


def test_a_submodule_counts_by_its_commit(repo, workspace):
    library = Repository.create(repo.home, "library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    before = workspace.snapshot([]).tree
    inner = Repository(repo.root / "lib", repo.home)
    inner.write("more.py")
    inner.commit()
    after = workspace.snapshot([]).tree
    assert after != before
    assert repo.git("rev-parse", f"{after}:lib") == inner.git("rev-parse", "HEAD")


def test_what_git_cannot_take_in_is_skipped_and_is_not_litter(unprivileged):
    repo = unprivileged
    repo.git("init", "nested")
    repo.write("nested/file")
    repo.write("locked", mode=0)
    repo.write("work.py")
    repo.write("forced.o")
    repo.git("add", "forced.o")
    repo.write(".git/info/exclude", "*.o")
    repo.write("forced.o", "unreadable", mode=0)
    tree = repo.workspace().snapshot([]).tree
    assert repo.names(tree) == {"app.py", "work.py", "forced.o"}
    assert repo.workspace().sweep([]) == ((), tree)


def test_work_that_git_cannot_store_is_an_error_not_a_stale_tree(unprivileged):
    workspace = unprivileged.workspace()
    workspace.snapshot([])
    unprivileged.write("app.py", "two")
    for folder in (unprivileged.root / ".git/objects").glob("**/"):
        folder.chmod(0o555)
    with pytest.raises(GitError, match="insufficient permission"):
        workspace.snapshot([])


def test_an_unusable_scratch_folder_is_named(repo, workspace):
    repo.scratch.touch()
    with pytest.raises(GitError, match=f"cannot keep snapshots in {repo.scratch}"):
        workspace.snapshot([])


def test_a_quiet_iteration_takes_three_processes(repo, workspace, monkeypatch):
    workspace.snapshot([])
    repo.write("app.py", "two")
    started, run = [], Git.run
    monkeypatch.setattr(Git, "run", lambda *a, **k: started.append(a) or run(*a, **k))
    workspace.snapshot([])
    workspace.keep("refs/treadle/fix/iteration-1", workspace.sweep([]).tree)
    assert len(started) == 3


# Sweeping


def test_a_sweep_names_what_checks_left_and_gives_the_same_answer_again(repo, workspace):
    repo.write("src/work.py")
    repo.write("old.log")
    tree = workspace.snapshot(["old.log"]).tree
    for name in ["src/cache/a", "src/cache/deep/b", "report.xml"]:
        repo.write(name)
    expected = (("report.xml", "src/cache/"), tree)
    assert workspace.sweep(["old.log"]) == workspace.sweep(["old.log"]) == expected
    assert repo.workspace().sweep(["old.log"]) == expected
    assert workspace.snapshot(["old.log", *expected[0]]).tree == tree


def test_a_sweep_sees_work_that_a_check_edited_or_deleted(repo, workspace):
    doomed = repo.write("doomed")
    workspace.snapshot([])
    repo.write("app.py", "two")
    assert repo.show(workspace.sweep([]).tree, "app.py") == "two"
    repo.write("app.py", "one")
    doomed.unlink()
    assert workspace.sweep([]) == ((), repo.git("rev-parse", "HEAD^{tree}"))


def test_odd_names_pass_through_json_and_match_only_themselves(repo, workspace):
    odd = ["*", "[a]", "a?p.py", ":(top)x", "!x", "#x", "-x", "a\nb", "end ", "é", "\\xff", "\\"]
    if sys.platform == "linux":  # Elsewhere a name must be UTF-8.
        odd += [os.fsdecode(b"\xff"), os.fsdecode(b"\\\xfe/in")]
    workspace.snapshot([])
    for name in odd:
        repo.write(name)
    litter = msgspec.json.decode(msgspec.json.encode(workspace.sweep([]).litter))
    assert len(litter) == len(odd)
    repo.write("a")
    tree = workspace.snapshot(litter).tree
    assert repo.names(tree) == {"app.py", "a"}
    assert workspace.sweep(litter) == ((), tree)
    assert repo.names(workspace.snapshot([]).tree) == {"app.py", "a", *odd}


def test_litter_past_the_limit_counts_as_work(repo, workspace, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_LITTER", 3)
    workspace.snapshot(["old"])
    for name in "abc":
        repo.write(name)
    litter, tree = workspace.sweep(["old"])
    assert (litter, repo.names(tree)) == (("a", "b"), {"app.py", "c"})


# Keeping and committing


def test_a_kept_tree_outlives_garbage_collection(repo, workspace):
    draft = repo.write("draft.txt", "precious")
    tree = workspace.snapshot([]).tree
    for _ in range(2):
        workspace.keep("refs/treadle/fix/start", tree)
    draft.unlink()
    repo.git("gc", "--quiet", "--prune=now")
    assert repo.show("refs/treadle/fix/start", "draft.txt") == "precious"


def test_a_commit_holds_the_snapshots_work_and_is_made_once(repo, workspace):
    repo.write("out/kept")
    repo.git("add", "out/kept")
    repo.git("init", "nested")
    for name in ["app.py", "new.py", "out/kept", "out/junk"]:
        repo.write(name, "two")
    tree = workspace.snapshot(["out/"]).tree
    commit = workspace.commit("# Iteration 1 ✓", ["out/"])
    assert workspace.commit("# Iteration 1 ✓", ["out/"]) is None
    assert repo.git("log", "-1", "--format=%H %T %s") == f"{commit} {tree} # Iteration 1 ✓"


def test_no_hook_monitor_or_signer_runs(repo, workspace):
    script = f"#!/bin/sh\ntouch '{repo.home}/ran'\nexit 1\n"
    for hook in ["pre-commit", "post-commit", "reference-transaction", "post-index-change"]:
        program = str(repo.write(f".git/hooks/{hook}", script, mode=0o755))
    repo.git("config", "core.fsmonitor", program)
    repo.git("config", "gpg.program", program)
    repo.git("config", "commit.gpgSign", "true")
    repo.write("app.py", "two")
    workspace.keep("refs/treadle/fix/start", workspace.snapshot([]).tree)
    assert workspace.commit("Work", [])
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
    repo.workspace(**variables).commit("Work", [])
    assert repo.git("log", "-1", "--format=%an <%ae>") == author


def test_a_commit_waits_for_another_git_but_never_takes_its_lock(repo, workspace, monkeypatch):
    lock = repo.write(".git/index.lock")
    repo.write("app.py", "two")
    with monkeypatch.context() as patch, pytest.raises(GitError, match=r"index\.lock"):
        patch.setattr(snapshots, "LOCK_SECONDS", 0)
        workspace.commit("Work", [])
    assert lock.exists()
    threading.Timer(0.05, lock.unlink).start()
    assert workspace.commit("Work", []) == repo.git("rev-parse", "HEAD")
