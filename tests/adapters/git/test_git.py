import os
import shutil
import subprocess
import sys

import pytest

from tests.support.project import write_script
from treadle.adapters.git import git
from treadle.adapters.git.git import Git, GitError, locate
from treadle.errors import TransientError


def test_a_clean_root_is_located(repo):
    assert locate(repo.root, repo.environment) == (repo.root, "", "main", False)


def test_a_subfolder_is_located_through_a_symlink_and_sees_changes_elsewhere(repo):
    (repo.root / "src/deep ").mkdir(parents=True)
    (repo.home / "link").symlink_to(repo.root / "src/deep ")
    repo.git("config", "status.showUntrackedFiles", "no")
    repo.git("checkout", "--detach")
    repo.write("notes.txt")
    assert locate(repo.home / "link", repo.environment) == (repo.root, "src/deep ", None, True)


def test_locating_does_not_refresh_the_users_index(repo):
    os.utime(repo.root / "app.py", (1, 1))
    before = (repo.root / ".git/index").read_bytes()
    assert not locate(repo.root, repo.environment).dirty
    assert (repo.root / ".git/index").read_bytes() == before


def test_variables_inherited_from_a_hook_do_not_redirect_git(repo):
    inherited = dict.fromkeys(["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"], str(repo.home / "x"))
    assert locate(repo.root, repo.environment | inherited) == (repo.root, "", "main", False)


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        (".", "not in a git repository.*git init"),
        ("bare", "bare repository.*Clone"),
        ("new", "no commit yet.*git commit"),
        ("project/.git", "git's own folder"),
        ("missing", "No such file"),
    ],
)
def test_a_folder_where_no_track_can_work_is_named(repo, folder, words):
    repo.git("init", "--bare", "../bare")
    repo.git("init", "../new")
    with pytest.raises(GitError, match=words) as raised:
        locate(repo.home / folder, repo.environment)
    assert str(repo.home / folder) in str(raised.value)


def test_missing_git_is_named(repo):
    with pytest.raises(GitError, match="git was not found"):
        locate(repo.root, {"PATH": str(repo.home)})


def test_a_failure_carries_gits_own_words(repo):
    with pytest.raises(GitError, match=r"git cat-file failed in .*Not a valid object name nothing"):
        Git(repo.root, repo.environment).run("cat-file", "-p", "nothing")


def test_git_runs_outside_our_process_group(repo):
    alias = f"alias.session=!'{sys.executable}' -c 'import os; print(os.getsid(0))'"
    session = Git(repo.root, repo.environment).run("session", settings=[alias]).stdout
    assert int(session) != os.getsid(0)


def test_a_git_that_hangs_is_ended_and_leaves_no_lock(repo, monkeypatch):
    monkeypatch.setattr(git, "TIMEOUT_SECONDS", 0.2)
    repo.write(".gitattributes", "* filter=hang")
    with pytest.raises(GitError, match=r"ended after 0\.2 s"):
        Git(repo.root, repo.environment).run("add", ".", settings=["filter.hang.clean=sleep 600"])
    assert not list(repo.root.glob(".git/*.lock"))


def test_importing_the_workspace_does_not_import_trio():
    script = "import sys, treadle.adapters.git.snapshots; print('trio' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"


def test_a_git_that_ignores_settings_in_the_environment_is_refused(project):
    def pose_as(version):
        real = f'exec {shutil.which("git")} "$@"'
        script = f'case "$*" in *--version) echo "git version {version}";; *) {real};; esac'
        write_script(project.bin / "git", script)

    pose_as("2.31.0 (Apple Git-130)")
    assert locate(project.root, project.environment).branch == "main"
    pose_as("2.30.2")
    assert "needs 2.31 or later" in project.run(code=1).err
    assert "needs 2.31 or later" in project.treadle("doctor", code=1).out


def test_ctrl_c_does_not_wait_for_a_slow_git(repo):
    runner, gate = Git(repo.root, repo.environment), repo.home / "gate"
    # Its input ends only once Treadle is waiting for it.
    slow = f"cat >/dev/null; kill -INT {os.getpid()}; until [ -e '{gate}' ]; do sleep 0.02; done"
    try:
        with pytest.raises(KeyboardInterrupt):
            runner.run("slow", feed=b"", settings=[f"alias.slow=!{slow}"])
    finally:
        gate.touch()


def test_gits_folders_are_those_that_git_names(repo):
    repo.git("worktree", "add", "--quiet", linked := repo.home / "linked")
    (linked / "deep").mkdir()
    for folder in (repo.root, linked, linked / "deep", repo.root / ".git"):
        found = Git(folder, repo.environment)
        named = map(found.path, ("--absolute-git-dir", "--git-common-dir"))
        assert [found.own_folder, found.common_folder] == [*named]


@pytest.mark.parametrize(("said", "is_transient"), [("denied", False), ("timed out", True)])
def test_an_error_has_no_secret_and_tells_an_outage_from_a_refusal(repo, said, is_transient):
    signed_in = Git(repo.root, repo.environment | {"MY_TOKEN": "open-sesame-1234"})
    with pytest.raises(GitError, match=said) as raised:
        signed_in.run("send", settings=[f"alias.send=!echo $MY_TOKEN {said} >&2; false"])
    assert "sesame" not in str(raised.value)
    assert isinstance(raised.value, TransientError) is is_transient
