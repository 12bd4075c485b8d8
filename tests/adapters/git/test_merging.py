import pytest

from treadle.adapters.git.git import GitError
from treadle.adapters.git.merging import OpenMerge
from treadle.adapters.git.repository import Repository


@pytest.fixture
def git(project):
    project.commit({"shared": "old\n", "notes": "old\n"})
    project.git("switch", "--quiet", "-c", "base")
    project.commit({"shared": "theirs\n", "added": "new\n"})
    project.git("switch", "--quiet", "main")
    project.commit({"shared": "ours\n"})
    return Repository(project.root, project.environment)


def test_a_merge_that_was_killed_half_way_is_redone_and_loses_no_edit(git, monkeypatch):
    def run_and_die(*arguments, **options):
        if arguments[0] != "merge":
            return Repository.run(git, *arguments, **options)
        (git.folder / "added").write_text("ne")
        (git.folder / "shared").write_text("<<<<")
        raise KeyboardInterrupt

    (git.folder / "notes").write_text("mine\n")
    merge = OpenMerge(git, git.commit("base"))
    with monkeypatch.context() as patch:
        patch.setattr(git, "run", run_and_die)
        with pytest.raises(KeyboardInterrupt):
            merge.apply()
    assert (merge.apply(), merge.conflicts()) == (git.commit("main"), ["shared"])
    assert [(git.folder / name).read_text() for name in ("added", "notes")] == ["new\n", "mine\n"]


def test_applying_it_again_keeps_the_resolution_whatever_the_settings(git):
    git.run("config", "merge.ff", "only")
    git.run("config", "branch.main.mergeOptions", "-Xtheirs")
    merge = OpenMerge(git, git.commit("base"))
    onto = merge.apply()
    assert merge.conflicts() == ["shared"]
    (git.folder / "shared").write_text("both\n")
    assert (merge.apply(), merge.obstacle(onto)) == (onto, "")
    assert (git.folder / "shared").read_text() == "both\n"


def test_an_edit_in_the_way_is_named_and_kept(git):
    (git.folder / "added").write_text("mine\n")
    for _ in range(2):
        with pytest.raises(GitError, match="added"):
            OpenMerge(git, git.commit("base")).apply()
    assert (git.folder / "added").read_text() == "mine\n"
