import shlex
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.state import Track
from treadle.adapters.git.git import GitError
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.worktrees import LinkedTree

# The first fetch finds things as another track's `git worktree add` leaves them for a moment.
HALF_MADE = """
import pathlib, shutil
if (record := pathlib.Path("worktrees/other")).exists():
    shutil.rmtree(record)
else:
    record.mkdir(parents=True)
    for name, text in ("gitdir", "/other/.git"), ("commondir", "../.."), ("HEAD", "0" * 40):
        (record / name).write_text(text + "\\n")
"""


@pytest.fixture
def clone(project):
    folder = project.root.with_name("clone.git")
    project.git("init", "--quiet", "--bare", "--template=", str(folder))
    clone = Repository(folder, project.environment)
    clone.run("config", "remote.origin.url", str(project.root))
    return clone


def fetch(clone, meanwhile="true"):
    clone.run("config", "remote.origin.uploadpack", f"{meanwhile}; git upload-pack")
    Remote(clone, "origin").fetch("main", "refs/fetched")
    return clone.commit("refs/fetched")


def test_a_fetch_outlasts_a_worktree_that_is_being_made(project, clone):
    rival = shlex.join([sys.executable, "-c", HALF_MADE])
    assert fetch(clone, rival) == project.git("rev-parse", "main")


def test_fetches_into_one_ref_at_once_all_succeed(project, clone):
    with ThreadPoolExecutor(4) as pool:
        for number in range(5):
            project.commit({"news": str(number)})
            [seen] = set(pool.map(Remote.fetch_branches, [Remote(clone, "origin")] * 4))
            assert clone.commit(f"{seen}main") == project.git("rev-parse", "main")


def test_a_fetch_that_hangs_does_not_hold_up_other_tracks(project, clone):
    def lock():
        with clone.exclusively():
            pass

    with ThreadPoolExecutor(2) as pool:
        fetching = pool.submit(fetch, clone, "gate server")
        try:
            project.reached("server")
            project.wait_until(pool.submit(lock).done)
        finally:
            project.open("server")
    assert fetching.result()


def test_a_fetch_that_is_refused_is_not_tried_again(project, clone):
    with pytest.raises(GitError, match="git fetch failed"):
        fetch(clone, 'echo asked >>"$NOTES/asked"; exit 1')
    assert (project.notes / "asked").read_text() == "asked\n"


def test_each_tip_that_a_rewritten_branch_leaves_behind_is_kept(project, clone):
    base, tips = fetch(clone), []
    tree = LinkedTree(clone.folder, project.root.with_name("tree"), "main", project.environment)
    tree.make(base)
    track = Track(Assignment("t", "t-1", "Follow", str(tree.root), branch="main"), Settings())
    for text in "abc":
        project.git("reset", "--quiet", "--hard", base)
        project.commit({"file": text})
        tree.take_in(Remote(clone, "origin"), track, base)
        tips.append(tree.tip())
    assert (tree.root / "file").read_text() == "c"
    assert set(tips) == set(clone.words("for-each-ref", "--format=%(objectname)", "refs/treadle/t"))


def test_a_branch_that_names_a_forks_address_is_not_pushed_to_origin(project):
    repository = Repository(project.root, project.environment)
    project.git("remote", "add", "origin", "https://example.com/acme/shop.git")
    project.git("config", "branch.main.pushRemote", "https://example.com/ann/shop.git")
    with pytest.raises(GitError, match="git remote add fork"):
        Remote.of(repository, "main")
    project.git("remote", "add", "ann", "https://example.com/ann/shop")
    assert Remote.of(repository, "main").name == "ann"
