"""What a worktree holds that is saved nowhere else."""

import os
import stat

from treadle.text.excerpts import listed
from treadle.workspace import paths
from treadle.workspace.disk import Disk
from treadle.workspace.ledger import stamp_of
from treadle.workspace.outside import same_content
from treadle.workspace.snapshots import Workspace
from treadle.workspace.trees import Tree
from treadle.workspace.worktrees import LinkedTree


def unsaved(tree: LinkedTree, workspace: Workspace) -> str | None:
    """Why removing the worktree would lose something, if it would."""
    git = tree.git
    if (git.own_folder / "locked").exists():
        return "it is locked (git worktree unlock)"
    commit, branch = git.head()
    if commit is None or not (branch or tree.repository.refs(f"--contains={commit}")):
        return "it has commits that are on no branch"

    outside = workspace.outside()
    edited = Tree(git, commit).changes(Tree(git, workspace.scanner.tree))
    staged = paths.split(git.run("diff-index", "--cached", "--name-only", "-z", commit).stdout)
    if changed := {*edited, *staged}:
        return f"it has uncommitted changes to {listed(paths.spelled(changed))}"

    folders = git.run("ls-tree", "-rdz", "--name-only", commit).stdout
    places = {*paths.split(folders), *outside.repositories}
    if nested := [path for path in places if os.path.lexists(tree.root / path / ".git")]:
        return f"it holds another repository, in {listed(paths.spelled(nested))}"

    ledger, source = workspace.ledger, tree.repository.folder
    written = outside.written_by("agent", "judge", "person")
    for place, files in outside.written_by("unknown", since=tree.ready_since()).items():
        written[place] = written.get(place, {}) | files
    in_modules = (path for one in workspace.index.gitlinks for path in Disk(tree.root).walk(one))
    only_here = [
        path
        for files in written.values()
        for path, status in files.items()
        if not stat.S_ISDIR(status.st_mode)
        and ledger.entries.reproduced.get(path) != stamp_of(status)
        and not same_content(tree.root / path, source / path)
    ]
    if only_here := [*only_here, *in_modules]:
        return f"it has the only copy of {listed(paths.spelled(only_here))}"
    return None
