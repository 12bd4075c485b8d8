"""What a worktree holds that is saved nowhere else."""

import filecmp
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from treadle.text.excerpts import listed
from treadle.workspace import paths
from treadle.workspace.index import Index
from treadle.workspace.snapshots import passing_snapshot
from treadle.workspace.trees import SUBMODULE, Tree, spelled
from treadle.workspace.worktrees import LinkedTree

CACHE = re.compile(r"(^|/)(__pycache__|\.\w+_cache|\.cache|\.DS_Store)(/|$)")
"""What merely running the tests, or looking at the folder, may write."""


def unsaved(
    tree: LinkedTree, litter: Sequence[str], copied: Collection[str], ended: float
) -> str | None:
    """Why removing the worktree would lose something, if it would. `ended` is its track's end."""
    git = tree.git
    if (git.own_folder / "locked").exists():
        return "it is locked (git worktree unlock)"
    commit, branch = git.head()
    if commit is None or not (branch or tree.repository.refs(f"--contains={commit}")):
        return "it has commits that are on no branch"

    head = Tree(git, commit)
    edited = head.changes(Tree(git, passing_snapshot(git, litter)))
    staged = paths.split(git.run("diff-index", "--cached", "--name-only", "-z", commit).stdout)
    if changed := {*edited, *map(os.fsdecode, staged)}:
        return f"it has uncommitted changes to {listed(spelled(changed))}"

    others = [os.fsdecode(path) for path in Index(git).files("--others")]
    modules = (path for path, entry in head.entries.items() if entry.mode == SUBMODULE)
    nested = [path for path in (*modules, *others) if os.path.lexists(tree.root / path / ".git")]
    if nested:
        return f"it holds another repository, in {listed(spelled(nested))}"

    ready = modified(tree.readiness) if tree.readiness.exists() else ended
    touched = [
        path
        for path in others
        if modified(tree.root / path) > (ready if path in copied else ended)
        and not CACHE.search(path)
        and not same(tree.root / path, tree.repository.folder / path)
    ]
    return f"it has edits to the ignored {listed(spelled(touched))}" if touched else None


def modified(path: Path) -> float:
    return path.lstat().st_mtime


def same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
