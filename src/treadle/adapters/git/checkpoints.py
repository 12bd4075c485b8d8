"""Accepted work on a remote, and this machine's clone of that remote. All of this blocks.

A checkpoint is one commit under a ref of its own, which is written once. Its tree is the accepted
one, its first parent is the branch's tip, its second holds the tree that the guard compares with,
and any third the lists of tests. Until the log names it, nothing reads it, so a host that was
replaced can do no harm with one.
"""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from treadle.adapters.git.git import BRANCHES
from treadle.adapters.git.repository import Repository
from treadle.adapters.git.worktrees import LinkedTree
from treadle.errors import TreadleError
from treadle.text.git import private_ref, test_lists_ref

# With a fixed author and date, a checkpoint that is made again is the same commit.
_FIXED_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Treadle"), ("EMAIL", "treadle@localhost"), ("DATE", "@1 +0000"))
}


def make(git: Repository, track: str, head: str, tree: str, origin: str | None) -> str:
    commit = Repository(git.folder, git.environment | _FIXED_IDENTITY).commit_tree
    parents = [head]
    if origin:
        parents.append(commit(origin, "The tree that the track began with"))
        parents += (commit(ref, "The lists of tests") for ref in git.refs(test_lists_ref(track)))
    return commit(tree, "An accepted iteration", *parents)


def take_test_lists(git: Repository, track: str, checkpoint: str) -> None:
    if lists := git.commit(f"{checkpoint}^3"):
        git.point(test_lists_ref(track), git.tree_of(lists))


def shareable(url: str, folder: Path) -> str:
    """A remote's address as another machine needs it: absolute, and with no credential."""
    try:
        if "://" not in url:
            over_ssh = ":" in url.partition("/")[0]
            return url if over_ssh else str((folder / url).resolve())
        parts = urlsplit(url)
    except ValueError:  # The error may quote the password.
        raise TreadleError("the remote is no URL or path. Fix it: git remote set-url") from None
    login, _, host = parts.netloc.rpartition("@")
    user = login.partition(":")[0] if "ssh" in parts.scheme else ""  # Over HTTP it may be a token.
    place = f"{user}@{host}" if user else host
    return f"{parts.scheme}://{place}{parts.path}"


def open_clone(folder: Path, remote: str, url: str, environment: Mapping[str, str]) -> Repository:
    """A bare repository that knows the remote. It gets commits only as tracks ask for them."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    clone = Repository(folder, environment)
    clone.common_folder = clone.folder  # Git cannot be asked before it has made the repository.
    with clone.exclusively():
        if not (folder / "objects").exists():
            clone.run("init", "--quiet", "--bare", "--template=")
        if clone.setting(f"remote.{remote}.url") != url:
            clone.run("config", f"remote.{remote}.url", url)
    return clone


def set_branch(tree: LinkedTree, commit: str) -> None:
    """If the track was here before, its old worktree and commits are kept aside."""
    clone, ref = tree.repository, BRANCHES + tree.branch
    with clone.exclusively():
        if (tip := clone.commit(ref)) and tip != commit:
            clone.point(private_ref(tree.root.name, "displaced"), tip)
        for record in (clone.common_folder / "worktrees").glob("*/HEAD"):
            with suppress(FileNotFoundError):  # Another track's git may be running.
                if tip and record.read_text().strip() == f"ref: {ref}":
                    record.write_text(f"{tip}\n")
        clone.point(ref, commit)
