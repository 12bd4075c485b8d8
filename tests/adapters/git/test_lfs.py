import pytest

from tests.support.pushing import freshly_cloned, use_lfs
from treadle.adapters.git import lfs
from treadle.adapters.git.checkpoints import open_clone
from treadle.adapters.git.git import GitError
from treadle.adapters.git.remotes import Remote
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.worktrees import LinkedTree
from treadle.adapters.github.repositories import connect, for_transfer


@pytest.mark.heavy
async def test_a_bare_clone_moves_large_files_both_ways_with_a_token(project, github):
    github.actions.enabled = False
    use_lfs(project)
    project.git("remote", "set-url", "origin", github.git_url)
    signed_in = await for_transfer(
        await connect(project.environment, github.name), project.environment
    )
    Remote(Repository(project.root, signed_in), "origin").push("HEAD", "main")
    assert list(github.large_files.values()) == [b"old\n"]

    clone = open_clone(project.root.with_name("clone.git"), "origin", github.git_url, signed_in)
    remote = Remote(clone, "origin")
    tree = LinkedTree(clone.folder, project.root.with_name("tree"), "work", project.environment)
    tree.make(remote.fetch_tip("main", "work"))  # It has no token.
    assert (tree.root / "old.bin").read_text() == "old\n"
    (tree.root / "new.bin").write_text("new\n")
    tree.git.run("add", "new.bin")
    tree.git.run("commit", "--message=New")
    remote.push(tree.require_tip(), "work")
    project.environment |= signed_in
    assert freshly_cloned(project, github.git_url, "work", "new.bin") == "new\n"


def test_only_plain_files_of_the_store_are_uploaded(project):
    kept, linked, absent = names = [letter * 64 for letter in "abc"]
    project.commit({name[0]: f"version v1\noid sha256:{name}\nsize 1\n" for name in names})
    project.write({f".git/lfs/objects/{n[:2]}/{n[:2]}/{n}": "x" for n in (kept, linked)})
    link = project.root / ".git/lfs/objects/bb/bb" / linked
    link.unlink()
    link.symlink_to(project.root / "README")
    [command] = lfs.uploads(Repository(project.root, project.environment), "origin", ["HEAD"])
    assert {kept, linked, absent} & set(command) == {kept}


def test_a_repository_that_needs_lfs_is_not_pushed_to_without_it(project, github):
    remote = Remote(Repository(project.root, project.environment), "origin")
    project.commit({"art/.gitattributes": "# *.psd filter=lfs\n"})
    remote.require_push("HEAD")
    project.commit({"art/.gitattributes": "*.psd filter=lfs\r\n"})
    with pytest.raises(GitError, match="git lfs install"):
        remote.require_push("HEAD")
